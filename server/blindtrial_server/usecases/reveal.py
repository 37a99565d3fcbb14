"""Publishes a competition's secret. That cannot be undone, so no scored run may follow it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.refunds import take_back
from blindtrial_server.contest.seal import require_final
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow


class Revelation(BaseModel):
    secret: str = Field(description="In hex.")
    commitment: str
    revealed_at: datetime
    file: dict[str, Any] = Field(description="The whole competition, its hidden part included.")


def reveal(session: Session, organizer: str, competition: CompetitionRow) -> None:
    """The caller holds the competition's lock."""
    if competition.revealed_at:
        return
    require_final(session, competition)
    # Validation may close later than the test, and its lanes are no longer hidden.
    scored = select(RunRow).where(RunRow.ended_at.is_(None), RunRow.stage != "practice")
    unended = scored.join(TeamRow).filter_by(competition_id=competition.id)
    for run in session.scalars(unended).all():
        if run.play == "hosted":
            message = (
                f"{run.team.name}'s {run.stage} upload was accepted and is still to be played. "
                f"Wait for it, or give it back: blindtrial refund {run.id}"
            )
            raise refusal(409, "run_under_way", message, run_id=run.id)
        # No board may change from now on. The team's earlier entry stands.
        take_back(session, run)
    competition.revealed_at = clock.now()
    record(session, organizer, "reveal", competition)


def revelation_of(competition: CompetitionRow) -> Revelation:
    if competition.revealed_at is None:
        message = (
            f"The secret of {competition.slug} is not revealed. After the close an organizer "
            f"can reveal it: blindtrial reveal {competition.slug}"
        )
        raise refusal(409, "not_revealed", message)
    return Revelation(
        secret=competition.secret.hex(),
        commitment=competition.commitment,
        revealed_at=competition.revealed_at,
        file=competition.spec.stored(),
    )
