"""When a stage admits runs."""

from datetime import datetime, timedelta
from typing import NamedTuple

from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow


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

    @property
    def is_open(self) -> bool:
        return self.has_opened and not self.has_closed


def window(
    competition: CompetitionRow, stage: Stage, team: TeamRow | None = None, *, late: bool = False
) -> Window:
    """A stage without a close of its own closes with the test stage. Closing by hand ends all.

    A team's extension outlasts both, and `late` adds the days on which `[grading]` accepts late
    entries. Nothing scored outlasts the reveal.
    """
    times = _planned_window(competition, stage, team, late)
    if (revealed := competition.revealed_at) and stage in SCORED_STAGES:
        # Not later than now, even if this machine's clock is behind or is set back.
        end = min(revealed, clock.now())
        return Window(times.opens, min(times.closes or end, end), min(times.grace_ends or end, end))
    return times


def _planned_window(
    competition: CompetitionRow, stage: Stage, team: TeamRow | None, late: bool
) -> Window:
    spec = competition.spec.stage(stage)
    ends = spec.closes or competition.spec.test.closes, competition.closed_at
    closes = min(filter(None, ends), default=None)
    if closes is None:
        return Window(spec.opens, None, None)
    extensions = team.extensions if team else []
    closes = max([closes, *(e.closes for e in extensions if e.stage == stage)])
    if late:
        closes += late_period(competition, stage)
    return Window(spec.opens, closes, closes + timedelta(minutes=spec.grace_minutes))


def late_period(competition: CompetitionRow, stage: Stage) -> timedelta:
    """A stage that closes with the test stays open with it, for those who are late."""
    spec = competition.spec
    follows_test = stage == "test" or spec.stage(stage).closes is None
    return timedelta(days=spec.grading.days_accepted if spec.grading and follows_test else 0)


def run_window(run: RunRow) -> Window:
    """A run that began on time ends on time, so that the sealed board need not wait for it."""
    return window(run.team.competition, run.stage, run.team, late=run.late_at is not None)


def run_deadline(run: RunRow) -> datetime | None:
    """When a remote run is cut off. One that has not begun is not under way, and gets no grace."""
    times = run_window(run)
    deadline = times.closes if run.status == "open" else times.grace_ends
    return deadline and deadline + timedelta(seconds=run.downtime_seconds)


def refuse_once_revealed(competition: CompetitionRow, consequence: str) -> None:
    if competition.revealed_at:
        message = f"The secret of {competition.slug} has been revealed, so {consequence}."
        raise refusal(409, "revealed", message)
