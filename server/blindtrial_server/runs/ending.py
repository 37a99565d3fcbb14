"""How runs end. Callers hold the competition's lock, and a run that has ended never changes."""

from datetime import timedelta
from typing import Literal

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.spec.stages import SCORED_STAGES
from blindtrial_server import clock
from blindtrial_server.competitions.schedule import window
from blindtrial_server.database import Database
from blindtrial_server.errors import log
from blindtrial_server.runs.results import trial_scores_of
from blindtrial_server.tables import CompetitionRow, DigestRow, RunRow, RunTaskRow, TeamRow

Reason = Literal[
    "abandoned",
    "idle",
    "closed",
    "cancelled",
    "disqualified",
    "amended",
    "platform_fault",
    "rehearsal",
]

REASONS: dict[str, str] = {
    "abandoned": "its team abandoned it",
    "idle": "it was left idle past the limit",
    "closed": "its stage closed",
    "cancelled": "an organizer cancelled it",
    "disqualified": "its team was disqualified",
    "amended": "an organizer changed the rules that it was played under",
    "rehearsal": "its agent failed on made-up observations, so it was not charged",
    "platform_fault": "the server could not go on with it, so it was not charged",
}


def finish_if_played(session: Session, run: RunRow) -> None:
    """End the run if all its tasks are finished. It has failed only if every lane has."""
    if run.ended_at is None and all(task.finished for task in run.tasks):
        scored = any(not np.isnan(trial_scores_of(task)).all() for task in run.tasks)
        run.status = "finished" if scored else "failed"
        causes = {why for task in run.tasks for why in task.failures.values()}
        if broken := sorted(causes & {"non_finite", "environment_error"}):
            log.warning("lanes broke", extra={"fields": {"id": run.id, "failures": broken}})
        _ended(run)


def end_run(session: Session, run: RunRow, reason: Reason) -> None:
    """End the run early. Lanes that were saved as finished keep their scores; the rest fail."""
    if run.ended_at is not None:
        return
    run.status, run.reason = "failed", reason
    if reason == "platform_fault" and run.charged_at:
        run.refunded_at = clock.now()
    _ended(run)
    fence_off(session, run)
    unfinished = select(RunTaskRow.id).filter_by(run_id=run.id, finished=False)
    session.execute(delete(DigestRow).where(DigestRow.run_task_id.in_(unfinished)))
    states = update(RunTaskRow).filter_by(run_id=run.id, finished=False)
    session.execute(states.values(snapshot=None, saved_reply=None))


def fence_off(session: Session, run: RunRow) -> None:
    """Make whichever process holds the run's lanes read the database before it writes again."""
    tasks = update(RunTaskRow).filter_by(run_id=run.id)
    session.execute(tasks.values(fence=RunTaskRow.fence + 1, holder=None))


def _ended(run: RunRow) -> None:
    run.ended_at = clock.now()
    fields = {"id": run.id, "stage": run.stage, "status": run.status, "reason": run.reason}
    log.info("run ending", extra={"fields": fields})
    if run.charged_at:
        run.team.competition.revision += 1


def _overdue(run: RunRow) -> Reason | None:
    competition, now = run.team.competition, clock.now()
    times = window(competition, run.stage, run.team)
    # A run that has not begun is not under way, and gets no grace.
    deadline = times.closes if run.status == "open" else times.grace_ends
    if deadline and deadline <= now:
        return "closed"
    idle = now - max(task.active_at for task in run.tasks)
    return "idle" if idle > timedelta(minutes=competition.spec.idle_minutes) else None


def _open_remote_runs(session: Session, competition: CompetitionRow) -> list[RunRow]:
    query = (
        select(RunRow)
        .filter_by(ended_at=None, play="remote")
        .join(TeamRow)
        .filter_by(competition_id=competition.id)
        .options(selectinload(RunRow.tasks))
        .options(selectinload(RunRow.team).selectinload(TeamRow.extensions))
    )
    return list(session.scalars(query))


def _may_have_overdue(session: Session, competition: CompetitionRow) -> bool:
    """Spares the sweep, which comes twice a second, from loading a crowd of runs at play."""
    if any(window(competition, stage).has_closed for stage in ("practice", *SCORED_STAGES)):
        return True
    since = clock.now() - timedelta(minutes=competition.spec.idle_minutes)
    unended = select(RunRow.id).filter_by(ended_at=None, play="remote")
    idle = select(RunTaskRow.id).where(RunTaskRow.run_id.in_(unended), RunTaskRow.active_at < since)
    return session.scalar(idle.limit(1)) is not None


def end_overdue_runs(session: Session, competition: CompetitionRow) -> None:
    for run in _open_remote_runs(session, competition):
        if reason := _overdue(run):
            end_run(session, run, reason)


def sweep(database: Database) -> None:
    """End every run that is idle past its limit, or open past its stage's close."""
    with database.read() as session:
        busy = select(TeamRow.competition_id).join(RunRow).filter_by(ended_at=None)
        due = [
            competition.id
            for competition in session.scalars(
                select(CompetitionRow).where(CompetitionRow.id.in_(busy))
            )
            if competition.is_readable
            and _may_have_overdue(session, competition)
            and any(map(_overdue, _open_remote_runs(session, competition)))
        ]
    for competition_id in due:
        with database.write() as session:
            end_overdue_runs(
                session, session.get_one(CompetitionRow, competition_id, with_for_update=True)
            )


def forgive_downtime(session: Session) -> None:
    """Restart the idle clocks: a team cannot step while the server is down."""
    unended = select(RunRow.id).filter_by(ended_at=None)
    session.execute(
        update(RunTaskRow).where(RunTaskRow.run_id.in_(unended)).values(active_at=clock.now())
    )
