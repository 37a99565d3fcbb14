"""A competition travels with its runtimes' files: to the server, and from it to a competitor."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from blindtrial._client.api import Api, route
from blindtrial._client.bodies import FilePath, competition_body
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.files.file_sets import FileSet, Member, files_of_zip, gather, unpack
from blindtrial_eval.reports.grids import printable

_WAIT_SECONDS = 2


def send_competition(
    api: Api, method: str, path: str, competition: FilePath | Mapping[str, Any]
) -> dict[str, Any]:
    """Ask until the server has prepared it, and say meanwhile what it is doing."""
    from blindtrial_eval.spec.runtime_files import user_cache, written_runtimes, zip_of

    body, told = competition_body(competition), None
    digests = {str(runtime.get("digest")) for _, runtime in written_runtimes(body)}
    for archive in (zip_of(digest, user_cache()) for digest in digests if digest.isalnum()):
        if archive.is_file():
            api.call("POST", "/runtime-files", repeatable=True, content=archive.read_bytes())
    while True:
        reply = api.call(method, path, repeatable=True, json=body, params={"wait": _WAIT_SECONDS})
        if "doing" not in reply:
            return dict(reply)
        if reply["doing"] != told:
            print(f"{printable(told := reply['doing'])}…", file=sys.stderr, flush=True)


def fetch_files(
    api: Api, slug: str, file: Mapping[str, Any], beside: Path, *, force: bool
) -> list[str]:
    """Write the shared files beside the competition file. Only `force` replaces a different one."""
    tasks = [task["name"] for task in file["tasks"] if task.get("runtime", {}).get("files")]
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        found: dict[str, Member] = {}
        for number, task in enumerate(tasks):
            _download(api, slug, task, archive := Path(scratch, str(number)))
            for name, member in stack.enter_context(files_of_zip(archive)).items():
                if name == beside.name:
                    raise InputError(f"One of the environment's files is {name}; choose an --out.")
                if _bytes_of(found.setdefault(name, member)) != _bytes_of(member):
                    raise InputError(f"Two tasks of {slug} have different files named {name}.")
        files = gather(found.items())
        if not force:
            _require_no_other(files, beside.parent)
        unpack(files, beside.parent)
    return [str(beside.parent / name) for name in files]


def _download(api: Api, slug: str, task: str, place: Path) -> None:
    try:
        api.download(route("competitions", slug, "tasks", task, "files"), place)
    except RefusedError as error:
        if error.code != "token_missing":
            raise
        message = f"Only its teams get the files of {slug}. Give --token, or set BLINDTRIAL_TOKEN."
        raise RefusedError(message, error.code, error.status) from None


def _require_no_other(files: FileSet, folder: Path) -> None:
    for name, member in files.items():
        if (path := folder / name).exists() and path.read_bytes() != _bytes_of(member):
            raise InputError(
                f"{path} exists, and differs from the competition's. Name another folder with "
                "--out, or replace it with --force."
            )


def _bytes_of(member: Member) -> bytes:
    return b"".join(member.chunks())
