"""A worker's transactions: taking a part in fair turn, keeping it, and handing it in.

Whatever names a lease that is no longer the part's, or a job that has stopped, writes nothing.
"""

import secrets
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, select, update
from sqlalchemy.orm import Session

from blindtrial_eval.hosted.libraries import Libraries
from blindtrial_server import clock
from blindtrial_server.contest.job_plan import Plan
from blindtrial_server.contest.jobs import end_job, is_live, live_jobs, locked_job
from blindtrial_server.contest.run_endings import Reason, end_run
from blindtrial_server.errors import log
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import JobRow, PartRow, RunRow, TeamRow
from blindtrial_server.worker.orders import Order, PartResult, ticket_of
from blindtrial_server.worker.results import keep_outcome, lane_logs, publish, reopen_lost_lanes

# How often the platform may fail at one part before its run is given up, free of charge.
MAX_FAULTS = 5
# The pause after a platform fault; it triples with each further one.
RETRY_SECONDS = 1.0
# What is kept of all that a job's lanes print.
MAX_OUTPUT_BYTES = 4 * 2**20


def in_turn(*columns: Any) -> Select[Any]:
    """Live jobs, the next first.

    The team that fills the fewest slots goes first, so that slow lanes gain it no extra share; then
    the one that has waited longest. Its own jobs go test first, practice last.
    """
    slots = (
        select(JobRow.team_id, func.count().label("filled"))
        .join(PartRow)
        .where(PartRow.lease_ends > clock.now(), PartRow.lease.is_not(None))
        .group_by(JobRow.team_id)
        .subquery()
    )
    return (
        live_jobs(*columns)
        .outerjoin(slots, slots.c.team_id == JobRow.team_id)
        .order_by(
            func.coalesce(slots.c.filled, 0),
            JobRow.turn,
            case({"test": 0, "validation": 1}, value=RunRow.stage, else_=2),
            JobRow.created_at,
            JobRow.id,
        )
    )


class Leases:
    def __init__(self, settings: Settings, database: Database, worker_id: str) -> None:
        self._settings = settings
        self._database = database
        self._worker_id = worker_id

    def waiting(self) -> set[str]:
        """Which of `hosted` and `baseline` has a part to be played. This takes no lock."""
        with self._database.read() as session:
            return set(session.scalars(live_jobs(RunRow.play).where(self._playable()).distinct()))

    def take(self, *, hosts: bool) -> Order | None:
        """Lease the next part, if there is one. A worker without a sandbox takes baselines only."""
        # Competitions that need a plug-in or a module which this worker lacks are left to others.
        unreadable: list[int] = []
        while True:
            with self._database.write(durable=False) as session:
                skipped = select(TeamRow.id).where(TeamRow.competition_id.in_(unreadable))
                query = in_turn(JobRow.id).where(self._playable(), JobRow.team_id.not_in(skipped))
                query = query if hosts else query.where(RunRow.play == "baseline")
                if (job_id := session.scalar(query.limit(1))) is None:
                    return None
                # Another worker may have been quicker to the lock.
                job = locked_job(session, job_id)
                if job and not job.run.team.competition.is_readable:
                    unreadable.append(job.run.team.competition_id)
                elif job and is_live(job) and (part := self._next_part(session, job)):
                    return self._lease(session, job, part)

    def renew(self, leases: Collection[str]) -> set[str]:
        """Return the leases that still hold."""
        with self._database.write(durable=False) as session:
            ours = PartRow.lease.in_(leases), PartRow.lease_ends.is_not(None)
            # Skipping what is being handed in or deleted, this waits for nobody: no deadlock.
            free = select(PartRow.lease).where(*ours).with_for_update(skip_locked=True)
            renewed = update(PartRow).where(PartRow.lease.in_(session.scalars(free).all()), *ours)
            session.execute(renewed.values(lease_ends=self._lease_end()))
            return set(session.scalars(live_jobs(PartRow.lease).join(PartRow).where(*ours)))

    def give_back(self, order: Order, fault: str | None = None) -> None:
        """Let the part be played again. A `fault` of the platform counts against its tries."""
        with self._database.write(durable=False) as session:
            if part := self._leased_part(session, order):
                part.lease, part.worker, part.lease_ends = None, None, clock.now()
                if fault:
                    # A passing fault should not use up the part's tries within a second.
                    pause = RETRY_SECONDS * 3**part.faults
                    part.lease_ends += timedelta(seconds=pause)
                    _count_fault(session, part, fault)

    def hand_in(self, order: Order, played: PartResult) -> None:
        with self._database.write() as session:
            if (part := self._leased_part(session, order)) is None:
                return
            job, plan = part.job, Plan.of(part.job.run)
            _keep(part, played)
            if played.failure:
                return _give_up(session, job, "rehearsal")
            job.done += 1
            job.ready = plan.ready(job.done)
            job.numerics = job.numerics or played.numerics
            if not job.rerun:
                _show_progress(job, plan, order.task)
            if job.done == plan.end:
                if not job.rerun:
                    publish(session, job, job.run, self._settings)
                end_job(session, job, "finished")

    def _lease_end(self) -> datetime:
        return clock.now() + timedelta(seconds=self._settings.job_lease_seconds)

    def _lapsed(self) -> ColumnElement[bool]:
        """A worker that was itself paused renews its leases, rather than play a part twice."""
        not_ours = PartRow.worker.is_distinct_from(self._worker_id)
        return (PartRow.lease_ends <= clock.now()) & not_ours

    def _playable(self) -> ColumnElement[bool]:
        lapsed = select(PartRow.job_id).where(self._lapsed())
        return (JobRow.issued < JobRow.ready) | JobRow.id.in_(lapsed)

    def _next_part(self, session: Session, job: JobRow) -> PartRow | None:
        reopen_lost_lanes(session, job, self._settings.jobs / job.id)
        lapsed = select(PartRow).filter_by(job_id=job.id).where(self._lapsed())
        if part := session.scalar(lapsed.limit(1).with_for_update()):
            if part.lease:
                ticket_of(self._settings.jobs / job.id, part.lease).unlink(missing_ok=True)
                _count_fault(session, part, "Its worker stopped answering.")
            return part if is_live(job) else None
        if job.issued == job.ready:
            return None
        part = PartRow(job=job, number=job.issued)
        session.add(part)
        job.issued += 1
        return part

    def _lease(self, session: Session, job: JobRow, part: PartRow) -> Order:
        settings, run, plan = self._settings, job.run, Plan.of(job.run)
        part.lease = lease = secrets.token_hex(12)
        part.worker, part.lease_ends = self._worker_id, self._lease_end()
        job.status = "running"
        served = update(JobRow).filter_by(team_id=job.team_id, ended_at=None)
        session.execute(served.values(turn=clock.now()))
        kind, task, lanes = plan.part(part.number)
        if kind != "rehearsal" and not job.rerun and run.status == "open":
            # It was admitted when it was accepted, and counts against that day however late it is.
            run.status = "running"
            run.charged_at = None if run.stage == "practice" else run.created_at
        return Order(
            kind=kind,
            job_id=job.id,
            number=part.number,
            lease=lease,
            folder=(settings.jobs / job.id).resolve(),
            spec_json=run.team.competition.spec_json,
            secret=run.team.competition.secret,
            host=settings.environment_host,
            stage=run.stage,
            seed=run.seed,
            own_lanes=run.own_lanes,
            task=task,
            lanes=lanes,
            baseline=job.baseline,
            submission=settings.upload(job.submission_id) if job.submission_id else None,
            libraries=Libraries.model_validate(run.libraries or {}),
            agent_python=settings.agent_python,
            hidden=settings.hidden_from_agents,
            lane_logs=lane_logs(session, job, plan) if kind == "merge" else {},
        )

    def _leased_part(self, session: Session, order: Order) -> PartRow | None:
        job = locked_job(session, order.job_id)
        part = session.get(PartRow, (order.job_id, order.number), with_for_update=True)
        return part if job and is_live(job) and part and part.lease == order.lease else None


def _keep(part: PartRow, played: PartResult) -> None:
    part.lease = part.lease_ends = None
    part.logs = played.logs
    if played.failure:
        part.failures = {"0": played.failure}
    if played.outcome:
        keep_outcome(part, played.outcome)
    output = played.output.encode(errors="replace")[: MAX_OUTPUT_BYTES - part.job.output_bytes]
    part.output = output or None
    part.job.output_bytes += len(output)


def _show_progress(job: JobRow, plan: Plan, name: str) -> None:
    for task in job.run.tasks:
        if task.name == name:
            parts = plan.parts_per_task
            task.progress = min(1.0, (round(task.progress * parts) + 1) / parts)


def _count_fault(session: Session, part: PartRow, fault: str) -> None:
    job = part.job
    log.error("Job %s of run %s failed at part %s: %s", job.id, job.run_id, part.number, fault)
    part.faults += 1
    job.faults += 1
    job.fault = repr(fault[:2000])[1:-1]  # PostgreSQL stores no NUL
    if part.faults >= MAX_FAULTS:
        _give_up(session, job, "platform_fault")


def _give_up(session: Session, job: JobRow, reason: Reason) -> None:
    if not job.rerun:
        end_run(session, job.run, reason)
    end_job(session, job, "failed")
