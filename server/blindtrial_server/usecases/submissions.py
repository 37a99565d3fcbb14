"""A team's submissions: taking them in, listing them, and choosing one for the test."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.hosted.libraries import Libraries
from blindtrial_eval.hosted.submission.archive import inspect, requirements_in
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.spec.fields import Section
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest import submissions
from blindtrial_server.contest.runs import admit, open_runs
from blindtrial_server.contest.states import State, nomination_state
from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, SubmissionRow, TeamRow
from blindtrial_server.usecases.libraries import settle_libraries
from blindtrial_server.usecases.user import Context, User
from blindtrial_server.usecases.views import RunSummary, RunView, summarize_run, view_run
from blindtrial_server.worker.worker_registry import hosting_problem

_RUNS_SHOWN = 20

_ABANDONED_SECONDS = 24 * 3600


class Nomination(Section):
    submission: str


class SubmissionView(BaseModel):
    id: str
    team: str
    name: str
    sha256: str
    size: int = Field(description="Of the zip, in bytes.")
    uploaded_at: datetime
    nomination: str | None = Field(
        description="`waiting` for the close, then `played`, or `unused` after another test run."
    )
    nomination_state: State | None
    runs: list[RunSummary] = Field(description="Its latest runs, newest first.")


class Accepted(SubmissionView):
    run: RunView | None = Field(description="The run that plays it, if a stage was named.")


def view_submission(session: Session, submission: SubmissionRow) -> SubmissionView:
    played = select(RunRow).join(JobRow).filter_by(submission_id=submission.id, rerun=False)
    runs = session.scalars(played.order_by(RunRow.created_at.desc()).limit(_RUNS_SHOWN)).all()
    return submission.view(
        SubmissionView,
        team=submission.team.name,
        nomination_state=nomination_state(session, submission),
        runs=[summarize_run(run) for run in runs],
    )


def list_submissions(user: User, slug: str, span: Span) -> Page[SubmissionView]:
    """Newest first: a team's own, or every team's for staff."""
    with user.reading(slug) as (session, competition):
        query = select(SubmissionRow).join(TeamRow).filter_by(competition_id=competition.id)
        if not user.is_staff_of(competition):
            query = query.where(TeamRow.id == user.require_team(session, competition).id)
        query = query.order_by(SubmissionRow.uploaded_at.desc(), SubmissionRow.id)
        return page_of(session, query, span, lambda row: view_submission(session, row))


def get_submission(user: User, slug: str, submission_id: str) -> SubmissionView:
    with user.reading(slug) as (session, competition):
        return view_submission(session, _find(session, competition, submission_id, user))


def get_nomination(user: User, slug: str) -> SubmissionView | None:
    """The one that waits for the close, or else the last that did."""
    with user.reading(slug) as (session, competition):
        own = select(SubmissionRow).filter_by(team_id=user.require_team(session, competition).id)
        order = SubmissionRow.nomination != "waiting", SubmissionRow.uploaded_at.desc()
        found = session.scalar(own.where(SubmissionRow.nomination.is_not(None)).order_by(*order))
        return view_submission(session, found) if found else None


def play_submission(user: User, slug: str, submission_id: str, stage: Stage) -> RunView:
    require_hosting(user.server)
    with user.locking(slug) as (session, competition):
        user.require_team(session, competition)
        submission = _find(session, competition, submission_id, user)
        submission.person_id = user.person_id
        run, _ = submissions.start_hosted_run(session, user.server.settings, submission, stage)
        view = view_run(run)
    if user.server.worker:
        user.server.worker.wake()
    return view


def get_zip(user: User, slug: str, submission_id: str) -> Path:
    with user.reading(slug) as (session, competition):
        return user.server.settings.upload(_find(session, competition, submission_id, user).id)


def nominate_submission(user: User, slug: str, submission_id: str) -> SubmissionView:
    with user.reading(slug) as (session, competition):
        user.require_team(session, competition)
    require_hosting(user.server)
    with user.locking(slug) as (session, competition):
        user.require_team(session, competition)
        submission = _find(session, competition, submission_id, user)
        submission.person_id = user.person_id
        submissions.nominate(session, submission)
        return view_submission(session, submission)


def withdraw_nomination(user: User, slug: str, submission_id: str | None = None) -> None:
    """If a submission is named, no other one is withdrawn."""
    with user.locking(slug) as (session, competition):
        team = user.require_team(session, competition)
        named = submission_id and _find(session, competition, submission_id, user)
        if named and named.nomination != "waiting":
            raise refusal(409, "not_nominated", f"{named.name} is not your nomination any more.")
        submissions.clear_nomination(session, team)


def require_hosting(server: Context) -> None:
    own = server.worker
    own_problem = own.hosting_problem() if own else None
    with server.database.read() as session:
        if problem := hosting_problem(session, own.id if own else None, own_problem):
            message = f"This server cannot host agents, so tell its operator: {problem}"
            raise refusal(409, "hosting_unavailable", message)


def _find(
    session: Session, competition: CompetitionRow, submission_id: str, user: User
) -> SubmissionRow:
    """Another team's submission is answered as if it did not exist."""
    if user.is_visitor:
        raise user.lacks("the token of the submission's team")
    found = session.get(SubmissionRow, submission_id) if submission_id.isalnum() else None
    if (
        found is None
        or found.team.competition_id != competition.id
        or not (user.organizes(competition) or user.is_team(found.team))
    ):
        raise refusal(404, "submission_not_found", f"You have no submission {submission_id!r:.80}.")
    return found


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
    incoming = await to_thread.run_sync(_incoming, user.server)
    with tempfile.TemporaryDirectory(dir=incoming) as folder:
        path = Path(folder, _file_name(wanted.name))
        with path.open("wb") as file:
            async for chunk in chunks:
                require_within(limits, file.tell() + len(chunk))
                await to_thread.run_sync(file.write, chunk)
        upload = await to_thread.run_sync(_examine, path, wanted.name, limits)
        # An installation may take minutes, so it is kept off the threads of requests.
        libraries = await asyncio.to_thread(settle_libraries, user, slug, upload.libraries.wanted)
        upload = replace(upload, libraries=libraries)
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
        # Without a stage, an upload is only there to be nominated.
        if wanted.nominate or not wanted.stage:
            submissions.require_nominating(session, team)
        if wanted.stage:
            submissions.require_hosted_play(competition, wanted.stage)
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


def _examine(path: Path, name: str, limits: HostedSpec) -> submissions.Upload:
    if path.suffix == ".py":
        packed, path = pack(path, limits), path.with_suffix(".zip")
        path.write_bytes(packed)
    manifest = inspect(path, limits)
    with path.open("rb+") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        os.fsync(file.fileno())  # the slow part, so it is done before the lock is taken
    shown = "".join(letter for letter in name if letter.isprintable())[-100:] or path.name
    libraries = Libraries(wanted=requirements_in(path, limits))
    return submissions.Upload(path, shown, sha256, manifest.seed, libraries)


def _record(
    user: User, slug: str, wanted: UploadRequest, upload: submissions.Upload
) -> tuple[Accepted, bool]:
    settings = user.server.settings
    with user.locking(slug) as (session, competition):
        team = user.require_team(session, competition)
        submission = submissions.keep_upload(session, team, upload)
        submission.person_id = user.person_id
        run, new = None, not settings.upload(submission.id).exists()
        if wanted.nominate:
            submissions.nominate(session, submission)
        if wanted.stage:
            run, new = submissions.start_hosted_run(session, settings, submission, wanted.stage)
        forgotten = submissions.make_room(session, settings, submission)
        view = dict(view_submission(session, submission))
        accepted = Accepted(**view, run=view_run(run) if run else None)
        kept = upload.path.replace(settings.upload(submission.id))
        flush(settings.submissions / kept.name, settings.home)
    for file in forgotten:
        file.unlink(missing_ok=True)
    if user.server.worker:
        user.server.worker.wake()
    return accepted, new
