"""What the test board waits for, such as rulings on faults, before it is unsealed and final."""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, aliased, selectinload

from blindtrial_eval.files.phrases import count
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_server import clock
from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.schedule import late_period, run_deadline, window
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import (
    CompetitionRow,
    ExtensionRow,
    RunRow,
    SeriesTeamRow,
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


class _Holding(NamedTuple):
    """What can keep the test board from being final, once the competition has closed."""

    playing: Select[RunRow]
    expected: Select[TeamRow]
    unplayed: Select[RunRow]
    unruled: Select[RunRow]


def _holding(competition: CompetitionRow, *, late_runs: bool = True) -> _Holding:
    counted = () if late_runs else (RunRow.late_at.is_(None),)
    test_run = RunRow.team_id == TeamRow.id, RunRow.stage == "test"
    extended = exists().where(
        ExtensionRow.team_id == TeamRow.id,
        ExtensionRow.stage == "test",
        ExtensionRow.closes > clock.now(),
    )
    nominated = exists().where(
        SubmissionRow.team_id == TeamRow.id, SubmissionRow.nomination == "waiting"
    )
    has_run = exists().where(*test_run, CHARGED | RunRow.ended_at.is_(None))
    competing = TeamRow.competition_id == competition.id, ~TeamRow.baseline, ~TeamRow.disqualified
    faults = open_faults(competition).where(RunRow.stage == "test", *counted).order_by(None)
    return _Holding(
        playing=select(RunRow).where(*test_run, *competing, *counted, RunRow.ended_at.is_(None)),
        expected=select(TeamRow).where(*competing, extended | nominated, ~has_run),
        unplayed=faults.where(RunRow.fault.is_(None)),
        unruled=faults.where(RunRow.fault.is_not(None)),
    )


def waiting_for(session: Session, competition: CompetitionRow) -> list[str]:
    """What must happen before the test board is final. It is public, so it names nobody."""
    if waits := _sealed_by(session, competition):
        return waits
    waits = _waits(session, competition, late_runs=True)
    if late := _may_enter_late(session, competition):
        waits.append(f"{count(len(late), 'team')} that may still enter late")
    return waits


def _may_enter_late(session: Session, competition: CompetitionRow) -> list[TeamRow]:
    """Those past their own close, with no test run."""
    if competition.revealed_at or not late_period(competition, "test"):
        return []
    has_run = exists().where(
        RunRow.team_id == TeamRow.id, RunRow.stage == "test", CHARGED | RunRow.ended_at.is_(None)
    )
    idle = select(TeamRow).filter_by(competition_id=competition.id, disqualified=False)
    idle = idle.join(SeriesTeamRow).where(SeriesTeamRow.token_hash.is_not(None), ~has_run)
    return [
        team
        for team in session.scalars(idle.options(selectinload(TeamRow.extensions)))
        if window(competition, "test", team).has_closed
        and not window(competition, "test", team, late=True).has_closed
    ]


def _waits(session: Session, competition: CompetitionRow, *, late_runs: bool) -> list[str]:
    if competition.revealed_at:
        return []
    if not window(competition, "test").has_closed:
        return ["the competition to close"]
    counts = (
        query.with_only_columns(func.count(), maintain_column_froms=True).scalar_subquery()
        for query in _holding(competition, late_runs=late_runs)
    )
    playing, expected, unplayed, unruled = session.execute(select(*counts)).one()
    waits = (
        (playing, f"{count(playing, 'test run')} to end"),
        (expected, f"{count(expected, 'team')} with an extension or a nomination to play"),
        (unplayed, f"{count(unplayed, 'baseline')} to be played"),
        (unruled, f"a ruling on {count(unruled, 'open fault')}"),
    )
    return [words for number, words in waits if number]


class Hold(BaseModel):
    """One thing that the closed test board waits for. It tells nothing of any score."""

    team: str
    what: str
    run: str | None
    until: datetime | None = Field(description="When it lapses by itself, if it does.")


def holds(session: Session, competition: CompetitionRow) -> list[Hold]:
    """What `waiting_for` counts after the close, one by one. It names teams: for organizers."""
    if competition.revealed_at or not window(competition, "test").has_closed:
        return []

    def of_run(run: RunRow, what: str, until: datetime | None = None) -> Hold:
        return Hold(team=run.team.name, what=what, run=run.id, until=until)

    def of_playing(run: RunRow) -> Hold:
        if run.play != "remote":
            return of_run(run, "its upload is with the workers")
        return of_run(run, "its run has not ended", run_deadline(run))

    def of_expected(team: TeamRow) -> Hold:
        times = window(competition, "test", team)
        if times.has_closed:
            return Hold(team=team.name, what="its nomination is due", run=None, until=None)
        return Hold(team=team.name, what="it has an extension", run=None, until=times.closes)

    def of_late(team: TeamRow) -> Hold:
        until = window(competition, "test", team, late=True).closes
        return Hold(team=team.name, what="it may enter late", run=None, until=until)

    sealed = is_sealed(session, competition)
    playing, expected, unplayed, unruled = _holding(competition, late_runs=not sealed)
    found = [
        *map(of_playing, session.scalars(playing)),
        *map(of_expected, session.scalars(expected)),
        *map(of_late, [] if sealed else _may_enter_late(session, competition)),
        *(of_run(run, "this baseline is with the workers") for run in session.scalars(unplayed)),
        *(of_run(run, "its fault awaits a ruling") for run in session.scalars(unruled)),
    ]
    return sorted(found, key=lambda hold: hold.team)


def is_sealed(session: Session, competition: CompetitionRow) -> bool:
    return bool(_sealed_by(session, competition))


def _sealed_by(session: Session, competition: CompetitionRow) -> list[str]:
    """A board that was unsealed stays open for late entries, unless its stage is reopened.

    Late runs have lanes of their own, so they never keep it sealed.
    """
    if competition.unsealed_at and window(competition, "test").has_closed:
        return []
    return _waits(session, competition, late_runs=False)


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
