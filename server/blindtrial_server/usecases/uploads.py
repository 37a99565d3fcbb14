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

from anyio import to_thread

from blindtrial_eval.hosted.submission.archive import inspect
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.nominations import nominate, require_nominating
from blindtrial_server.contest.runs import admit, open_runs
from blindtrial_server.contest.submissions import (
    Upload,
    keep_upload,
    make_room,
    require_hosted_play,
    start_hosted_run,
)
from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush
from blindtrial_server.usecases.submissions import Accepted, require_hosting, view_submission
from blindtrial_server.usecases.user import Context, User
from blindtrial_server.usecases.views.runs import view_run

_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class UploadRequest:
    """What to do with an upload. With a `name` that ends in .py, it is that file and not a zip."""

    name: str = "agent.zip"
    stage: Stage | None = None
    nominate: bool = False


async def accept_upload(
    user: User, slug: str, wanted: UploadRequest, chunks: AsyncIterable[bytes]
) -> tuple[Accepted, bool]:
    """Return the submission, and whether anything is new. A refused upload leaves no file."""
    limits = await to_thread.run_sync(_check_first, user, slug, wanted)
    with tempfile.TemporaryDirectory(
        dir=await to_thread.run_sync(_incoming, user.server)
    ) as folder:
        path = Path(folder, _file_name(wanted.name))
        with path.open("wb") as file:
            async for chunk in chunks:
                require_within(limits, file.tell() + len(chunk))
                await to_thread.run_sync(file.write, chunk)
        upload = await to_thread.run_sync(_examine, path, wanted.name, limits)
        return await to_thread.run_sync(_record, user, slug, wanted, upload)


def require_within(limits: HostedSpec, size: int) -> None:
    if size > limits.upload_bytes:
        message = f"The upload is larger than {limits.upload_mb} MiB, the limit here."
        raise refusal(413, "upload_too_large", message)


def _file_name(name: str) -> str:
    """A Python file keeps its name, if that is a plain one, so that its errors name it."""
    if not name.lower().endswith(".py"):
        return "agent.zip"
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,60}\.py", name) else "agent.py"


def _check_first(user: User, slug: str, wanted: UploadRequest) -> HostedSpec:
    """Refuse what can be refused before a byte is read. All of it is checked again after."""
    with user.reading(slug) as (session, competition):
        team = user.require_team(session, competition)
        if (
            wanted.nominate or not wanted.stage
        ):  # without a stage, an upload is only there to nominate
            require_nominating(session, team)
        if wanted.stage:
            require_hosted_play(competition, wanted.stage)
            if not open_runs(session, team, wanted.stage):
                admit(session, team, wanted.stage)
        limits = competition.spec.hosted
    require_hosting(user.server)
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


def _examine(path: Path, name: str, limits: HostedSpec) -> Upload:
    if path.suffix == ".py":
        packed, path = pack(path, limits), path.with_suffix(".zip")
        path.write_bytes(packed)
    manifest = inspect(path, limits)
    with path.open("rb+") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        os.fsync(file.fileno())  # the slow part, so it is done before the lock is taken
    shown = "".join(letter for letter in name if letter.isprintable())[-100:] or path.name
    return Upload(path, shown, sha256, manifest.seed)


def _record(user: User, slug: str, wanted: UploadRequest, upload: Upload) -> tuple[Accepted, bool]:
    settings = user.server.settings
    with user.locking(slug) as (session, competition):
        team = user.require_team(session, competition)
        submission = keep_upload(session, team, upload)
        run, new = None, not settings.upload(submission.id).exists()
        if wanted.nominate:
            nominate(session, submission)
        if wanted.stage:
            run, new = start_hosted_run(session, settings, submission, wanted.stage)
        forgotten = make_room(session, settings, submission)
        view = dict(view_submission(session, submission))
        accepted = Accepted(**view, run=view_run(run) if run else None)
        kept = upload.path.replace(settings.upload(submission.id))
        flush(settings.submissions / kept.name, settings.home)
    for file in forgotten:
        file.unlink(missing_ok=True)
    if user.server.worker:
        user.server.worker.wake()
    return accepted, new
