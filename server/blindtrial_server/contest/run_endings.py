"""How runs end. Callers hold the competition's lock, and a run that has ended never changes."""

from typing import Literal

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.results import faulted_lanes, trial_scores_of
from blindtrial_server.errors import log
from blindtrial_server.store.tables import DigestRow, RunRow, RunTaskRow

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


def take_back(session: Session, run: RunRow) -> None:
    """End the run if it is open, and count it against no quota and on no board."""
    end_run(session, run, "cancelled")
    if run.charged_at and not run.refunded_at:
        run.refunded_at = clock.now()
        run.team.competition.revision += 1


def fence_off(session: Session, run: RunRow) -> None:
    """Make whichever process holds the run's lanes read the database before it writes again."""
    tasks = update(RunTaskRow).filter_by(run_id=run.id)
    session.execute(tasks.values(fence=RunTaskRow.fence + 1, holder=None))


def _ended(run: RunRow) -> None:
    run.ended_at = clock.now()
    fields = {"id": run.id, "stage": run.stage, "status": run.status, "reason": run.reason}
    log.info("run ending", extra={"fields": fields})
    if run.reason == "platform_fault":
        # A lost validation run is given back, and that is all the remedy it needs.
        run.fault = "platform" if run.stage == "test" else None
    elif broken := faulted_lanes(run):
        log.warning("lanes broke", extra={"fields": {"id": run.id, "tasks": list(broken)}})
        run.fault = "environment" if run.charged_at else None
    if run.charged_at:
        run.team.competition.revision += 1
