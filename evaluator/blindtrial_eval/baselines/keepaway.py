"""Keepaway's fixed policies, for teams of any size. Neither learns."""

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
