"""The aggregates of Agarwal et al. (2021), with stratified bootstrap intervals.

Source: "Deep reinforcement learning at the edge of the statistical precipice". The definitions
are those of its library, rliable, which needs as many runs of one task as of another. Here they
may differ, and the tasks still weigh alike.

A resample is held as the number of times that it draws each run. So scores are sorted once, not
once for each resample, and agents with the same numbers of runs share the draws.

>>> x, y = Sample([[1, 2, 1, 2], [2, 2, 1, 1]]), Sample([[1, 2, 3], [1, 2, 3]])
>>> [own[0].value for own in aggregates([x, y], resamples=100, seed=0)]
[1.5, 2.0]
>>> round(improvements([(x, y)], resamples=100, seed=0)[0].value, 6)
0.333333
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blindtrial_eval.stats.result import ALPHA
from blindtrial_eval.stats.scores import Floats

AGGREGATES = ("iqm", "median", "aggregate_mean", "optimality_gap")

# Runs drawn at a time: few enough to stay in the processor's cache.
_BLOCK = 2**15
# Resampled values kept at a time, which bounds the memory.
_KEPT = 2**23

Sizes = tuple[int, ...]


class Estimate(NamedTuple):
    """A value and its 95% percentile interval."""

    value: float
    low: float
    high: float


class Sample:
    """One agent's finite scores: for each task, those of its runs.

    Each method takes `counts`, (resamples, runs), and gives a result for each resample.
    """

    def __init__(self, tasks: Sequence[ArrayLike]) -> None:
        self.tasks = [np.sort(np.asarray(own, dtype=np.float64)) for own in tasks]
        self.sizes: Sizes = tuple(map(len, self.tasks))
        self.values = np.concatenate(self.tasks)
        self.starts = np.cumsum([0, *self.sizes[:-1]])
        self._order = np.argsort(self.values, kind="stable")
        self._ascending = self.values[self._order]
        # A task with fewer runs has heavier ones.
        self._weights = np.repeat(max(self.sizes) / np.array(self.sizes), self.sizes)
        self._total = max(self.sizes) * len(self.sizes)
        self._shortfalls = self._weights * (1 - np.minimum(self.values, 1)) / self._total

    def aggregates(self, counts: Floats) -> Floats:
        """A row for each of `AGGREGATES`."""
        means = np.add.reduceat(counts * self.values, self.starts, axis=1) / self.sizes
        gap = counts @ self._shortfalls
        return np.array([self.iqm(counts), np.median(means, axis=1), means.mean(axis=1), gap])

    def iqm(self, counts: Floats) -> Floats:
        cut = self._total // 4
        reached = self._weight_up_to(counts)
        np.clip(reached, cut, self._total - cut, out=reached)
        kept = reached[:, 1:] - reached[:, :-1]
        return np.asarray(kept @ self._ascending / (self._total - 2 * cut))

    def shares_above(self, thresholds: Floats, counts: Floats) -> Floats:
        """A row for each threshold."""
        at_or_below = np.searchsorted(self._ascending, thresholds, "right")
        return np.clip(1 - self._weight_up_to(counts)[:, at_or_below].T / self._total, 0, 1)

    def _weight_up_to(self, counts: Floats) -> Floats:
        even = len(set(self.sizes)) == 1
        return _running_totals((counts if even else counts * self._weights).take(self._order, 1))


def aggregates(samples: Sequence[Sample], resamples: int, seed: int) -> list[list[Estimate]]:
    """For each sample, its `AGGREGATES`."""
    return _estimate(samples, Sample.aggregates, len(AGGREGATES), resamples, seed)


def iqms(samples: Sequence[Sample], resamples: int, seed: int) -> list[Estimate]:
    found = _estimate(samples, lambda own, counts: own.iqm(counts)[None], 1, resamples, seed)
    return [own for [own] in found]


def profiles(
    samples: Sequence[Sample], thresholds: Floats, resamples: int, seed: int
) -> list[list[Estimate]]:
    """For each sample, the share of its runs above each threshold."""

    def shares(own: Sample, counts: Floats) -> Floats:
        return own.shares_above(thresholds, counts)

    return _estimate(samples, shares, len(thresholds), resamples, seed)


def improvements(
    pairs: Sequence[tuple[Sample, Sample]], resamples: int, seed: int
) -> list[Estimate]:
    """For each pair, the chance that a run of the first outscores one of the second on a task."""
    found: dict[int, Estimate] = {}
    for group in _alike([(x.sizes, y.sizes) for x, y in pairs], _KEPT // resamples):
        meetings = [_Meetings(*pairs[i]) for i in group]
        x, y = pairs[group[0]]
        width, blocks = max(len(x.values), len(y.values)), []
        draws = (_draws(own.sizes, resamples, [seed, i], width) for i, own in enumerate((x, y)))
        for counts, rival_counts in zip(*draws, strict=True):
            totals = _running_totals(rival_counts)
            blocks.append(np.array([own.won(counts, totals) for own in meetings]))
        found |= dict(zip(group, _summarize(np.hstack(blocks)), strict=True))
    return [found[i] for i in range(len(pairs))]


class _Meetings:
    """Where each run of `x` falls among the runs of `y` on the same task."""

    def __init__(self, x: Sample, y: Sample) -> None:
        self._start = np.repeat(y.starts, x.sizes)
        tasks = list(zip(x.tasks, y.tasks, strict=True))
        self._below = self._start + np.hstack([b.searchsorted(a, "left") for a, b in tasks])
        self._up_to = self._start + np.hstack([b.searchsorted(a, "right") for a, b in tasks])
        self._weights = np.repeat(0.5 / len(tasks) / np.multiply(x.sizes, y.sizes), x.sizes)

    def won(self, counts: Floats, rival_totals: Floats) -> Floats:
        # A rival's run counts twice if it is lower, and once if it ties.
        beaten = rival_totals.take(self._below, 1) + rival_totals.take(self._up_to, 1)
        beaten -= 2.0 * self._start
        beaten *= counts
        return np.asarray(np.clip(beaten @ self._weights, 0, 1))


def _estimate(
    samples: Sequence[Sample],
    statistic: Callable[[Sample, Floats], Floats],
    rows: int,
    resamples: int,
    seed: int,
) -> list[list[Estimate]]:
    found: dict[int, list[Estimate]] = {}
    for group in _alike([own.sizes for own in samples], _KEPT // (rows * resamples)):
        sizes = samples[group[0]].sizes
        blocks = [
            np.array([statistic(samples[i], counts) for i in group])
            for counts in _draws(sizes, resamples, [seed, 0], sum(sizes))
        ]
        found |= dict(zip(group, map(_summarize, np.concatenate(blocks, axis=2)), strict=True))
    return [found[i] for i in range(len(samples))]


def _draws(sizes: Sizes, resamples: int, seed: list[int], width: int) -> Iterator[Floats]:
    """Blocks of counts. The first is the sample itself, in which each run is drawn once."""
    runs, random = sum(sizes), np.random.default_rng(seed)
    yield np.ones((1, runs))
    rows = max(1, _BLOCK // width)
    firsts = np.repeat(np.cumsum([0, *sizes[:-1]]), sizes) + runs * np.arange(rows)[:, None]
    # One bound for all is several times quicker to draw under.
    bounds = sizes[0] if len(set(sizes)) == 1 else np.repeat(sizes, sizes)
    for start in range(0, resamples, rows):
        offsets = firsts[: resamples - start]
        drawn = offsets + random.integers(bounds, size=offsets.shape)
        counts = np.bincount(drawn.ravel(), minlength=drawn.size)
        yield counts.reshape(drawn.shape).astype(np.float64)


def _alike(shapes: Sequence[object], most: int) -> Iterator[list[int]]:
    """The positions of equal shapes, at most so many at a time."""
    groups, most = defaultdict(list), max(most, 1)
    for i, shape in enumerate(shapes):
        groups[shape].append(i)
    for group in groups.values():
        yield from (group[start : start + most] for start in range(0, len(group), most))


def _running_totals(counts: Floats) -> Floats:
    """Column `i` is the sum of the columns before `i`, so there is one more."""
    totals = np.empty((len(counts), counts.shape[1] + 1))
    totals[:, 0] = 0
    np.cumsum(counts, axis=1, out=totals[:, 1:])
    return totals


def _summarize(values: Floats) -> list[Estimate]:
    """Each row has the sample's own value, and then those of the resamples."""
    low, high = np.quantile(values[:, 1:], [ALPHA / 2, 1 - ALPHA / 2], axis=1)
    return [Estimate(*own) for own in np.column_stack([values[:, 0], low, high]).tolist()]
