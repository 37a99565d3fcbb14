"""The weak baseline controller of the 2008 and 2009 Reinforcement Learning Competitions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.task import Task


class HelicopterController:
    """Fixed linear gains that keep the craft flying, but not in place. It never learns."""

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
