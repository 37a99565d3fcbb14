"""When a stage admits runs, and when the test board is unsealed."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.runs.quota import CHARGED
from blindtrial_server.tables import CompetitionRow, ExtensionRow, RunRow, SubmissionRow, TeamRow


class Window(NamedTuple):
    """Runs start between `opens` and `closes`; remote ones under way play until `grace_ends`."""

    opens: datetime | None
    closes: datetime | None
    grace_ends: datetime | None

    @property
    def has_opened(self) -> bool:
        return self.opens is None or self.opens <= clock.now()

    @property
    def has_closed(self) -> bool:
        return self.closes is not None and self.closes <= clock.now()


def window(competition: CompetitionRow, stage: Stage, team: TeamRow | None = None) -> Window:
    """A stage without a close of its own closes with the test stage. Closing by hand ends all.

    A team's extension outlasts both. Nothing scored outlasts the reveal.
    """
    times = _planned_window(competition, stage, team)
    if (revealed := competition.revealed_at) and stage in SCORED_STAGES:
        # Not later than now, even if this machine's clock is behind or is set back.
        end = min(revealed, clock.now())
        return Window(times.opens, min(times.closes or end, end), min(times.grace_ends or end, end))
    return times


def _planned_window(competition: CompetitionRow, stage: Stage, team: TeamRow | None) -> Window:
    spec = competition.spec.stage(stage)
    ends = spec.closes or competition.spec.test.closes, competition.closed_at
    closes = min(filter(None, ends), default=None)
    if closes is None:
        return Window(spec.opens, None, None)
    extensions = team.extensions if team else []
    closes = max([closes, *(e.closes for e in extensions if e.stage == stage)])
    return Window(spec.opens, closes, closes + timedelta(minutes=spec.grace_minutes))


def is_sealed(session: Session, competition: CompetitionRow) -> bool:
    """The test board is sealed for as long as a team's test run is under way or may yet start."""
    if competition.revealed_at:
        return False
    if not window(competition, "test").has_closed:
        return True
    test_run = RunRow.team_id == TeamRow.id, RunRow.stage == "test"
    under_way = exists().where(*test_run, RunRow.ended_at.is_(None))
    played = exists().where(*test_run, CHARGED)
    extended = exists().where(
        ExtensionRow.team_id == TeamRow.id,
        ExtensionRow.stage == "test",
        ExtensionRow.closes > clock.now(),
    )
    nominated = exists().where(
        SubmissionRow.team_id == TeamRow.id, SubmissionRow.nomination == "waiting"
    )
    awaited = select(TeamRow.id).filter_by(
        competition_id=competition.id, baseline=False, disqualified=False
    )
    to_come = (extended | nominated) & ~played
    return session.scalar(awaited.where(under_way | to_come).limit(1)) is not None


def require_unsealed(session: Session, competition: CompetitionRow) -> None:
    if is_sealed(session, competition):
        closed = window(competition, "test").has_closed
        why = "test runs and extensions have ended" if closed else "the competition has closed"
        raise refusal(409, "sealed", f"The test board of {competition.slug} is sealed until {why}.")


def refuse_once_revealed(competition: CompetitionRow, consequence: str) -> None:
    if competition.revealed_at:
        message = f"The secret of {competition.slug} has been revealed, so {consequence}."
        raise refusal(409, "revealed", message)
