"""Jobs and workers as organizers see them, and a run's job as its team does."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.job_plan import Plan
from blindtrial_server.contest.jobs import is_live, job_of, live_jobs
from blindtrial_server.contest.results import output_is_sealed
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import (
    JobRow,
    PartRow,
    RunRow,
    WorkerRow,
)
from blindtrial_server.worker.leases import in_turn
from blindtrial_server.worker.worker_registry import alive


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
    fault: str | None = Field(description="The latest of those faults.")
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


def _status(job: JobRow) -> str:
    return job.status if job.ended_at or is_live(job) else "cancelled"


def _progress(job: JobRow) -> float:
    return max(0, job.done - 1) / (Plan.of(job.run).end - 1)


def view_job(job: JobRow) -> JobView:
    run = job.run
    return JobView(
        id=job.id,
        run=run.id,
        competition=run.team.competition.slug,
        team=run.team.name,
        stage=run.stage,
        play=run.play,
        replay=job.replay,
        submission=job.submission_id,
        status=_status(job),
        progress=_progress(job),
        faults=job.faults,
        fault=job.fault,
        created_at=job.created_at,
        ended_at=job.ended_at,
    )


def _job(session: Session, run: RunRow) -> JobRow:
    if job := job_of(session, run):
        return job
    raise refusal(409, "not_hosted", "The run is remote: the server does not play its agent.")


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
    sealed = not caller.organizer and output_is_sealed(run)
    query = select(PartRow).filter_by(job_id=job.id).where(PartRow.output.is_not(None))
    query = query.filter_by(number=0) if sealed else query

    def view(part: PartRow) -> Printed:
        kind, task, lanes = plan.part(part.number)
        text = (part.output or b"").decode(errors="replace")
        return Printed(task=task or None, lane=lanes[0] if kind == "lane" else None, text=text)

    query = query.order_by(PartRow.number).options(undefer(PartRow.output))
    return OutputView(**dict(page_of(session, query, span, view)), sealed=sealed)
