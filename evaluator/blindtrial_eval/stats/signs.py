"""The exact sign test, for every pair at once, and Holm's correction.

Sources: Dixon and Mood (1946), "The statistical sign test"; Holm (1979), "A simple sequentially
rejective multiple test procedure". Ties favour neither side, so they are left out.

>>> round(float(2 * chance_of_at_least(9, 1)), 9)
0.021484375
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from blindtrial_eval.stats.result import ALPHA
from blindtrial_eval.stats.scores import Counts, Floats


def chance_of_at_least(wins: ArrayLike, losses: ArrayLike, win_chance: float = 0.5) -> Floats:
    """The chance of so many wins or more; between equals, the one-sided p-value."""
    wins, losses = np.asarray(wins), np.asarray(losses)
    return np.where(wins > 0, betainc(np.maximum(wins, 1), losses + 1, win_chance), 1.0)


def holm(p: Floats) -> Floats:
    """Adjust p-values so that the chance of any false claim among them is at most their level.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def win_intervals(wins: Counts, losses: Counts) -> Floats:
    """(pairs, 2): Clopper-Pearson bounds on the chance of winning an untied lane."""
    return np.column_stack([_lower_bounds(wins, losses), 1 - _lower_bounds(losses, wins)])


def _lower_bounds(wins: Counts, losses: Counts) -> Floats:
    # Inverting the beta function is slow, and many pairs have the same counts.
    base = int(losses.max(initial=0)) + 1
    distinct, which = np.unique(wins * base + losses, return_inverse=True)
    won, lost = np.divmod(distinct, base)
    return np.where(won > 0, betaincinv(np.maximum(won, 1), lost + 1, ALPHA / 2), 0.0)[which]
