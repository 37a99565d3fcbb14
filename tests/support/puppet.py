"""An environment that pays and reports what its agent says, so that any board can be staged."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

DOMAIN = "gym:tests.support.puppet:Puppet"
KEYS = "abcd"


class Puppet(gymnasium.Env):
    """Observes its `weather`, the episodes that it has finished, the step and a draw for the level.

    An action is the reward, and then the infos a to d. An episode is two steps, and is terminated
    if its last reward is positive. In the weather `storm`, a reward of exactly 7 raises.
    """

    observation_space = Box(0, 1000, (4,), np.float64)
    action_space = Box(-1e6, 1e6, (1 + len(KEYS),), np.float64)

    def __init__(self, weather: float = 0.0, storm: float = -1.0):
        self.weather, self.storm, self._episode = weather, storm, -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._episode, self._step, self._level = self._episode + 1, 0, self.np_random.random()
        return self._observe(), {}

    def step(self, action):
        reward, *infos = map(float, action)
        if self.weather == self.storm and reward == 7:
            raise ValueError("a storm")
        self._step += 1
        ends, info = self._step == 2, dict(zip(KEYS, infos, strict=True))
        return self._observe(), reward, ends and reward > 0, ends and reward <= 0, info

    def _observe(self):
        return np.array([self.weather, self._episode % 1000, self._step, self._level])


def says(script):
    """An agent from `script(weather, episode, step)`, which gives a reward or that and infos."""

    def agent(observation):
        said = np.atleast_1d(script(*observation[:3]))
        return np.pad(said.astype(float), (0, 1 + len(KEYS) - len(said)))

    return agent


def always(*said):
    return says(lambda *_: said)
