"""Gives a run back to its team. Callers hold the competition's lock."""

from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.own_lanes import require_fresh_lanes
from blindtrial_server.contest.run_endings import end_run
from blindtrial_server.contest.schedule import refuse_once_revealed
from blindtrial_server.contest.seal import note_unsealing
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import RunRow


def refund(session: Session, organizer: str, run: RunRow, reason: str | None = None) -> None:
    """End the run if it is open, and count it against no quota and on no board."""
    if run.stage == "practice":
        raise refusal(409, "not_scored", "A practice run is free, so there is nothing to refund.")
    if run.ended_at and (run.refunded_at or not run.charged_at):
        return
    competition = run.team.competition
    refuse_once_revealed(competition, "a refunded run could not be played again")
    note_unsealing(session, competition)
    if run.stage == "test" and run.charged_at and not run.team.baseline:
        require_fresh_lanes(session, run.team)
    take_back(session, run)
    about = {"run": run.id, "team": run.team.name, "stage": run.stage, "reason": reason}
    record(session, organizer, "refund", competition, **about)


def take_back(session: Session, run: RunRow) -> None:
    end_run(session, run, "cancelled")
    if run.charged_at and not run.refunded_at:
        run.refunded_at = clock.now()
        run.team.competition.revision += 1
