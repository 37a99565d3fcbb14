"""Which runs have a fault that waits for a ruling."""

from sqlalchemy import ColumnElement, Select, exists, select
from sqlalchemy.orm import aliased

from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow

# Such a run is on no board yet.
UNRULED = RunRow.fault.is_not(None) & RunRow.ruling.is_(None)


def _played_again() -> ColumnElement[bool]:
    """Whether the team has a later run of the stage that began, may yet begin, or was lost."""
    later = aliased(RunRow)
    return exists().where(
        later.team_id == RunRow.team_id,
        later.stage == RunRow.stage,
        later.created_at > RunRow.created_at,
        later.charged_at.is_not(None) | later.ended_at.is_(None) | later.fault.is_not(None),
    )


def open_faults(competition: CompetitionRow) -> Select[RunRow]:
    """Oldest first. A baseline that has not played its test run is one too, until it has."""
    unruled = UNRULED & (CHARGED | (RunRow.fault == "platform")) & ~_played_again()
    unplayed = TeamRow.baseline & (RunRow.stage == "test") & RunRow.ended_at.is_(None)
    return (
        select(RunRow)
        .join(TeamRow)
        .where(TeamRow.competition_id == competition.id, ~TeamRow.disqualified)
        .where(RunRow.edition_id.is_(None), unruled | unplayed)
        .order_by(RunRow.created_at, RunRow.id)
    )
