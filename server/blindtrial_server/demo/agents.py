"""The demo's own agent; the other two teams use reference agents."""

import numpy as np
from numpy.typing import NDArray

from blindtrial import Step, Task


class Rule:
    """Pushes the way the car is moving: nearly perfect, unless that sensor is wired backwards."""

    def __init__(self, task: Task, seeds: list[int]) -> None:
        pass

    def act(self, step: Step) -> NDArray[np.int_]:
        return np.where(step.observations[:, 1] < 0, 0, 2)
