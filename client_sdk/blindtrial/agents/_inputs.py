"""How an observation is put to an approximator or a network."""

import math
from typing import Any

from blindtrial.agents._compiled import lane_kernel


@lane_kernel
def share_of_range(x: float, low: float, high: float) -> float:
    """Where `x` lies, clipped to [0, 1]. A range of no width has only a middle."""
    share = (x - low) / (high - low) if high > low else 0.5
    return min(share, 1.0) if share > 0.0 else 0.0


def count_inputs(dimensions: int, bins: int) -> int:
    return dimensions * (bins or 1)


@lane_kernel
def fill_inputs(observation: Any, low: Any, high: Any, bins: int, inputs: Any) -> None:
    """Give each dimension `bins` inputs, of which the one for its part of the range is 1.

    With no bins it gets one input: its range mapped to [−1, 1], or itself if it is unbounded.
    """
    for d in range(len(observation)):
        share = share_of_range(observation[d], low[d], high[d])
        if bins:
            for k in range(bins):
                inputs[d * bins + k] = 0.0
            inputs[d * bins + min(int(share * bins), bins - 1)] = 1.0
        else:
            inputs[d] = 2.0 * share - 1.0 if high[d] - low[d] < math.inf else observation[d]
