"""The generalizations that every domain takes: perturbed actions and distorted observations.

An observation gets its sensor noise first, then is warped, inverted, scaled and shifted. All but
the noise can be undone, so they hide nothing from an agent that adapts.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.parameters import Parameter
from blindtrial_envs.spaces import Layout, Space
from blindtrial_envs.streams import integer, normal, uniform

# Keeps a distorted observation well inside float32.
_LARGEST = 1e12
# How far published bounds reach into the tails of sensor noise, in standard deviations.
_NOISE_REACH = 4.0
# The field of a packed theta that says whether it changes observations. No parameter has this name.
DISTORTS = "distorts?"


def action_parameters(layout: Layout) -> tuple[Parameter, ...]:
    if not layout.reals:
        doc = "Chance that a random action is played in place of the agent's."
        return (Parameter("action_noise", 0.0, doc, low=0, high=1),)
    doc = "Standard deviation of Gaussian noise on the action, in its own units."
    return (Parameter("action_noise", 0.0, doc, low=0, high=_LARGEST, dimensions=layout.width),)


def observation_parameters(layout: Layout) -> tuple[Parameter, ...]:
    if not layout.reals:
        return ()  # labels, pixels and text have no scale to distort
    size = layout.width
    return (
        Parameter(
            "sensor_noise",
            0.0,
            "Standard deviation of Gaussian noise on the observation, in the domain's own units.",
            low=0,
            high=_LARGEST,
            dimensions=size,
        ),
        Parameter(
            "observation_warp",
            0.0,
            "With the range mapped to u in [−1, 1], u becomes u + warp · sin(πu) / π.",
            low=-1,
            high=1,
            dimensions=size,
        ),
        Parameter("observation_invert", False, "Negates the observation.", dimensions=size),
        Parameter(
            "observation_scale",
            1.0,
            "Multiplies the observation.",
            low=0,
            high=_LARGEST,
            exclusive=True,
            dimensions=size,
        ),
        Parameter(
            "observation_shift",
            0.0,
            "Is added to the observation, last.",
            low=-_LARGEST,
            high=_LARGEST,
            dimensions=size,
        ),
    )


def warp_ranges(layout: Layout) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The middle and half-width of each dimension; an unbounded one is warped as if in [−1, 1]."""
    low, high = layout.low, layout.high
    bounded = (low > -_LARGEST) & (high < _LARGEST) & (low < high)
    low, high = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
    return (low + high) / 2, (high - low) / 2


@inlined
def perturb_discrete(lane: Record, theta: Record, rules: Record) -> int:
    chance = theta.action_noise
    if chance > 0.0 and uniform(lane.stream, 0.0, 1.0) < chance:
        lane.action[0] = integer(lane.stream, rules.action_count)
    return int(lane.action[0])


@inlined
def perturb_continuous(lane: Record, theta: Record, rules: Record) -> Record:
    action, noisy = lane.action, False
    for i in range(len(action)):
        noisy |= theta.action_noise[i] > 0.0
    for i in range(len(action)):
        low, high = rules.action_low[i], rules.action_high[i]
        # Clipped first too, or an action far out of bounds would escape the noise.
        action[i] = min(max(action[i], low), high)
        if noisy:
            action[i] = min(max(action[i] + theta.action_noise[i] * normal(lane.stream), low), high)
    return action


@inlined
def distort_each(lane: Record, theta: Record, rules: Record) -> None:
    sensed = lane.sensed
    for i in range(len(sensed)):
        x = sensed[i]
        if theta.sensor_noise[i] > 0.0:
            x += theta.sensor_noise[i] * normal(lane.stream)
        if theta.observation_warp[i] != 0.0:
            wave = rules.half_width[i] / math.pi
            x += theta.observation_warp[i] * wave * math.sin((x - rules.middle[i]) / wave)
        if theta.observation_invert[i]:
            x = -x
        sensed[i] = x * theta.observation_scale[i] + theta.observation_shift[i]


@inlined
def distort(lane: Record, theta: Record, rules: Record) -> None:
    if theta[DISTORTS]:
        distort_each(lane, theta, rules)
    else:
        for i in range(len(lane.sensed)):
            lane.sensed[i] += 0.0  # as a shift of 0 does, this turns −0.0 into 0.0


@inlined
def leave_alone(lane: Record, theta: Record, rules: Record) -> None:
    pass


def covering_space(layout: Layout, ranges: Mapping[str, Sequence[tuple[float, float]]]) -> Space:
    """Widen the domain's space to cover every distortion within `ranges`, given by dimension.

    Warping keeps the ends of a range where they are, so it plays no part.
    """
    if not layout.reals:
        return layout.space
    lows, highs = [], []
    for i, (low, high) in enumerate(zip(layout.low, layout.high, strict=True)):
        reach = _NOISE_REACH * ranges["sensor_noise"][i][1]
        corners = [
            (-x if inverted else x) * scale
            for x, inverted, scale in product(
                (float(low) - reach, float(high) + reach),
                ranges["observation_invert"][i],
                ranges["observation_scale"][i],
            )
        ]
        least_shift, most_shift = ranges["observation_shift"][i]
        lows.append(min(corners) + least_shift)
        highs.append(max(corners) + most_shift)
    return layout.with_bounds(lows, highs)
