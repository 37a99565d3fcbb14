"""Reads a competition from a form's text and uploads, and finds the line of each fault."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import File, UploadFile
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from blindtrial_envs.errors import InputError, RefusedError, SpecError
from blindtrial_eval.files.file_sets import Member, check_name, files_of_zip, gather, select
from blindtrial_eval.spec.reading import fill_tables, parse_toml
from blindtrial_eval.spec.runtime_files import (
    refuse_shared_secrets,
    with_digests,
    with_runtime_keys,
    written_runtimes,
)
from blindtrial_eval.spec.theta_table import read_table
from blindtrial_server.usecases.runtime_files import keep_runtime_files
from blindtrial_server.usecases.user import User

WAIT_SECONDS = 10

_HEADER = re.compile(r"\s*(\[\[?)([\w. \"'-]{1,200})\]\]?\s*(#.*)?$")
_KEY = re.compile(r"([\w. \t\"'-]{1,200})=")
_AROUND_A_KEY = " \t\"'"
_CONTEXT_LINES = 3
_STRUCTURE = TypeAdapter(dict[str, Any])

Uploads = Annotated[list[UploadFile] | None, File()]


def read_form(
    user: User,
    text: str,
    file: UploadFile | None,
    tables: list[UploadFile] | None,
    files: list[UploadFile] | None,
    old: dict[str, Any] | None = None,
) -> str:
    """The competition as JSON, with its tables' rows and the digests of its files."""
    structure, chosen = parse_toml(text), [own for own in files or () if own.filename]
    refuse_shared_secrets(structure, file.filename if file else None)
    fill_tables(structure, partial(_read_upload, {own.filename: own for own in tables or ()}))
    if old and not chosen:
        structure = _with_old_files(structure, old)
    structure = with_digests(structure, partial(_keep_uploads, user, chosen))
    return to_json(structure, inf_nan_mode="strings").decode()


def _with_old_files(structure: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    """A task keeps the files that it has, if it still names the same."""
    digests = {
        i: {"digest": before["digest"]}
        for i, runtime in written_runtimes(structure)
        for j, before in written_runtimes(old)
        if "digest" in before
        and "digest" not in runtime
        and runtime.get("files") == before["files"]
        and structure["tasks"][i].get("name") == old["tasks"][j]["name"]
    }
    return with_runtime_keys(structure, digests)


def faults_in(text: str, error: InputError | RefusedError) -> dict[str, Any]:
    """For the form's page: the lines around each fault, and the faults that have no line."""
    place = "slug" if error.code == "slug_taken" else "The file"
    problems = error.problems if isinstance(error, SpecError) else {place: str(error)}
    faults, lines = locate(text, problems), text.split("\n")
    near = {n + i for n in faults if n for i in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown = [(n, line, faults.get(n, [])) for n, line in enumerate(lines, 1) if n in near]
    return {"text": text, "lines": shown, "unplaced": faults.get(0, [])}


def structure_of(read: str) -> dict[str, Any]:
    try:
        return _STRUCTURE.validate_json(read)
    except ValidationError:
        raise InputError("This is not a competition, or its brackets nest too deeply.") from None


def _keep_uploads(user: User, uploads: list[UploadFile], names: list[str]) -> str:
    """A name picks the upload that is called so, or else what lies under it in an uploaded zip."""
    by_name = {upload.filename or "": upload.file for upload in uploads}
    with ExitStack() as stack:
        offered: dict[str, Member] = {}
        for name, upload in by_name.items():
            if name.lower().endswith(".zip") and name not in (Path(own).name for own in names):
                offered |= stack.enter_context(files_of_zip(upload))
        names = [check_name(name) for name in names]
        for name in names:
            if found := by_name.get(Path(name).name):
                found.seek(0)
                offered[name] = Member(partial(io.BytesIO, found.read()))
        try:
            chosen = select(offered, names)
        except InputError as error:
            raise InputError(f"{error}; choose it too, under The environment's files") from None
        return keep_runtime_files(user, gather(chosen.items()))


def _read_upload(uploads: Mapping[str | None, UploadFile], named: str) -> list[dict[str, Any]]:
    """A table's name only picks among the uploads: it never opens a file of the server's."""
    name = PureWindowsPath(named).name
    if not name or name not in uploads:
        raise InputError(f"choose the file {name} too, under Tables of thetas")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        uploads[name].file.seek(0)
        path.write_bytes(uploads[name].file.read())
        try:
            return read_table(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def locate(text: str, problems: Mapping[str, str]) -> dict[int, list[str]]:
    """Each fault by the line of its key, or else of the nearest table above it; 0 for neither.

    >>> locate('slug = "a"\\n[[tasks]]\\n[[tasks]]\\nname = 1', {"tasks[1].name": "x", "b": "y"})
    {4: ['tasks[1].name: x'], 0: ['b: y']}
    """
    places, found = _places(text), defaultdict(list)
    for place, fault in problems.items():
        ends = [match.start() for match in re.finditer(r"[.\[]|$", place)]
        line = next((places[place[:end]] for end in reversed(ends) if place[:end] in places), 0)
        if place == "TOML":
            stated = re.search(r"at line (\d+)", fault)
            line = int(stated[1]) if stated else text.rstrip().count("\n") + 1
        found[line].append(f"{place}: {fault}")
    return dict(found)


def _places(text: str) -> dict[str, int]:
    """The line of each table and key. tomllib keeps no positions, so this follows the headers."""
    places: dict[str, int] = {}
    items: Counter[str] = Counter()
    table, in_string = "", False

    def dotted(prefix: str, written: str) -> str:
        for word in written.split(".")[:20]:
            prefix += f"[{items[prefix] - 1}]" if items[prefix] else ""
            prefix = f"{prefix}.{word.strip(_AROUND_A_KEY)}".lstrip(".")
        return prefix

    for number, line in enumerate(text.split("\n"), 1):
        if not in_string and (header := _HEADER.match(line)):
            table = dotted("", header[2])
            places.setdefault(table, number)
            if header[1] == "[[":
                items[table] += 1
                table += f"[{items[table] - 1}]"
                places[table] = number
        elif not in_string and (key := _KEY.match(line)):
            places.setdefault(dotted(table, key[1]), number)
        in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return places
