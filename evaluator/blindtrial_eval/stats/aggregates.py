"""Orders competitors by a mean, median, IQM or percentile, which no lost lane can improve.

A lane is *lost* if it failed or broke a constraint. A mean counts it as the metric's failure
score. The others count it as worse than any number, and so does a mean with no failure score.
Source of the IQM: Agarwal et al. (2021), "Deep reinforcement learning at the edge of the
statistical precipice". It drops a quarter of the lanes, rounded down, from each end.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.spec.criteria import By
from blindtrial_eval.stats import means
from blindtrial_eval.stats.lanes import without_rounding_error
from blindtrial_eval.stats.scores import Counts, Floats, exact_mean


class Order(NamedTuple):
    """`values` are each metric's aggregates, NaN where unknown. The greater of `merits` leads."""

    values: Mapping[str, Floats]
    merits: Sequence[Any]


def aggregate(by: By, tasks: Sequence[Floats], sign: int) -> Floats:
    """Each task is (competitors, lanes), NaN where lost. With `sign` -1, lower is better.

    >>> lanes = np.array([[1.0, 2, 4, 90], [np.nan, 2, 4, 90], [np.nan, np.nan, 4, 90]])
    >>> aggregate("iqm", [lanes], 1).tolist(), aggregate("median", [lanes], -1).tolist()
    ([3.0, 3.0, nan], [3.0, 47.0, nan])
    """
    if by == "mean":
        return means.means(tasks)
    best_first = _best_first(tasks, sign)
    lanes = best_first.shape[1]
    cut = lanes // 4 if by == "iqm" else (lanes - 1) // 2
    return np.array([exact_mean(row) for row in best_first[:, cut : lanes - cut].tolist()])


def percentile(percent: int, tasks: Sequence[Floats], sign: int) -> Floats:
    """NumPy's percentile of the pooled lanes, with a lost one at the worse end.

    >>> lanes = np.array([[0.0, 10, 20, 30, 40], [np.nan, 10, 20, 30, 40]])
    >>> percentile(20, [lanes], 1).tolist(), percentile(25, [lanes], -1).tolist()
    ([8.0, nan], [10.0, 20.0])
    """
    best_first = _best_first(tasks, sign)
    from_best = 100 - percent if sign > 0 else percent
    at, rest = divmod(from_best * (best_first.shape[1] - 1), 100)
    better, worse = best_first[:, at], best_first[:, at + bool(rest)]
    return np.asarray(better + (worse - better) * rest / 100)


def _best_first(tasks: Sequence[Floats], sign: int) -> Floats:
    """NaN sorts last."""
    return -sign * np.sort(-sign * np.hstack(tasks), axis=1)


def order_by(
    values: Mapping[str, Floats],
    signs: Mapping[str, int],
    failed: Counts,
    broken: Counts,
    lanes: Counts,
) -> Order:
    """By each aggregate in turn, and then by who lost fewer lanes.

    An unknown aggregate is the worst, and of two such the one with fewer lost lanes leads. A run
    that lost every lane comes last, however generous a failure score is.
    """
    lost = (failed + broken).tolist()
    columns: list[list[Any]] = [(failed + broken < lanes).tolist()]
    for name, own in values.items():
        merits = without_rounding_error(signs[name] * own).tolist()
        columns.append(
            [
                (merit, 0) if math.isfinite(merit) else (-math.inf, -count)
                for merit, count in zip(merits, lost, strict=True)
            ]
        )
    return Order(
        values, list(zip(*columns, (-failed - broken).tolist(), (-failed).tolist(), strict=True))
    )
