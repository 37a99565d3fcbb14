"""Sarsa(λ) with ε-greedy exploration, over any approximator of action values.

Source: Whiteson, Taylor and Stone (2009), "Critical factors in the empirical performance of
temporal difference and evolutionary methods for reinforcement learning", section 2.1.

An approximator is its own part of the memory, and three kernels:

    encode(part, observation)                        look at an observation
    value(part, weights, action) -> float            what the action is worth there
    gradient(part, weights, action, indexes, slopes) -> float

`gradient` lists the weights that the value depends on, and how; it returns each one's share of α.
"""

from typing import Any, NamedTuple

import numpy as np

from blindtrial_envs.step import FIRST, FROZEN, TERMINATED, TRUNCATED
from blindtrial_envs.streams import STREAM, integer, uniform
from blindtrial_eval.baselines.compiled import Rows, lane_kernel, records

# A trace that has faded below this is dropped, which keeps a step's cost bounded.
_FAINTEST_TRACE = 1e-3


class Learner(NamedTuple):
    state: Rows
    stream: Rows
    weights: Rows
    values: Rows  # of each action, at the latest observation
    indexes: Rows  # with `slopes`, the gradient of the value of the action last taken
    slopes: Rows
    traces: Rows  # one for each weight; empty if λ is 0
    traced: Rows  # the first `state.traced` list the weights whose trace is not 0


def learner_bytes(weights: int, slopes: int, traces: bool) -> int:
    return weights * (20 if traces else 8) + 16 * slopes


def make_learner(
    lanes: int, weights: int, slopes: int, actions: int, *, replacing: bool, **rates: float
) -> Learner:
    """`rates` are alpha, decay, gamma and fading, which is γλ."""
    traces = weights if rates["fading"] else 0
    return Learner(
        records(lanes, **rates, replacing=replacing, epsilon=0.0, expected=0.0, step=0.0, traced=0),
        np.zeros(lanes, STREAM),
        np.zeros((lanes, weights)),
        np.zeros((lanes, actions)),
        np.zeros((lanes, slopes), np.int64),
        np.zeros((lanes, slopes)),
        np.zeros((lanes, traces)),
        np.zeros((lanes, traces), np.int32),
    )


@lane_kernel
def _first_best(values: Any) -> int:
    """A valid action even if the values are NaN."""
    best = 0
    for action in range(1, len(values)):
        if values[action] > values[best]:
            best = action
    return best


@lane_kernel
def _explore(learner: Learner) -> int:
    values = learner.values
    if uniform(learner.stream, 0.0, 1.0) < learner.state.epsilon:
        return integer(learner.stream, len(values))
    best, ties = _first_best(values), 1
    for action in range(best + 1, len(values)):
        if values[action] == values[best]:
            ties += 1
            if integer(learner.stream, ties) == 0:
                best = action
    return best


@lane_kernel
def _learn(learner: Learner, target: float) -> None:
    """Move the value of the action last taken, and of those before it, toward `target`."""
    state, weights, traces, traced = learner.state, learner.weights, learner.traces, learner.traced
    change = state.step * (target - state.expected)
    if state.fading == 0.0:
        for k in range(len(learner.indexes)):
            weights[learner.indexes[k]] += change * learner.slopes[k]
        return
    for k in range(len(learner.indexes)):
        i, slope = learner.indexes[k], learner.slopes[k]
        if traces[i] == 0.0 and slope != 0.0:
            traced[state.traced] = i
            state.traced += 1
        traces[i] = max(traces[i], slope) if state.replacing else traces[i] + slope
    kept = 0
    for k in range(state.traced):
        i = traced[k]
        weights[i] += change * traces[i]
        traces[i] *= state.fading
        if abs(traces[i]) >= _FAINTEST_TRACE:
            traced[kept] = i
            kept += 1
        else:
            traces[i] = 0.0
    state.traced = kept


@lane_kernel
def _end_episode(learner: Learner) -> None:
    state = learner.state
    state.epsilon *= state.decay
    for k in range(state.traced):
        learner.traces[learner.traced[k]] = 0.0
    state.traced = 0


@lane_kernel
def sarsa(
    learner: Learner,
    part: Any,
    observation: Any,
    reward: float,
    flags: int,
    encode: Any,
    value: Any,
    gradient: Any,
) -> int:
    """Learn from the step just taken, and choose the next action."""
    state, weights, values = learner.state, learner.weights, learner.values
    encode(part, observation)
    for action in range(len(values)):
        values[action] = value(part, weights, action)
    if flags & FROZEN:
        return _first_best(values)

    action = _explore(learner)
    if not flags & FIRST:
        # An episode that was only cut short had a future, so its last value still counts.
        future = 0.0 if flags & TERMINATED else state.gamma * values[action]
        _learn(learner, reward + future)
    if flags & (TERMINATED | TRUNCATED):
        _end_episode(learner)
    else:
        state.expected = value(part, weights, action)
        state.step = state.alpha * gradient(part, weights, action, learner.indexes, learner.slopes)
    return action
