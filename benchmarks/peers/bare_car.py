"""The least that stepping mountain cars can cost here: the agent, the dynamics and nothing else.

There is one array for each field, with no streams, budgets, scores, checks or twins.
"""

import math
import time

import numpy as np
from numba import njit

from blindtrial_envs.domains.mountain_car import GOAL, LEFT, RIGHT, TOP_SPEED


@njit
def _step(positions, velocities, actions, observations):
    for i in range(len(positions)):
        push = (actions[i] - 1) * 0.001 - 0.0025 * math.cos(3.0 * positions[i])
        velocity = min(max(velocities[i] + push, -TOP_SPEED), TOP_SPEED)
        position = max(positions[i] + velocity, LEFT)
        velocity = max(velocity, 0.0 if position == LEFT else velocity)
        if position >= GOAL:
            position = np.random.uniform(LEFT, RIGHT)
            velocity = np.random.uniform(-TOP_SPEED, TOP_SPEED)
        observations[i, 0] = positions[i] = position
        observations[i, 1] = velocities[i] = velocity


def bare_steps_a_second(lanes, seconds):
    positions, velocities = np.full(lanes, RIGHT), np.zeros(lanes)  # so all start anew
    observations = np.zeros((lanes, 2), np.float32)
    _step(positions, velocities, np.ones(lanes, int), observations)
    steps, began = 0, time.perf_counter()
    while (took := time.perf_counter() - began) < seconds:
        _step(positions, velocities, np.where(observations[:, -1] >= 0, 2, 0), observations)
        steps += lanes
    return steps / took
