"""Radial basis functions along each dimension by itself: a value is the sum over dimensions.

Centres are evenly spaced, 32 to a tile. The 64 nearest a point are active, which is to say 32
tilings of two tiles each. Dividing the step by the sum of the squared features makes α the share
of an error that one update removes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.baselines.compiled import Rows, for_each_lane, lane_kernel, records
from blindtrial_eval.baselines.inputs import share_of_range
from blindtrial_eval.baselines.parameters import Floats

TILINGS = 32
ACTIVE = 2 * TILINGS


class Radial(NamedTuple):
    shape: Rows
    low: Rows
    high: Rows
    spans: Rows  # of each dimension, in spaces between centres
    starts: Rows  # where each dimension's centres begin among one action's weights
    firsts: Rows  # and where its active ones do, at the latest observation
    features: Rows  # (dimensions, ACTIVE)


def count_centres(low: Floats, high: Floats, widths: Floats) -> Floats:
    """For each dimension."""
    spaces: Floats = np.floor((high - low) / widths * TILINGS)
    return spaces + ACTIVE + 1


def make_radial(lanes: int, low: Floats, high: Floats, widths: Floats, sigma: float) -> Radial:
    """`widths` are those of each dimension's tiles, and `sigma` is in tiles."""
    centres = count_centres(low, high, widths).astype(np.int64)
    return Radial(
        records(lanes, centres=int(centres.sum()), sharpness=0.5 / (sigma * TILINGS) ** 2),
        for_each_lane(lanes, low),
        for_each_lane(lanes, high),
        for_each_lane(lanes, (high - low) / widths * TILINGS),
        for_each_lane(lanes, centres.cumsum() - centres),
        np.zeros((lanes, len(low)), np.int64),
        np.zeros((lanes, len(low), ACTIVE)),
    )


@lane_kernel
def encode(basis: Radial, observation: Any) -> None:
    sharpness = basis.shape.sharpness
    shrink = math.exp(-2.0 * sharpness)
    for d in range(len(observation)):
        point = share_of_range(observation[d], basis.low[d], basis.high[d]) * basis.spans[d]
        basis.firsts[d] = basis.starts[d] + int(point)
        # From one centre to the next a Gaussian changes by a ratio, which itself changes by a
        # constant ratio. That saves an exponential for each feature.
        distance = point - int(point) + TILINGS - 1
        feature = math.exp(-sharpness * distance * distance)
        ratio = math.exp(sharpness * (2.0 * distance - 1.0))
        for k in range(ACTIVE):
            basis.features[d, k] = feature
            feature *= ratio
            ratio *= shrink


@lane_kernel
def value(basis: Radial, weights: Any, action: int) -> float:
    total = 0.0
    for d in range(len(basis.firsts)):
        first, part = action * basis.shape.centres + basis.firsts[d], 0.0
        active = weights[first : first + ACTIVE]
        for k in range(ACTIVE):
            part += active[k] * basis.features[d, k]
        total += part
    return total


@lane_kernel
def gradient(basis: Radial, weights: Any, action: int, indexes: Any, slopes: Any) -> float:
    squares = 0.0
    for d in range(len(basis.firsts)):
        first = action * basis.shape.centres + basis.firsts[d]
        for k in range(ACTIVE):
            feature = basis.features[d, k]
            indexes[d * ACTIVE + k], slopes[d * ACTIVE + k] = first + k, feature
            squares += feature * feature
    return 1.0 / squares
