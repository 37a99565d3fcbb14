"""Policies that never learn: the helicopter's, and keepaway's for teams of any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.task import Task

_SAFE_DISTANCE = 5.0
# A teammate's openness is its angle from the takers, and this many degrees for each metre.
_DEGREES_PER_METRE, _OPEN_ENOUGH = 4.0, 90.0


class HelicopterController:
    """Fixed linear gains that keep the craft flying, but not in place.

    It is the weak baseline of the 2008 and 2009 Reinforcement Learning Competitions.
    """

    def __init__(self, task: Task, seeds: Sequence[int]) -> None:
        if (task.observation_space.shape, task.action_space.shape) != ((12,), (4,)):
            raise InputError(f"This controller flies the helicopter, not {task.domain}.")

    def act(self, step: Step) -> NDArray[Any]:
        u, v, w, x, y, z, _, _, _, roll, pitch, yaw = step.observations.astype(float).T
        aileron = -0.0196 * y - 0.0367 * v - 0.7475 * roll + 0.02
        elevator = -0.0185 * x - 0.0322 * u + 0.7904 * pitch
        rudder = -0.1969 * yaw
        collective = 0.0513 * z + 0.1348 * w + 0.23
        actions = np.stack([aileron, elevator, rudder, collective], axis=1)
        return actions.clip(-1.0, 1.0).astype(np.float32)


def count_keepers(task: Task) -> int:
    if task.deciders < 2 or task.observation_space.shape != (6 * task.deciders - 5,):
        raise InputError(f"This agent plays keepaway, not {task.domain}.")
    return task.deciders


class KeepawayHold:
    """Never passes."""

    def __init__(self, task: Task, seeds: Sequence[int]) -> None:
        count_keepers(task)

    def act(self, step: Step) -> NDArray[Any]:
        return np.zeros(len(step.flags), np.int32)


class KeepawayHandCoded:
    """Holds until a taker is within 5 m, then passes to the most open teammate, if one is open."""

    def __init__(self, task: Task, seeds: Sequence[int]) -> None:
        self._keepers = count_keepers(task)

    def act(self, step: Step) -> NDArray[Any]:
        variables, teammates = step.observations.astype(float), self._keepers - 1
        distances, angles = variables[:, -2 * teammates : -teammates], variables[:, -teammates:]
        openness = _DEGREES_PER_METRE * distances + angles
        pressed = variables[:, self._keepers] <= _SAFE_DISTANCE
        return np.where(pressed & (openness.max(1) > _OPEN_ENOUGH), 1 + openness.argmax(1), 0)
