"""Brings the runs of one task to common checkpoints, and scores each by a window at the end.

Here a run is `Curves` whose `y` has one axis, with its steps in order.

>>> short, long = np.array([[5, 10], [9, 1]]), np.array([[8, 20], [2, 7]])
>>> runs = [Curves(*short), Curves(*long)]
>>> final_scores(runs, 0.1)
[1.0, 2.0]
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from blindtrial_eval.files.phrases import listing
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import exact_mean

CHECKPOINTS = 20
ALIGNED = (
    f"Runs were brought to common checkpoints: the steps that all reached are cut into "
    f"{CHECKPOINTS} equal parts, and a run scores its mean in each, or else its latest score."
)


def common_end(runs: Sequence[Curves]) -> float | None:
    """The last step that all runs reached, unless some run had no score by then."""
    end = min(run.x[-1] for run in runs)
    return float(end) if all(run.x[0] <= end for run in runs) else None


def final_scores(runs: Sequence[Curves], share: float) -> list[float]:
    common = common_end(runs)
    ends = [run.x[-1] if common is None else common for run in runs]
    return [_mean(run, end - share * end, end) for run, end in zip(runs, ends, strict=True)]


def final_window(ends: Sequence[float | None], share: float, step: str) -> str:
    """That rule in words, given the `common_end` of each task."""
    last = f"averaged over the last {share * 100:g}% of"
    if None in ends:
        return f"{last} each run, as their {step} ranges do not all overlap"
    return f"{last} the way to {step} {listing([f'{end:,.10g}' for end in dict.fromkeys(ends)])}"


def same_steps(runs: Sequence[Curves]) -> bool:
    steps = np.unique(runs[0].x)
    return all(np.array_equal(run.x, steps) for run in runs)


def aligned(runs: Sequence[Curves]) -> Curves | None:
    if (end := common_end(runs)) is None:
        return None
    starts = [run.x[0] for run in runs]
    edges = np.linspace(min(0, *starts), end, CHECKPOINTS + 1)
    parts = {high: low for low, high in pairwise(edges) if high >= max(starts)}
    means = [[_mean(run, low, high) for high, low in parts.items()] for run in runs]
    return Curves(np.array([*parts]), np.array(means))


def _mean(run: Curves, low: float, high: float) -> float:
    start, end = np.searchsorted(run.x, [low, high], "right")
    return exact_mean(run.y[min(start, end - 1) : end].tolist())
