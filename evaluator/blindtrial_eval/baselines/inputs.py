"""How an observation is put to an approximator or a network."""

import math
from typing import Any

from blindtrial_eval.baselines.compiled import lane_kernel


@lane_kernel
def share_of_range(x: float, low: float, high: float) -> float:
    """Where `x` lies, clipped to [0, 1]. A range of no width has only a middle."""
    share = (x - low) / (high - low) if high > low else 0.5
    return min(share, 1.0) if share > 0.0 else 0.0


def count_inputs(dimensions: int, bins: int) -> int:
    return dimensions * (bins or 1)


@lane_kernel
def sense(x: float, low: float, high: float, bins: int) -> tuple[int, float]:
    """Which of a dimension's inputs is set, and to what.

    It has `bins` inputs, of which the one for its part of the range is 1. With no bins it has one:
    its range mapped to [−1, 1], or itself if it is unbounded.
    """
    share = share_of_range(x, low, high)
    if bins:
        return min(int(share * bins), bins - 1), 1.0
    return 0, 2.0 * share - 1.0 if high - low < math.inf else x


@lane_kernel
def fill_inputs(observation: Any, low: Any, high: Any, bins: int, inputs: Any) -> None:
    each = max(bins, 1)
    for d in range(len(observation)):
        for k in range(each):
            inputs[d * each + k] = 0.0
        which, level = sense(observation[d], low[d], high[d], bins)
        inputs[d * each + which] = level
