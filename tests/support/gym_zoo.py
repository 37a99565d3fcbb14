"""Gymnasium environments of one's own, well and badly behaved."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Observes its step, its last action and a random number. Pays `pay` for each step."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = spaces.Discrete(3, start=-1)
    alive = 0

    def __init__(self, pay=1.0, event="none", at: int = 3, level_file="", speed=1):
        self.pay, self.event, self.at = pay, event, at
        self.bonus = 0.0
        if pay > 100:
            raise ValueError(f"pay {pay} is too generous")
        Counter.alive += 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._observe(0), {"pay": self.pay}

    def step(self, action):
        assert action in self.action_space
        self._steps += 1
        event = self.event if self._steps == self.at else None
        if event == "raise":
            raise RuntimeError(f"the secret is {self.pay}")
        if event == "exit":
            raise SystemExit(1)
        observation = [7.0] if event == "shape" else self._observe(action)
        reward = np.nan if event == "nan" else np.float32(self.pay + self.bonus)
        return observation, reward, event == "terminate", event == "truncate", {"pay": self.pay}

    def close(self):
        Counter.alive -= 1

    def _observe(self, action):
        return np.array([self._steps, action, self.np_random.random()])


class Unseeded(Counter):
    def _observe(self, action):
        return np.array([self._steps, action, random.random()])


class GloballySeeded(Unseeded):
    def reset(self, *, seed=None, options=None):
        random.seed(seed)
        return super().reset(seed=seed)


class Nested(Counter):
    """Its observation flattens to three numbers, and its actions to six."""

    observation_space = spaces.Dict(a=spaces.Box(0, 9, (), int), b=spaces.Discrete(2))
    action_space = spaces.MultiDiscrete([3, 2], start=[5, 0])

    def _observe(self, action):
        first, second = (0, 0) if np.isscalar(action) else action
        return {"a": np.array(first), "b": second}


class Wordy(Counter):
    observation_space = spaces.Sequence(spaces.Discrete(2))


class Choosy(Counter):
    action_space = spaces.Dict(a=spaces.Discrete(2))


class Needy(Counter):
    def __init__(self, size):
        super().__init__()


class Exact(Counter):
    """The nearest float32 to its bound lies outside it."""

    action_space = spaces.Box(-0.1, 0.1, (1,), np.float64)

    def _observe(self, action):
        return super()._observe(np.sum(action))


gymnasium.register("ZooCounter-v0", entry_point=Counter)
gymnasium.register("ZooEndless-v0", entry_point=Counter, max_episode_steps=2**63 - 1)
gymnasium.register("ZooVector-v0", vector_entry_point=gymnasium.vector.SyncVectorEnv)
