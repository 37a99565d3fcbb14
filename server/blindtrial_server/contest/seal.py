"""What the test board waits for, such as rulings on faults, before it is unsealed and final."""

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from blindtrial_eval.files.phrases import count
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_server import clock
from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.schedule import window
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import (
    CompetitionRow,
    ExtensionRow,
    RunRow,
    SubmissionRow,
    TeamRow,
)

# A run whose fault waits for a ruling is on no board yet.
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
    current = runs_in(competition).where(~TeamRow.disqualified, RunRow.edition_id.is_(None))
    return current.where(unruled | unplayed).order_by(RunRow.created_at, RunRow.id)


def waiting_for(session: Session, competition: CompetitionRow) -> list[str]:
    """What must happen before the test board is final. It is public, so it names nobody."""
    if competition.revealed_at:
        return []
    if not window(competition, "test").has_closed:
        return ["the competition to close"]
    test_run = RunRow.team_id == TeamRow.id, RunRow.stage == "test"
    under_way = exists().where(*test_run, RunRow.ended_at.is_(None))
    extended = exists().where(
        ExtensionRow.team_id == TeamRow.id,
        ExtensionRow.stage == "test",
        ExtensionRow.closes > clock.now(),
    )
    nominated = exists().where(
        SubmissionRow.team_id == TeamRow.id, SubmissionRow.nomination == "waiting"
    )
    to_come = (extended | nominated) & ~exists().where(*test_run, CHARGED) & ~under_way
    teams = select(func.count().filter(under_way), func.count().filter(to_come)).where(
        TeamRow.competition_id == competition.id, ~TeamRow.baseline, ~TeamRow.disqualified
    )
    playing, expected = session.execute(teams).one()
    faults = open_faults(competition).where(RunRow.stage == "test").with_only_columns(RunRow.fault)
    kinds = session.scalars(faults).all()
    unplayed = kinds.count(None)
    waits = (
        (playing, f"{count(playing, 'test run')} to end"),
        (expected, f"{count(expected, 'team')} with an extension or a nomination to play"),
        (unplayed, f"{count(unplayed, 'baseline')} to be played"),
        (len(kinds) - unplayed, f"a ruling on {count(len(kinds) - unplayed, 'open fault')}"),
    )
    return [words for number, words in waits if number]


def is_sealed(session: Session, competition: CompetitionRow) -> bool:
    """A board that was unsealed stays open for late entries, unless its stage is reopened."""
    if competition.unsealed_at and window(competition, "test").has_closed:
        return False
    return bool(waiting_for(session, competition))


def note_unsealing(session: Session, competition: CompetitionRow) -> None:
    """Call this before a change that could seal the board again, with the competition's lock.

    A board that no team has played on shows nothing, and may be sealed again.
    """
    if competition.unsealed_at or is_sealed(session, competition):
        return
    played = runs_in(competition).where(RunRow.stage == "test", CHARGED, ~TeamRow.baseline)
    if session.scalar(played.limit(1)):
        competition.unsealed_at = clock.now()


def require_unsealed(session: Session, competition: CompetitionRow) -> None:
    if is_sealed(session, competition):
        _refuse(session, competition, "is sealed")


def require_final(session: Session, competition: CompetitionRow) -> None:
    require_unsealed(session, competition)
    if waiting_for(session, competition):
        _refuse(session, competition, "is not final")


def _refuse(session: Session, competition: CompetitionRow, state: str) -> None:
    waits = " and ".join(waiting_for(session, competition))
    message = f"The test board of {competition.slug} {state}: it waits for {waits}."
    if session.scalar(open_faults(competition).where(RunRow.stage == "test").limit(1)):
        message += f" An organizer can settle faults with: blindtrial faults {competition.slug}"
    raise refusal(409, "sealed", message)


def shares_files(competition: CompetitionRow, runtime: RuntimeSpec) -> bool:
    """Whether teams may have the runtime's files by now."""
    return bool(competition.revealed_at) or runtime.is_shared(competition.spec.methodology)
