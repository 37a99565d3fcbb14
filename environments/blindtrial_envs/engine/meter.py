"""Works out a task's metrics. It looks at each lane after each step, and plays no part in it.

A metric is reduced over an episode's steps, and then averaged over the episodes that the score
counts: the last probe's under `final`, and otherwise the training episodes.

Some environments give a key only at an episode's end. So steps before it first appears are passed
over, but from then on every step must give it, and the last step must. A lane whose environment
breaks that rule has lost its environment. Only an episode that the budget cut short may end with
no value; it is then left out of that metric, as long as another episode of the trial has one.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.compiling import Record, compile_loop, inlined
from blindtrial_envs.engine.metrics import NUMBER_TYPES, OF_THE_EPISODE, Reduction, locate
from blindtrial_envs.engine.records import ENVIRONMENT_ERROR, FINAL, REST, Arrays
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.scoring import LAST_PROBE
from blindtrial_envs.step import DONE, FIRST, FROZEN, TERMINATED, TRUNCATED

_LAST, _SUM, _MEAN, _MAX, _MIN, _ANY = range(6)
# Where a value comes from: NUMBER_TYPES, and then OF_THE_EPISODE.
_FLOAT64, _FLOAT32, _INT64, _INT32, _BYTE, _BOOL, _STEPS, _TERMINATED = range(8)
# Leaves room to add up any number of values without overflow.
_LARGEST_VALUE = 1e100

_METRIC = np.dtype([("source", "i8"), ("offset", "i8"), ("reduction", "i8"), ("default", "f8")])
# The episode under way. `left` is the budget as it began; `lost` is 1 + the metric that failed.
_EPISODE = np.dtype([("trial", "i8"), ("counts", "i8"), ("left", "i8"), ("lost", "i8")])
_TALLY = np.dtype([("value", "f8"), ("count", "i8")])


class Gauges(NamedTuple):
    metrics: NDArray[np.void]  # (metrics,) of _METRIC
    sources: NDArray[np.uint8]  # (lanes, bytes), in which each metric has its offset
    episodes: NDArray[np.void]  # (lanes,) of _EPISODE
    steps: NDArray[np.void]  # (lanes, metrics) of _TALLY, over the episode's steps
    totals: NDArray[np.void]  # (lanes, trials, metrics) of _TALLY, over the trial's episodes


class Meter:
    """A compiled domain's values are read from its state. Otherwise, before each step is scored,
    `given` must be filled with a column for each of the rules' `info_paths`, NaN where missing.
    """

    def __init__(self, rules: Rules, arrays: Arrays, *, compiled: bool) -> None:
        lanes, paths = arrays.lanes, rules.info_paths
        self._arrays, self._metrics = arrays, rules.metered
        self.given = np.full((len(lanes), len(paths)), np.nan)
        packed = np.zeros(len(self._metrics), _METRIC)
        for i, metric in enumerate(self._metrics):
            if metric.info is None:
                source, offset = _STEPS + OF_THE_EPISODE.index(metric.name), 0
            elif compiled:
                offset, kind = locate(lanes.dtype, f"state.{metric.info}")
                source = NUMBER_TYPES.index(kind)
            else:
                source, offset = _FLOAT64, 8 * paths.index(metric.info)
            default = math.nan if metric.default is None else metric.default
            packed[i] = source, offset, get_args(Reduction).index(metric.episode), default
        self.gauges = Gauges(
            packed,
            (lanes[:, None] if compiled else self.given).view(np.uint8),
            np.zeros(len(lanes), _EPISODE),
            np.zeros((len(lanes), len(packed)), _TALLY),
            np.zeros((len(lanes), rules.trials, len(packed)), _TALLY),
        )
        self.changing = self.gauges.episodes, self.gauges.steps, self.gauges.totals

    def after(self, step: Callable[..., int]) -> Callable[..., int]:
        """The engine's step, followed by a look at every lane. This may compile."""
        lanes, rules = self._arrays.lanes, self._arrays.rules
        look = _measuring_loop(lanes.dtype, rules.dtype)
        look(lanes[:0], rules, self.gauges, np.empty(0), np.empty(0, np.uint8))

        def step_and_measure(actions: Any, observations: Any, rewards: Any, flags: Any) -> int:
            playing = step(actions, observations, rewards, flags)
            return playing - look(lanes, rules, self.gauges, rewards, flags)

        return step_and_measure

    def averages(self) -> dict[str, NDArray[np.float64]]:
        """Each metric's `(lanes, trials)`, over the episodes so far."""
        totals = self.gauges.totals
        values = totals["value"] / np.where(totals["count"] > 0, totals["count"], np.nan)
        return {metric.name: values[..., i] for i, metric in enumerate(self._metrics)}

    def losses(self) -> dict[int, str]:
        """For each lane that a metric has failed, the path that had no value."""
        lost = self.gauges.episodes["lost"]
        return {int(i): str(self._metrics[lost[i] - 1].info) for i in np.flatnonzero(lost)}


@inlined
def _read(lane: Record, metric: Record, row: Any) -> float:
    at, source = metric.offset, metric.source
    if source == _STEPS:
        return float(lane.step)
    if source == _TERMINATED:
        return 1.0 if lane.flags & TERMINATED else 0.0
    if source == _FLOAT64:
        return float(row[at : at + 8].view(np.float64)[0])
    if source == _FLOAT32:
        return float(row[at : at + 4].view(np.float32)[0])
    if source == _INT64:
        return float(row[at : at + 8].view(np.int64)[0])
    if source == _INT32:
        return float(row[at : at + 4].view(np.int32)[0])
    return float(row[at])


@inlined
def _add_step(tally: Record, reduction: int, value: float) -> None:
    if reduction == _ANY:
        value = 1.0 if value else 0.0
    if tally.count == 0 or reduction == _LAST:
        tally.value = value
    elif reduction in (_SUM, _MEAN):
        tally.value += value
    elif reduction == _MIN:
        tally.value = min(tally.value, value)
    else:
        tally.value = max(tally.value, value)
    tally.count += 1


@inlined
def measure(lane: Record, rules: Record, gauges: Gauges, i: int) -> bool:
    """Take in the step that lane `i` has just played. Return False if that fails the lane."""
    episode, flags = gauges.episodes[i], lane.flags
    if flags & FIRST:
        episode.trial, episode.left = lane.trial, rules.budget - lane.spent
        is_counted = lane.probe == (LAST_PROBE if rules.score == FINAL else 0)
        episode.counts = is_counted and lane.episode >= rules.warmup_episodes
        for j in range(len(gauges.metrics)):
            gauges.steps[i, j].count = 0
        return True
    if flags == DONE or lane.failure or not episode.counts:
        return True
    ends = bool(flags & (TERMINATED | TRUNCATED))
    is_cut = rules.cuts_episodes and lane.cost >= episode.left and not flags & (TERMINATED | FROZEN)
    for j in range(len(gauges.metrics)):
        metric, tally = gauges.metrics[j], gauges.steps[i, j]
        total = gauges.totals[i, episode.trial, j]
        value = _read(lane, metric, gauges.sources[i])
        if math.isnan(value):
            value = metric.default
        if math.fabs(value) < _LARGEST_VALUE:
            _add_step(tally, metric.reduction, value)
            if ends:
                total.value += tally.value / (tally.count if metric.reduction == _MEAN else 1)
                total.count += 1
        elif not math.isnan(value) or tally.count or (ends and not (is_cut and total.count)):
            episode.lost = j + 1
            lane.phase, lane.failure, lane.reward = REST, ENVIRONMENT_ERROR, 0.0
            lane.flags = DONE | TRUNCATED | flags & FROZEN
            return False
    return True


@cache
def _measuring_loop(lane_type: np.dtype[Any], rules_type: np.dtype[Any]) -> Callable[..., int]:
    """It returns how many lanes it has stopped."""

    def measure_lanes(lanes: Any, packed_rules: Any, gauges: Any, rewards: Any, flags: Any) -> int:
        stopped = 0
        for i in range(len(lanes)):
            lane = lanes[i]
            was_playing = lane.phase != REST
            if not measure(lane, packed_rules[0], gauges, i):
                rewards[i], flags[i] = lane.reward, lane.flags
                stopped += was_playing
        return stopped

    return compile_loop(measure_lanes, layout=f"{lane_type} {rules_type}")
