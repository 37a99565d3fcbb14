"""What the engine does before and after bare environments take a step.

Random streams are pure, so these loops can draw a step's seeds and noise ahead of the engine's own.
They take arrays of any width, and the engine's loop sees only rewards and endings. So all `gym:`
tasks share three compiled loops, and no observation passes through a lane's record.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from blindtrial_envs.compiling import Record, compile_loop, inlined
from blindtrial_envs.distortions import distort_each, perturb_continuous, perturb_discrete
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine import records
from blindtrial_envs.engine.scoring import theta_place
from blindtrial_envs.engine.stepping import (
    ACTION_NOISE,
    DYNAMICS,
    LEVELS,
    SENSOR_NOISE,
    level_of,
    seek_for,
)
from blindtrial_envs.gym.environments import CLOSE, RESET, STEP, WAIT
from blindtrial_envs.streams import integer, seek, uniform

# Many environments hand the seed to a generator that takes 32 bits at most.
_SEEDS = 2**31


@inlined
def _reset(state: Record, theta: Record, stream: Record) -> None:
    pass


@inlined
def _step(state: Record, theta: Record, action: Any, stream: Record) -> tuple[float, Any]:
    return state.reward, state.ending


@inlined
def _observe(state: Record, theta: Record, observation: Record) -> None:
    observation[0] = 0.0 if state.sound else math.nan  # at which the engine fails the lane


# Its kernels compute nothing. They hand on what `take_outcomes` has left in the state.
STAND_IN = Domain(
    name="gym",
    version=1,
    doc="Stands for any bare environment in the engine's loop.",
    parameters=(),
    state=np.dtype([("reward", "f8"), ("ending", "i8"), ("sound", "?")], align=True),
    observation_space=Discrete(1),
    action_space=Discrete(1),
    max_episode_steps=1,
    reset=_reset,
    step=_step,
    observe=_observe,
)


# The kernels of `distortions` read these as they read a compiled domain's records.


class _Acting(NamedTuple):
    action: Any
    stream: Any


class _Sensing(NamedTuple):
    sensed: Any
    stream: Any


class _ActionNoise(NamedTuple):
    action_noise: Any


class _ActionRules(NamedTuple):
    action_count: int
    action_low: Any
    action_high: Any


class Distortions(NamedTuple):
    sensor_noise: Any
    observation_warp: Any
    observation_invert: Any
    observation_scale: Any
    observation_shift: Any


class SensingRules(NamedTuple):
    """`largest` bounds each number. With `drops_sign`, −0.0 is shown as 0.0."""

    middle: Any
    half_width: Any
    largest: Any
    drops_sign: bool


@inlined
def _draw_seeds(lane: Record, rules: Record, seeds: Any) -> None:
    """One for the reset, and two for the noise.

    A trial's levels are a run of seeds from a secret one on, and new seeds lie outside that run.
    """
    seek_for(lane, DYNAMICS)
    seeds[0] = integer(lane.stream, _SEEDS - rules.levels)
    seeds[1], seeds[2] = integer(lane.stream, 2**53), integer(lane.stream, 2**53)
    if rules.levels:
        level = level_of(lane, rules)
        past_first = level if level >= 0 else rules.levels + seeds[0]
        seek(lane.stream, lane.trial, 0, 0, LEVELS)
        seeds[0] = (integer(lane.stream, _SEEDS) + past_first) % _SEEDS


def _give_orders(
    lanes: Any,
    packed_rules: Any,
    noise: Any,
    labels: int,
    bounds: Any,
    actions: Any,
    kinds: Any,
    seeds: Any,
) -> int:
    """Turn the last step's `kinds` into this one's. Return how many lanes may begin a theta.

    `actions` are labels or reals, and get their noise in place. For any other kind they are zeros,
    and a lane that is to play a random action gets the shares that `Layout.spread` takes.
    """
    beginning, offset = 0, packed_rules[0].probe_offset
    for i in range(len(lanes)):
        lane = lanes[i]
        if lane.phase == records.REST:
            kinds[i] = CLOSE if kinds[i] == STEP or kinds[i] == RESET else WAIT
        elif lane.phase == records.RESET:
            kinds[i], lane.step = RESET, 0
            beginning += lane.episode == 0 or offset > 0
            _draw_seeds(lane, packed_rules[0], seeds[i])
        else:
            kinds[i] = STEP
            lane.step += 1
            seek_for(lane, ACTION_NOISE)
            acting = _Acting(actions[i], lane.stream)
            own = noise[i, theta_place(lane.trial, lane.probe, offset)]
            rules = _ActionRules(labels, bounds[i, 0], bounds[i, 1])
            if labels:
                perturb_discrete(acting, _ActionNoise(own[0]), rules)
            elif bounds.shape[2]:
                perturb_continuous(acting, _ActionNoise(own), rules)
            elif own[0] > 0.0 and uniform(lane.stream, 0.0, 1.0) < own[0]:
                for j in range(actions.shape[1]):
                    actions[i, j] = max(uniform(lane.stream, 0.0, 1.0), 2.0**-53)
            lane.step -= 1
    return beginning


def _take_outcomes(
    lanes: Any,
    probe_offset: int,
    distorts: Any,
    thetas: Distortions,
    rules: SensingRules,
    reals: Any,
    rewards: Any,
    endings: Any,
) -> None:
    """Distort `reals` in place, and leave the rest where the stand-in's kernels find it."""
    for i in range(len(lanes)):
        lane, sensed = lanes[i], reals[i]
        if lane.phase == records.REST:
            continue
        at = i, theta_place(lane.trial, lane.probe, probe_offset)
        if distorts[at]:
            stepping = lane.phase == records.PLAY
            lane.step += stepping
            seek_for(lane, SENSOR_NOISE)
            lane.step -= stepping
            theta = Distortions(
                thetas[0][at], thetas[1][at], thetas[2][at], thetas[3][at], thetas[4][at]
            )
            distort_each(_Sensing(sensed, lane.stream), theta, rules)
        sound = True
        for j in range(len(sensed)):
            if rules.drops_sign and not distorts[at]:
                sensed[j] += 0.0
            sound &= math.fabs(sensed[j]) <= rules.largest[j]
        lane.state.reward, lane.state.ending, lane.state.sound = rewards[i], endings[i], sound


give_orders = compile_loop(_give_orders, layout=records.record_types(STAND_IN))
take_outcomes = compile_loop(_take_outcomes, layout=records.record_types(STAND_IN))
