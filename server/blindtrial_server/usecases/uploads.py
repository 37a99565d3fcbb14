"""Takes an upload from a request to the disk, and from there into the database."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from blindtrial_eval.hosted.submission.archive import inspect
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest import submissions as service
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.nominations import nominate, require_nominating
from blindtrial_server.contest.runs import admit, open_runs
from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Context
from blindtrial_server.usecases.views.runs import view_run
from blindtrial_server.usecases.views.submissions import Accepted, view_submission
from blindtrial_server.worker import worker_registry as roll

_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Wish:
    """What to do with an upload. With a `name` that ends in .py, it is that file and not a zip."""

    name: str = "agent.zip"
    stage: Stage | None = None
    nominate: bool = False


async def accept_upload(
    server: Context, caller: Caller, slug: str, wish: Wish, chunks: AsyncIterable[bytes]
) -> tuple[Accepted, bool]:
    """Return the submission, and whether anything is new. A refused upload leaves no file."""
    limits = await run_in_threadpool(_check_first, server, caller, slug, wish)
    with tempfile.TemporaryDirectory(dir=await run_in_threadpool(_incoming, server)) as folder:
        path = Path(folder, _file_name(wish.name))
        with path.open("wb") as file:
            async for chunk in chunks:
                require_within(limits, file.tell() + len(chunk))
                await run_in_threadpool(file.write, chunk)
        upload = await run_in_threadpool(_examine, path, wish.name, limits)
        return await run_in_threadpool(_record, server, caller, slug, wish, upload)


def require_within(limits: HostedSpec, size: int) -> None:
    if size > limits.upload_bytes:
        message = f"The upload is larger than {limits.upload_mb} MiB, the limit here."
        raise refusal(413, "upload_too_large", message)


def _file_name(name: str) -> str:
    """A Python file keeps its name, if that is a plain one, so that its errors name it."""
    if not name.lower().endswith(".py"):
        return "agent.zip"
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,60}\.py", name) else "agent.py"


def require_hosting(server: Context) -> None:
    own = server.worker
    own_problem = own.hosting_problem() if own else None
    with server.database.read() as session:
        if problem := roll.hosting_problem(session, own.id if own else None, own_problem):
            message = f"This server cannot host agents, so tell its operator: {problem}"
            raise refusal(409, "hosting_unavailable", message)


def _check_first(server: Context, caller: Caller, slug: str, wish: Wish) -> HostedSpec:
    """Refuse what can be refused before a byte is read. All of it is checked again after."""
    with server.database.read() as session:
        competition = find_competition(session, slug)
        team = caller.require_team(session, competition)
        if wish.nominate or not wish.stage:  # without a stage, an upload is only there to nominate
            require_nominating(session, team)
        if wish.stage:
            service.require_hosted_play(competition, wish.stage)
            if not open_runs(session, team, wish.stage):
                admit(session, team, wish.stage)
        limits = competition.spec.hosted
    require_hosting(server)
    return limits


def _incoming(server: Context) -> Path:
    folder = server.settings.submissions / "incoming"
    folder.mkdir(parents=True, exist_ok=True)
    with os.scandir(folder) as entries:
        for entry in entries:  # what a killed server left
            with suppress(FileNotFoundError):
                if time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(entry, ignore_errors=True)
    return folder


def _examine(path: Path, name: str, limits: HostedSpec) -> service.Upload:
    if path.suffix == ".py":
        packed, path = pack(path, limits), path.with_suffix(".zip")
        path.write_bytes(packed)
    manifest = inspect(path, limits)
    with path.open("rb+") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        os.fsync(file.fileno())  # the slow part, so it is done before the lock is taken
    shown = "".join(letter for letter in name if letter.isprintable())[-100:] or path.name
    return service.Upload(path, shown, sha256, manifest.seed)


def _record(
    server: Context, caller: Caller, slug: str, wish: Wish, upload: service.Upload
) -> tuple[Accepted, bool]:
    settings = server.settings
    with server.database.write() as session:
        team = caller.require_team(session, find_competition(session, slug, lock=True))
        submission = service.keep_upload(session, team, upload)
        run, new = None, not settings.upload(submission.id).exists()
        if wish.nominate:
            nominate(session, submission)
        if wish.stage:
            run, new = service.start_hosted_run(session, settings, submission, wish.stage)
        forgotten = service.make_room(session, settings, submission)
        view = dict(view_submission(session, submission))
        accepted = Accepted(**view, run=view_run(run) if run else None)
        kept = upload.path.replace(settings.upload(submission.id))
        flush(settings.submissions / kept.name, settings.home)
    for file in forgotten:
        file.unlink(missing_ok=True)
    if server.worker:
        server.worker.wake()
    return accepted, new
