"""A submission as its team or an organizer sees it."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_server.contest.callers import Caller
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, SubmissionRow, TeamRow
from blindtrial_server.usecases.views.runs import RunSummary, RunView, summarize_run

_RUNS_SHOWN = 20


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
    played = select(RunRow).join(JobRow).filter_by(submission_id=submission.id, replay=False)
    runs = session.scalars(played.order_by(RunRow.created_at.desc()).limit(_RUNS_SHOWN))
    return SubmissionView(
        id=submission.id,
        team=submission.team.name,
        name=submission.name,
        sha256=submission.sha256,
        size=submission.size,
        uploaded_at=submission.uploaded_at,
        nomination=submission.nomination,
        runs=[summarize_run(run) for run in runs.all()],
    )


def list_submissions(
    session: Session, competition: CompetitionRow, caller: Caller, span: Span
) -> Page[SubmissionView]:
    """Newest first: a team's own, or every team's for an organizer."""
    query = select(SubmissionRow).join(TeamRow).filter_by(competition_id=competition.id)
    if not caller.organizer:
        query = query.where(TeamRow.id == caller.require_team(session, competition).id)
    query = query.order_by(SubmissionRow.uploaded_at.desc(), SubmissionRow.id)
    return page_of(session, query, span, lambda row: view_submission(session, row))
