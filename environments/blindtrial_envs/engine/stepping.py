"""One step of one lane, and the compiled loop that takes it for all of them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from blindtrial_envs import distortions
from blindtrial_envs.compiling import Record, compile_loop, inlined
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.records import NON_FINITE, PLAY, RESET, REST, record_types
from blindtrial_envs.engine.scoring import SEEN_PROBE, close_episode, theta_place
from blindtrial_envs.step import DONE, FIRST, FROZEN, NEW_TRIAL, TERMINATED, TRUNCATED
from blindtrial_envs.streams import change_purpose, seek

# The purposes of random draws. Each has its own stream, so one never shifts another.
DYNAMICS, ACTION_NOISE, SENSOR_NOISE, LEVELS = range(4)

# In place of `terminated`: the environment has a time limit of its own, and has reached it.
CUT_SHORT = 2

LARGEST_OBSERVATION = 3.4e38  # float32
# Leaves room to add up any number of returns without overflow.
_LARGEST_RETURN = 1e100


@inlined
def seek_for(lane: Record, purpose: int) -> None:
    episode = lane.probe << 32 | lane.probe_episode if lane.probe else lane.episode
    seek(lane.stream, lane.trial, episode, lane.step, purpose)


@inlined
def level_of(lane: Record, rules: Record) -> int:
    """Which training level the episode begins with, or -1 if its start is new."""
    if not rules.levels or (lane.probe and lane.probe != SEEN_PROBE):
        return -1
    if not lane.probe:
        return int(lane.episode % rules.levels)
    # Spread evenly over those that training reached.
    return int(lane.probe_episode * min(lane.episode, rules.levels) // rules.probe_episodes)


@inlined
def count_steps(lane: Record, rules: Record) -> None:
    lane.cost = lane.step


@inlined
def read_clock(lane: Record, rules: Record) -> None:
    """In a timed domain: what the episode has cost so far, who is to act, and after how long."""
    before = lane.ticks if lane.step else 0
    lane.ticks = lane.state.clock
    lane.timing.decider = lane.state.decider
    lane.timing.elapsed = (lane.ticks - before) / rules.ticks_per_second
    lane.cost = lane.ticks if rules.counts_time else lane.step


@inlined
def _publish(lane: Record) -> bool:
    """Show the sensed observation, unless it or the return has left the finite numbers."""
    valid: bool = math.fabs(lane.episode_return) < _LARGEST_RETURN
    for i in range(len(lane.sensed)):
        valid &= math.fabs(lane.sensed[i]) < LARGEST_OBSERVATION
    if valid:
        for i in range(len(lane.sensed)):
            lane.observation[i] = lane.sensed[i]
    return valid


@inlined
def advance(
    lane: Record,
    theta: Record,
    rules: Record,
    reset: Any,
    step: Any,
    observe: Any,
    perturb: Any,
    distort: Any,
    keep_time: Any,
) -> bool:
    """Play `lane.action`, leaving its outcome in the lane. Return whether an episode ended."""
    lane.reward = 0.0
    if lane.phase == REST:
        lane.flags = DONE
        return False

    flags = FROZEN if lane.probe else 0
    if lane.phase == RESET:
        flags |= FIRST | NEW_TRIAL if lane.episode == 0 else FIRST
        lane.phase, lane.step, lane.episode_return = PLAY, 0, 0.0
        seek_for(lane, DYNAMICS)
        level = level_of(lane, rules)
        if level >= 0:
            seek(lane.stream, lane.trial, level, 0, LEVELS)
        reset(lane.state, theta, lane.stream)
        if level >= 0:  # the noise is the episode's own
            seek_for(lane, DYNAMICS)
        keep_time(lane, rules)
    else:
        lane.step += 1
        seek_for(lane, ACTION_NOISE)
        action = perturb(lane, theta, rules)
        change_purpose(lane.stream, DYNAMICS)
        reward, terminated = step(lane.state, theta, action, lane.stream)
        keep_time(lane, rules)
        lane.episode_return += reward
        out_of_budget = False
        if not lane.probe:
            lane.reward = reward
            out_of_budget = rules.cuts_episodes and lane.spent + lane.cost >= rules.budget
        if terminated and terminated != CUT_SHORT:
            flags |= TERMINATED
        elif terminated or out_of_budget or lane.step >= rules.max_episode_steps:
            flags |= TRUNCATED

    observe(lane.state, theta, lane.sensed)
    change_purpose(lane.stream, SENSOR_NOISE)
    distort(lane, theta, rules)
    if not _publish(lane):
        lane.phase, lane.failure, lane.reward = REST, NON_FINITE, 0.0
        lane.flags = DONE if flags & FIRST else DONE | TRUNCATED | flags & FROZEN
        return False
    lane.flags = flags
    return bool(flags & (TERMINATED | TRUNCATED))


def kernels_of(domain: Domain) -> tuple[Callable[..., Any], ...]:
    """The last six arguments of `advance`, ready to be compiled into a loop."""
    domain.load()
    actions, observations = domain.action_layout, domain.observation_layout
    return (
        domain.reset,
        domain.step,
        domain.observe,
        distortions.perturb_discrete if actions.labels else distortions.perturb_continuous,
        distortions.leave_alone if observations.labels else distortions.distort,
        read_clock if domain.clock else count_steps,
    )


@cache
def step_loop(domain: Domain) -> Callable[..., int]:
    """The domain's compiled loop. It returns how many of those lanes have not finished."""
    reset, step, observe, perturb, distort, keep_time = kernels_of(domain)

    def step_lanes(
        first: int,
        last: int,
        lanes: Any,
        thetas: Any,
        packed_rules: Any,
        scores: Any,
        curves: Any,
        probes: Any,
        actions: Any,
        observations: Any,
        rewards: Any,
        flags: Any,
    ) -> int:
        rules, playing = packed_rules[0], 0
        for i in range(np.uint64(first), np.uint64(last)):  # so that no index can be negative
            lane = lanes[i]
            for j in range(len(lane.action)):
                lane.action[j] = actions[i, j]
            theta = thetas[i, theta_place(lane.trial, lane.probe, rules.probe_offset)]
            if advance(lane, theta, rules, reset, step, observe, perturb, distort, keep_time):
                close_episode(lane, rules, scores[i], curves[i], probes[i])
            for j in range(len(lane.observation)):
                observations[i, j] = lane.observation[j]
            rewards[i], flags[i] = lane.reward, lane.flags
            playing += lane.phase != REST
        return playing

    return compile_loop(step_lanes, layout=record_types(domain))
