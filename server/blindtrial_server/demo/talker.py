"""An agent in one file, as a team would upload it. What it prints shows on its run's page."""

from typing import Any


class Talker:
    def __init__(self, task: Any, seed: int) -> None:
        self.steps = 0

    def start(self, observation: Any) -> int:
        self.steps = 0
        return self.step(0.0, observation)

    def step(self, reward: float, observation: Any) -> int:
        self.steps += 1
        return 0 if observation[1] < 0 else 2

    def end(self, reward: float, observation: Any, terminated: bool) -> None:
        print("reached the flag" if terminated else "gave up", f"after {self.steps} steps")
