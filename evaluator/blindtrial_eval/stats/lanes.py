"""Who wins a lane. Boards, pages, `tune` and `compare` all decide it here.

A failed lane loses to a finished one, and a lane that breaks more constraints to one that breaks
fewer. Then the first metric of `rank_by` decides, and on a tie the next. A lane of several trials
goes to whoever wins more of them: averaging them would let their scales decide.
"""

import numpy as np
from numpy.typing import ArrayLike

from blindtrial_eval.spec.criteria import SCORE
from blindtrial_eval.stats.scores import Counts, Floats, TaskScores

# Trials compared at a time: few enough for everyone's scores to stay in the processor's cache.
_BLOCK = 512
_KEPT_BITS = 40


def without_rounding_error(values: ArrayLike) -> Floats:
    """Keep about twelve digits, so that the error of a sum breaks no tie and no constraint.

    >>> bool(without_rounding_error(0.1 + 0.2) == without_rounding_error(0.3))
    True
    """
    fraction, exponent = np.frexp(values)
    with np.errstate(over="ignore"):
        return np.asarray(np.ldexp(np.round(fraction * 2.0**_KEPT_BITS), exponent - _KEPT_BITS))


def breaches(task: TaskScores) -> Counts:
    """(competitors, lanes): how many constraints each lane breaks. A failed one breaks none."""
    broken = np.zeros((len(task.values), task.lanes), dtype=np.int64)
    for name, bounds in task.criteria.constraints.items():
        values = without_rounding_error(task.lane_scores(name))
        if bounds.at_least is not None:
            broken += values < without_rounding_error(bounds.at_least)
        if bounds.at_most is not None:
            broken += values > without_rounding_error(bounds.at_most)
    return np.where(task.failed(), 0, broken)


def direction(task: TaskScores, name: str, lower_is_better: bool) -> int:
    """1 if more of a metric is better, or else -1. `lower_is_better` speaks of the score."""
    lower = lower_is_better if name == SCORE else task.criteria.of(name).better == "lower"
    return -1 if lower else 1


def merits(task: TaskScores, lower_is_better: bool = False) -> Floats:
    """(competitors, trials): in each column, the greater merit wins and equal ones tie."""
    failed = np.repeat(task.failed(), task.sizes, axis=1)
    keys = [
        direction(task, name, lower_is_better)
        * (task.values if name == SCORE else without_rounding_error(task.metrics[name]))
        for name in task.criteria.rank_by
    ]
    if task.criteria.constraints:
        keys.insert(0, -np.repeat(breaches(task), task.sizes, axis=1).astype(np.float64))
    keys = [np.where(failed, -np.inf, key) for key in keys]
    return keys[0] if len(keys) == 1 else ranks_in_turn(keys)


def ranks_in_turn(keys: list[Floats]) -> Floats:
    """Rank each column from 0, by the first key and on a tie by the next. Equals share a rank.

    >>> ranks_in_turn([np.array([1.0, 0, 1, 1]), np.array([5.0, 9, 7, 5])]).tolist()
    [1.0, 0.0, 2.0, 1.0]
    """
    order = np.lexsort(keys[::-1], axis=0)
    rises = np.zeros(order.shape, dtype=bool)
    for key in keys:
        in_order = np.take_along_axis(key, order, axis=0)
        rises[1:] |= in_order[1:] != in_order[:-1]
    ranks = np.empty(order.shape)
    np.put_along_axis(ranks, order, np.cumsum(rises, axis=0), axis=0)
    return ranks


def decide(own: Floats, rivals: Floats, starts: Counts) -> Counts:
    """From merits, each lane's result against each rival: 1 won, 0 tied, -1 lost."""
    trials = (own > rivals).view(np.int8) - (own < rivals).view(np.int8)
    return np.asarray(np.sign(np.add.reduceat(trials, starts, axis=-1, dtype=np.int32)))


def count_wins(task: TaskScores, lower_is_better: bool) -> Counts:
    """`wins[i, j]` is the number of lanes in which `i` did better than `j`."""
    merit = merits(task, lower_is_better)
    wins = np.zeros((len(merit), len(merit)), dtype=np.int64)
    if task.nested:
        for i, own in enumerate(merit[:-1]):
            results = decide(own, merit[i + 1 :], task.starts)
            wins[i, i + 1 :] = (results > 0).sum(axis=1)
            wins[i + 1 :, i] = (results < 0).sum(axis=1)
        return wins
    # With one trial in a lane the merits are the results, and can be counted much faster.
    for start in range(0, task.lanes, _BLOCK):
        block = np.ascontiguousarray(merit[:, start : start + _BLOCK])
        for i, own in enumerate(block):
            wins[i] += np.bitwise_count(np.packbits(own > block, axis=1)).sum(1, dtype=np.int64)
    return wins
