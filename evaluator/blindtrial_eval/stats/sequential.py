"""A sign test that may be watched: it holds however often one looks, and whenever one stops.

The evidence that one competitor beats another is the likelihood ratio of its wins and losses
against a fair coin, averaged over a Beta(5, 5) prior cut to win chances above a half. By Ville's
inequality (1939), between equals it ever reaches 1/p with a chance of at most p.

>>> round(float(e_value(10, 0)), 6)
21.978788
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, gammaln

from blindtrial_eval.stats.lanes import decide, merits
from blindtrial_eval.stats.scores import Counts, Floats, TaskScores

_PRIOR = 5
# JSON has no infinity.
_MOST_LOG = math.log(1e300)


def e_value(wins: ArrayLike, losses: ArrayLike) -> Floats:
    won, lost = np.add(wins, _PRIOR), np.add(losses, _PRIOR)
    lanes = np.add(wins, losses)
    with np.errstate(divide="ignore"):
        logs = (lanes + 1) * math.log(2) + betaln(won, lost) + np.log(betainc(lost, won, 0.5))
    return np.asarray(np.exp(np.minimum(logs - betaln(_PRIOR, _PRIOR), _MOST_LOG)))


def watched_p(tasks: Sequence[TaskScores], wins: Counts, lower_is_better: bool) -> Floats:
    """One-sided p-values that the row beats the column, from the most evidence there has been.

    Tasks are taken in rounds, a lane of each, and looked at only when a round is complete: in
    the middle of one, a lead may come from the order of the tasks.
    """
    peaks = e_value(wins, wins.T)
    # Lanes with names, not numbers, do not say in what order they came. Only the total counts.
    if all(len({re.sub(r"\d+", "0", name) for name in task.lane_names}) == 1 for task in tasks):
        by_task = [merits(task, lower_is_better) for task in tasks]
        for i in range(len(wins)):
            behind = np.flatnonzero(wins[i] > wins[:, i])
            won, lost = np.zeros((2, len(behind), max(task.lanes for task in tasks)), np.int64)
            for task, merit in zip(tasks, by_task, strict=True):
                results = decide(merit[i], merit[behind], task.starts)
                won[:, : task.lanes] += results > 0
                lost[:, : task.lanes] += results < 0
            peaks[i, behind] = _peaks(won.cumsum(axis=1), lost.cumsum(axis=1))
    # A claim lapses if its lead does, so that no board claims the opposite of its own counts.
    return np.where(wins > wins.T, 1 / np.maximum(peaks, 1), 1.0)


def _peaks(wins: Counts, losses: Counts) -> Floats:
    """The greatest evidence along each row of running counts, which ends in a lead."""
    # The incomplete beta function is slow. With a lead it is between a half and 1, so it is
    # needed only where the other factors come within a half of their greatest.
    gammas = gammaln(np.arange((wins + losses).max(initial=0) + 2 * _PRIOR + 1))
    lanes = wins + losses
    logs = gammas[wins + _PRIOR] + gammas[losses + _PRIOR] - gammas[lanes + 2 * _PRIOR]
    logs = np.where(wins > losses, logs + lanes * math.log(2), -np.inf)
    near = logs >= logs.max(axis=1, keepdims=True) - math.log(2)
    values = np.zeros(wins.shape)
    values[near] = e_value(wins[near], losses[near])
    return np.asarray(values.max(axis=1))
