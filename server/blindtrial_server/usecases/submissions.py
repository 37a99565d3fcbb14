"""A team's submissions, and its choice of one for the test. `uploads` takes them in."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.fields import Section
from blindtrial_server.contest.nominations import clear_nomination, nominate
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, SubmissionRow, TeamRow
from blindtrial_server.usecases.user import Context, User
from blindtrial_server.usecases.views import from_row
from blindtrial_server.usecases.views.runs import RunSummary, RunView, summarize_run
from blindtrial_server.worker.worker_registry import hosting_problem

_RUNS_SHOWN = 20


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
    runs: list[RunSummary] = Field(description="Its latest runs, newest first.")


class Accepted(SubmissionView):
    run: RunView | None = Field(description="The run that plays it, if a stage was named.")


def view_submission(session: Session, submission: SubmissionRow) -> SubmissionView:
    played = select(RunRow).join(JobRow).filter_by(submission_id=submission.id, rerun=False)
    runs = session.scalars(played.order_by(RunRow.created_at.desc()).limit(_RUNS_SHOWN))
    return from_row(
        SubmissionView,
        submission,
        team=submission.team.name,
        runs=[summarize_run(run) for run in runs.all()],
    )


def list_submissions(user: User, slug: str, span: Span) -> Page[SubmissionView]:
    """Newest first: a team's own, or every team's for an organizer."""
    with user.reading(slug) as (session, competition):
        query = select(SubmissionRow).join(TeamRow).filter_by(competition_id=competition.id)
        if not user.organizer:
            query = query.where(TeamRow.id == user.require_team(session, competition).id)
        query = query.order_by(SubmissionRow.uploaded_at.desc(), SubmissionRow.id)
        return page_of(session, query, span, lambda row: view_submission(session, row))


def get_zip(user: User, slug: str, submission_id: str) -> Path:
    with user.reading(slug) as (session, competition):
        return user.server.settings.upload(_find(session, competition, submission_id, user).id)


def nominate_submission(user: User, slug: str, submission_id: str) -> SubmissionView:
    with user.reading(slug) as (session, competition):
        user.require_team(session, competition)
    require_hosting(user.server)
    with user.locking(slug) as (session, competition):
        submission = _find(session, competition, submission_id, user)
        nominate(session, submission)
        return view_submission(session, submission)


def withdraw_nomination(user: User, slug: str) -> None:
    with user.locking(slug) as (session, competition):
        clear_nomination(session, user.require_team(session, competition))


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
        or not (user.organizer or found.team_id == user.team_id)
    ):
        raise refusal(404, "submission_not_found", f"You have no submission {submission_id!r:.80}.")
    return found
