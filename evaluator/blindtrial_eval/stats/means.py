"""Means and paired differences with t intervals, over one task or several.

Tasks weigh equally and are fixed, not sampled, so only the spread within a task widens an
interval (Welch-Satterthwaite). NaN stands for whatever cannot be known.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from blindtrial_eval.stats.result import ALPHA
from blindtrial_eval.stats.scores import Floats, exact_mean


def means(tasks: Sequence[Floats]) -> Floats:
    """Each competitor's mean of task means. Each task is (competitors, lanes)."""
    by_task = [[exact_mean(row.tolist()) for row in task] for task in tasks]
    return np.array([exact_mean(own) for own in zip(*by_task, strict=True)])


def mean_margins(tasks: Sequence[Floats]) -> Floats:
    """Half the width of each competitor's interval."""
    variances = [variance_of_mean(task) for task in tasks]
    return t_margin(variances, [task.shape[1] for task in tasks]) / len(tasks)


def difference_margins(tasks: Sequence[Floats]) -> Floats:
    """(competitors, competitors): half the width of the interval for each paired difference."""
    variances = [_variance_of_differences(task) for task in tasks]
    return t_margin(variances, [task.shape[1] for task in tasks]) / len(tasks)


def variance_of_mean(scores: Floats) -> Floats:
    lanes = scores.shape[-1]
    if lanes < 2:
        return np.full(scores.shape[:-1], np.nan)
    with np.errstate(all="ignore"):
        return np.asarray(scores.var(axis=-1, ddof=1) / lanes)


def t_margin(variances: Sequence[Floats], sizes: Sequence[int | Floats]) -> Floats:
    """Half the interval for a sum of independent means, given their variances and sample sizes."""
    with np.errstate(all="ignore"):
        total = np.sum(variances, axis=0)
        freedom = sizes[0] - 1 if len(sizes) == 1 else degrees_of_freedom(variances, sizes)
        return np.where(total == 0, 0.0, stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(total))


def degrees_of_freedom(variances: Sequence[Floats], sizes: Sequence[int | Floats]) -> Floats:
    with np.errstate(all="ignore"):
        total = np.sum(variances, axis=0)
        parts = [(v / total) ** 2 / (n - 1) for v, n in zip(variances, sizes, strict=True)]
        return np.asarray(1 / np.sum(parts, axis=0))


def _variance_of_differences(task: Floats) -> Floats:
    competitors, lanes = task.shape
    squares = np.zeros((competitors, competitors))
    with np.errstate(all="ignore"):
        centred = task - task.mean(axis=1, keepdims=True)
        # Subtracting first keeps the digits that a covariance matrix would lose for close rivals.
        for start in range(0, lanes, 256):
            block = np.ascontiguousarray(centred[:, start : start + 256])
            for i, own in enumerate(block):
                gaps = block[i + 1 :] - own
                squares[i, i + 1 :] += np.einsum("ij,ij->i", gaps, gaps)
        return np.asarray((squares + squares.T) / (lanes * (lanes - 1)))


def drivers(contributions: Floats) -> list[int]:
    """The fewest terms, largest first, without which a positive sum is no longer positive.

    >>> drivers(np.array([-1.0, 50.0, -2.0, 1.0]))
    [1]
    """
    order = np.argsort(-contributions, kind="stable")
    rest = np.cumsum(contributions[order][::-1])[::-1]
    return [int(term) for term in order[: max(1, np.count_nonzero(rest > 0))]]
