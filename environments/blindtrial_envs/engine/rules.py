"""How long a lane is played and how it is scored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.engine.metrics import OF_THE_LEVELS, Metric, Weight

Score = Literal["total", "per_episode", "final"]
Unit = Literal["episodes", "steps", "seconds"]

CURVE_POINTS = 100


@dataclass(frozen=True, kw_only=True)
class Rules:
    """`budget` and `probe_every` count `unit`s within one trial.

    With `probe_episodes` above 0, a probe ends each trial. `probe_every` adds earlier ones, each
    played when the episode that reaches its mark has ended.

    With `weights`, a trial's score is weighed from its `metrics` and from what `score` gives.
    That leaves out the trial's first `warmup_episodes`.

    With `levels`, training episodes take that many starts in turn, and probes meet none of them.
    The last probe is then played again on those starts. With `probe_thetas`, every other probe is
    played in the theta that `in_probes` gives.
    """

    budget: int
    unit: Unit = "episodes"
    max_episode_steps: int
    score: Score = "total"
    trials: int = 1
    probe_episodes: int = 0
    probe_every: int | None = None
    # The engine counts a budget of seconds in the domain's ticks.
    counts_per_unit: int = 1
    metrics: tuple[Metric, ...] = ()
    weights: tuple[Weight, ...] = ()
    warmup_episodes: int = 0
    levels: int = 0
    probe_thetas: bool = False

    @property
    def repeats_probe(self) -> bool:
        return bool(self.levels and self.probe_episodes)

    @property
    def metered(self) -> tuple[Metric, ...]:
        """The metrics that take a look at every step."""
        return tuple(own for own in self.metrics if own.info or own.name not in OF_THE_LEVELS)

    @property
    def probe_offset(self) -> int:
        """A lane's thetas are those of its trials, and from here on any of their probes."""
        return self.trials if self.probe_thetas else 0

    @property
    def info_paths(self) -> list[str]:
        return sorted({metric.info for metric in self.metrics if metric.info})

    @property
    def probes_per_trial(self) -> int:
        return -(-self.budget // (self.probe_every or self.budget)) if self.probe_episodes else 0

    @property
    def curve_points(self) -> int:
        return min(CURVE_POINTS, self.trials * self.budget)

    @property
    def most_steps(self) -> int:
        """A bound on the numbered steps of a lane, those that only start an episode included."""
        episode = self.max_episode_steps + 1
        training = self.budget * self.counts_per_unit * (episode if self.unit == "episodes" else 2)
        probes = self.probes_per_trial + self.repeats_probe
        return self.trials * (training + probes * self.probe_episodes * episode)

    def curve_marks(self) -> NDArray[np.int64]:
        """The budget spent, over all trials, at the end of each stretch of the learning curve."""
        points = self.curve_points
        return np.arange(1, points + 1) * (self.trials * self.budget) // points

    def probe_marks(self) -> NDArray[np.int64]:
        """The budget spent, over all trials, at which each probe falls due."""
        marks = np.arange(1, self.probes_per_trial + 1) * (self.probe_every or self.budget)
        starts = np.arange(self.trials) * self.budget
        due: NDArray[np.int64] = np.add.outer(starts, marks.clip(max=self.budget))
        return due.ravel()
