"""Uniformly random actions: the floor that any agent should beat."""

from typing import Any

from blindtrial_eval.play.task import Task


class Random:
    def __init__(self, task: Task, seed: int) -> None:
        self._space = task.action_space

    def start(self, observation: Any) -> Any:
        return self._space.sample()

    def step(self, reward: float, observation: Any) -> Any:
        return self._space.sample()
