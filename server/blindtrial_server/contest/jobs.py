"""Queues jobs, and ends them. Callers that write hold the competition's lock."""

import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.job_plan import Plan
from blindtrial_server.contest.runs import lock_run
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import JobRow, PartRow, RunRow, SubmissionRow

NEVER_SERVED = datetime(2000, 1, 1, tzinfo=UTC)

# Ending a run stops its job, although the job's row is updated only later, by `tidy_jobs`.
_LIVE = JobRow.ended_at.is_(None) & (JobRow.rerun | RunRow.ended_at.is_(None))


def live_jobs(*columns: Any) -> Select[Any]:
    return select(*columns).select_from(JobRow).join(RunRow).where(_LIVE)


def is_live(job: JobRow) -> bool:
    return job.ended_at is None and (job.rerun or job.run.ended_at is None)


def add_job(
    session: Session,
    run: RunRow,
    *,
    submission: SubmissionRow | None = None,
    baseline: dict[str, Any] | None = None,
    rerun: bool = False,
) -> JobRow:
    plan = Plan.of(run)
    first = 0 if plan.rehearses else 1
    # One more job does not earn a team an earlier turn.
    turn = session.scalar(select(func.max(JobRow.turn)).filter_by(team_id=run.team_id))
    job = JobRow(
        id=secrets.token_hex(12),
        run=run,
        team_id=run.team_id,
        submission=submission,
        baseline=baseline,
        rerun=rerun,
        turn=turn or NEVER_SERVED,
        ready=plan.ready(first),
        issued=first,
        done=first,
    )
    session.add(job)
    session.flush()
    return job


def job_of(session: Session, run: RunRow) -> JobRow | None:
    return session.scalar(select(JobRow).filter_by(run_id=run.id, rerun=False))


def locked_job(session: Session, job_id: str) -> JobRow | None:
    """Take the lock of the job's competition. The job may be discarded while that is awaited."""
    if run := session.scalar(select(RunRow).join(JobRow).where(JobRow.id == job_id)):
        lock_run(session, run)
    return session.scalar(select(JobRow).filter_by(id=job_id))


def end_job(session: Session, job: JobRow, status: str) -> None:
    """Of its parts, only what they printed is kept; a finished rerun keeps all, to be accepted."""
    job.status, job.ended_at = status, job.ended_at or clock.now()
    if not awaits_acceptance(job):
        session.execute(delete(PartRow).filter_by(job_id=job.id, output=None))
        emptied = update(PartRow).filter_by(job_id=job.id)
        session.execute(emptied.values(numbers=None, logs=[]))


def awaits_acceptance(job: JobRow) -> bool:
    return job.rerun and job.status == "finished"


def tidy_jobs(database: Database, folders: Path) -> None:
    """End the jobs whose runs were ended for them, and remove the folders that no job needs."""
    # Listed first: a folder is made only after its job is committed.
    found = {folder.name for folder in folders.iterdir()} if folders.exists() else set()
    with database.read() as session:
        unended = select(JobRow.id).filter_by(ended_at=None).join(RunRow)
        stopped = session.scalars(unended.where(~_LIVE)).all()
        found -= set(session.scalars(live_jobs(JobRow.id)))
        if found:
            kept = select(JobRow.id).filter_by(rerun=True, status="finished")
            found -= set(session.scalars(kept))
    for job_id in stopped:
        with database.write(durable=False) as session:
            if (job := locked_job(session, job_id)) and job.ended_at is None:
                end_job(session, job, "cancelled")
    for name in found:
        shutil.rmtree(folders / name, ignore_errors=True)
