"""The demo's own agents; the other teams use reference agents."""

import numpy as np
from numpy.typing import NDArray

from blindtrial import Step, Task


class Rule:
    """Pushes the way the car is moving: nearly perfect, unless that sensor is wired backwards."""

    def __init__(self, task: Task, seeds: list[int]) -> None:
        pass

    def act(self, step: Step) -> NDArray[np.int_]:
        return np.where(step.observations[:, 1] < 0, 0, 2)


class Doubter:
    """Follows the rule, but turns its speedometer round after each episode that runs out."""

    def __init__(self, task: Task, seeds: list[int]) -> None:
        self.wiring = np.ones(len(seeds))

    def act(self, step: Step) -> NDArray[np.int_]:
        self.wiring[step.truncated] *= -1
        return np.where(self.wiring * step.observations[:, 1] < 0, 0, 2)


class Metronome:
    """Rocks the car to a fixed beat, and never looks at a sensor."""

    def __init__(self, task: Task, seeds: list[int], beat: int = 40) -> None:
        self.beat = beat
        self.steps = np.zeros(len(seeds), int)

    def act(self, step: Step) -> NDArray[np.int_]:
        self.steps = np.where(step.first, 0, self.steps + 1)
        return np.where(self.steps // self.beat % 2, 2, 0)
