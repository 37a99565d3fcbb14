"""The Baseline and the Cheater: tile coders whose range is given to them.

Source: Whiteson, Tanner, Taylor and Stone (2011), slides on evaluation overfitting.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.baselines.parameters import Bound, observed_range, require_finite
from blindtrial_eval.baselines.sarsa import SarsaBase
from blindtrial_eval.baselines.tiles import tile_turn
from blindtrial_eval.play.informed import TaskWithKnownSpace, TaskWithTrueSpaces, known_space
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import Source, read_competition


@dataclass(eq=False, repr=False)
class BaselineSarsa(SarsaBase):
    """Tile-coded Sarsa over one range, wide enough for every theta that it may know of.

    Under `open` and `meta` that is the published range. Under `secret` it covers the tuning set,
    which a remote or hosted run must be given as `low` and `high`: see `covering_range`.
    """

    low: Bound = field(default=None, kw_only=True)
    high: Bound = field(default=None, kw_only=True)

    _needs = TaskWithKnownSpace

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        task = self.task
        learner, tiles = self._make_tile_coder()
        if isinstance(task, TaskWithKnownSpace):
            task = replace(task, observation_space=task.known_space)
        elif task.methodology == "secret" and self.low is None and self.high is None:
            raise InputError(
                "under secret the published bounds leave out the tuning set's distortions, so give "
                "it the low and high of blindtrial.agents.covering_range(FETCHED_FILE)"
            )
        low, high = observed_range(task, self.low, self.high)
        require_finite(low, high, "use adaptive-sarsa")
        tiles.low[:], tiles.high[:] = low, high
        return (learner, tiles), tile_turn


def covering_range(competition: Source) -> dict[str, dict[str, list[float]]]:
    """The Baseline's range in a fetched competition, as the parameters `low` and `high`."""
    draw = Draw(read_competition(competition), local_secret(0), "local")
    params: dict[str, dict[str, list[float]]] = {"low": {}, "high": {}}
    for task in draw.competition.tasks:
        told = draw.competition.public_task(task)
        told = replace(told, observation_space=known_space(draw, task))
        low, high = observed_range(told, None, None)
        require_finite(low, high, "use adaptive-sarsa")
        params["low"][task.name], params["high"][task.name] = low.tolist(), high.tolist()
    return params


@dataclass(eq=False, repr=False)
class CheaterSarsa(SarsaBase):
    """Tile-coded Sarsa that is told the true observation range of each trial's theta."""

    _needs = TaskWithTrueSpaces

    def _build(self) -> tuple[tuple[Any, ...], Callable[..., bool]]:
        if not isinstance(self.task, TaskWithTrueSpaces):
            raise InputError(
                "The Cheater is told each theta's true range, which a server tells no competitor. "
                "It plays only in a local evaluation or as an organizer's baseline. "
                "adaptive-sarsa finds the range by itself."
            )
        memory = self._make_tile_coder()
        self._ranges = [
            [observed_range(replace(self.task, observation_space=s), None, None) for s in trials]
            for trials in self.task.true_spaces
        ]
        require_finite(*self._ranges[0][0], "use adaptive-sarsa", settable=False)
        return memory, tile_turn

    def _begin_trial(self, lane: int) -> None:
        tiles = self._memory[1]
        tiles.low[lane], tiles.high[lane] = self._ranges[lane][self._trials[lane]]
        super()._begin_trial(lane)
