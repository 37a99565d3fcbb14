"""The job queue and its workers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.job_plan import Plan
from blindtrial_server.contest.jobs import end_job, is_live, job_of, live_jobs, locked_job
from blindtrial_server.contest.results import output_is_sealed
from blindtrial_server.contest.run_endings import end_run
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import (
    CompetitionRow,
    JobRow,
    PartRow,
    RunRow,
    TeamRow,
    WorkerRow,
)
from blindtrial_server.usecases.user import User
from blindtrial_server.worker.leases import in_turn
from blindtrial_server.worker.worker_registry import alive

# `queue` is the jobs that wait or are being played, the next first. The rest are newest first.
Which = Literal["queue", "faulted", "all"]


class JobView(BaseModel):
    id: str
    run: str
    competition: str
    team: str
    stage: Stage
    play: str
    replay: bool
    submission: str | None
    status: str = Field(description="queued, running, finished, failed or cancelled.")
    progress: float
    faults: int = Field(description="How often the platform failed at it and tried again.")
    fault: str | None = Field(description="The latest of those faults. For organizers only.")
    created_at: datetime
    ended_at: datetime | None


class QueueView(BaseModel):
    """Teams take turns lane by lane, so a run starts before those ahead of it have ended."""

    status: str = Field(description="queued, running, finished, failed or cancelled.")
    progress: float
    ahead: int = Field(description="The runs whose turn comes first.")
    runs: int = Field(description="All runs that wait or are being played.")
    slots: int = Field(description="How many lanes the workers can play at once.")


class Printed(BaseModel):
    task: str | None = Field(description="Null for the rehearsal.")
    lane: int | None
    text: str


class OutputView(Page[Printed]):
    sealed: bool = Field(description="If so, only what the rehearsal printed is listed.")


class WorkerView(BaseModel):
    name: str
    slots: int
    busy: int
    problem: str | None = Field(description="Why it cannot host agents.")
    started_at: datetime
    seen_at: datetime


def get_queue(user: User, run_id: str) -> QueueView:
    with user.reading_run(run_id) as (session, run):
        return view_queue(session, run)


def get_output(user: User, run_id: str, span: Span) -> OutputView:
    with user.reading_run(run_id) as (session, run):
        return view_output(session, run, user, span)


def list_jobs(user: User, slug: str | None, which: Which, span: Span) -> Page[JobView]:
    """Of all the caller's competitions if no competition is named."""
    query = select(JobRow).order_by(JobRow.created_at.desc(), JobRow.id)
    if which == "queue":
        query = in_turn(JobRow)
    elif which == "faulted":
        query = query.where(JobRow.fault.is_not(None))
    staff = user.as_staff()
    with staff.server.database.read() as session:
        teams = staff.within_series(
            select(TeamRow.id).join(CompetitionRow), CompetitionRow.series_id
        )
        if slug:
            teams = teams.where(CompetitionRow.id == staff.competition(session, slug).id)
        page = page_of(session, query.where(JobRow.team_id.in_(teams)), span, view_job)
    if staff.role != "organizer":
        for job in page.items:
            job.fault = None  # it may quote a theta
    return page


def cancel_job(user: User, job_id: str) -> JobView:
    """Stop a job, in the queue or under way. Its run is not charged."""
    with user.as_organizer().server.database.write() as session:
        job = locked_job(session, job_id) if job_id.isalnum() else None
        if job is None or not user.organizes(job.run.team.competition):
            raise refusal(404, "job_not_found", f"There is no job {job_id!r:.80}.")
        run = job.run
        if not is_live(job):
            if job.status == "cancelled":
                return view_job(job)
            message = f"The job has ended. Its run, {run.id}, can be refunded."
            raise refusal(409, "job_ended", message)
        if not job.rerun:
            end_run(session, run, "cancelled")
            run.refunded_at = run.charged_at and clock.now()
        end_job(session, job, "cancelled")
        user.audit(session, "cancel_job", run.team.competition, team=run.team.name, run=run.id)
        return view_job(job)


def list_workers(user: User) -> list[WorkerView]:
    with user.as_server_organizer().server.database.read() as session:
        leased = select(PartRow.worker, func.count()).where(PartRow.lease_ends > clock.now())
        busy = dict(session.execute(leased.group_by(PartRow.worker)).all())
        return [
            worker.view(WorkerView, busy=busy.get(worker.id, 0))
            for worker in session.scalars(select(WorkerRow).where(alive()).order_by("started_at"))
        ]


def view_job(job: JobRow) -> JobView:
    run = job.run
    return job.view(
        JobView,
        run=run.id,
        competition=run.team.competition.slug,
        team=run.team.name,
        stage=run.stage,
        play=run.play,
        replay=job.rerun,
        submission=job.submission_id,
        status=_status(job),
        progress=_progress(job),
    )


def view_queue(session: Session, run: RunRow) -> QueueView:
    job = _job(session, run)
    waiting = is_live(job) and job.status == "queued"
    slots = select(func.sum(WorkerRow.slots)).filter_by(problem=None).where(alive())
    turns = list(session.scalars(in_turn(JobRow.id))) if waiting else []
    return QueueView(
        status=_status(job),
        progress=_progress(job),
        ahead=turns.index(job.id) if job.id in turns else 0,
        runs=session.scalar(live_jobs(func.count())) or 0,
        slots=session.scalar(slots) or 0,
    )


def view_output(session: Session, run: RunRow, caller: Caller, span: Span) -> OutputView:
    """What a hosted run's lanes printed. Under the seal, not even which of them did is shown."""
    job, plan = _job(session, run), Plan.of(run)
    sealed = not caller.is_staff_of(run.team.competition) and output_is_sealed(run)
    query = select(PartRow).filter_by(job_id=job.id).where(PartRow.output.is_not(None))
    query = query.filter_by(number=0) if sealed else query

    def view(part: PartRow) -> Printed:
        kind, task, lanes = plan.part(part.number)
        text = (part.output or b"").decode(errors="replace")
        return Printed(task=task or None, lane=lanes[0] if kind == "lane" else None, text=text)

    query = query.order_by(PartRow.number).options(undefer(PartRow.output))
    return OutputView(**dict(page_of(session, query, span, view)), sealed=sealed)


def _status(job: JobRow) -> str:
    return job.status if job.ended_at or is_live(job) else "cancelled"


def _progress(job: JobRow) -> float:
    return max(0, job.done - 1) / (Plan.of(job.run).end - 1)


def _job(session: Session, run: RunRow) -> JobRow:
    if job := job_of(session, run):
        return job
    raise refusal(409, "not_hosted", "The run is remote: the server does not play its agent.")
