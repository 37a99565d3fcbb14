"""The job queue and its workers."""

from typing import Literal

from sqlalchemy import func, select

from blindtrial_server import clock
from blindtrial_server.contest.jobs import end_job, is_live, locked_job
from blindtrial_server.contest.run_endings import end_run
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import JobRow, PartRow, TeamRow, WorkerRow
from blindtrial_server.usecases.user import User, find_competition
from blindtrial_server.usecases.views.jobs import (
    JobView,
    OutputView,
    QueueView,
    WorkerView,
    view_job,
    view_output,
    view_queue,
)
from blindtrial_server.worker.leases import in_turn
from blindtrial_server.worker.worker_registry import alive

# `queue` is the jobs that wait or are being played, the next first. The rest are newest first.
Which = Literal["queue", "faulted", "all"]


def get_queue(user: User, run_id: str) -> QueueView:
    with user.reading_run(run_id) as (session, run):
        return view_queue(session, run)


def get_output(user: User, run_id: str, span: Span) -> OutputView:
    with user.reading_run(run_id) as (session, run):
        return view_output(session, run, user, span)


def list_jobs(user: User, slug: str | None, which: Which, span: Span) -> Page[JobView]:
    """Of the whole server if no competition is named."""
    query = select(JobRow).order_by(JobRow.created_at.desc(), JobRow.id)
    if which == "queue":
        query = in_turn(JobRow)
    elif which == "faulted":
        query = query.where(JobRow.fault.is_not(None))
    with user.as_organizer().server.database.read() as session:
        if slug:
            teams = select(TeamRow.id).filter_by(competition_id=find_competition(session, slug).id)
            query = query.where(JobRow.team_id.in_(teams))
        return page_of(session, query, span, view_job)


def cancel_job(user: User, job_id: str) -> JobView:
    """Stop a job, in the queue or under way. Its run is not charged."""
    with user.as_organizer().server.database.write() as session:
        job = locked_job(session, job_id) if job_id.isalnum() else None
        if job is None:
            raise refusal(404, "job_not_found", f"There is no job {job_id!r:.80}.")
        run = job.run
        if not is_live(job):
            if job.status == "cancelled":
                return view_job(job)
            message = f"The job has ended. Its run, {run.id}, can be refunded."
            raise refusal(409, "job_ended", message)
        if not job.replay:
            end_run(session, run, "cancelled")
            run.refunded_at = run.charged_at and clock.now()
        end_job(session, job, "cancelled")
        user.audit(session, "cancel_job", run.team.competition, team=run.team.name, run=run.id)
        return view_job(job)


def list_workers(user: User) -> list[WorkerView]:
    with user.as_organizer().server.database.read() as session:
        leased = select(PartRow.worker, func.count()).where(PartRow.lease_ends > clock.now())
        busy = dict(session.execute(leased.group_by(PartRow.worker)).all())
        return [
            WorkerView(
                name=worker.name,
                slots=worker.slots,
                busy=busy.get(worker.id, 0),
                problem=worker.problem,
                started_at=worker.started_at,
                seen_at=worker.seen_at,
            )
            for worker in session.scalars(select(WorkerRow).where(alive()).order_by("started_at"))
        ]
