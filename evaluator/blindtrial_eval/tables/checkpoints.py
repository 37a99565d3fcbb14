"""Brings the curves of one task to a common end, and to common checkpoints.

Here a run is `Curves` whose `y` has one axis, with its steps in order.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import exact_mean

CHECKPOINTS = 20
ALIGNED = (
    f"Runs were brought to common checkpoints: the steps that all reached are cut into "
    f"{CHECKPOINTS} equal parts, and a run scores its mean in each, or else its latest score."
)


def falls_short(step: float, goal: float) -> bool:
    """Runs end with an episode or a rollout, so a tenth is allowed for."""
    return step < goal - abs(goal) / 10


def mean_between(run: Curves, low: float, high: float) -> float:
    """The mean after `low` and up to `high`, or else the latest score.

    >>> mean_between(Curves(np.array([5, 10, 20]), np.array([9, 1, 7])), 12, 15)
    1.0
    """
    start, end = np.searchsorted(run.x, [low, high], "right").clip([0, 1])
    return exact_mean(run.y[min(start, end - 1) : end].tolist())


def aligned(runs: Sequence[Curves], end: float, most: float, notes: list[str]) -> Curves:
    """Runs that have the same steps, `most` or fewer, keep them as their checkpoints."""
    steps = np.unique(runs[0].x)
    if len(steps) <= most and all(np.array_equal(run.x, steps) for run in runs):
        kept = steps <= max(end, steps[0])
        return Curves(steps[kept], np.array([run.y[kept] for run in runs]))
    notes.append(ALIGNED)
    starts = [run.x[0] for run in runs]
    edges = np.linspace(min(0, *starts), end, CHECKPOINTS + 1)
    parts = {high: low for low, high in pairwise(edges) if high >= min(end, max(starts))}
    means = [[mean_between(run, low, high) for high, low in parts.items()] for run in runs]
    return Curves(np.array([*parts]), np.array(means))
