"""A Dict task with an action mask: one of three doors is locked, and to try it costs 1,000."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Doors(gymnasium.Env):
    action_space = Discrete(3)
    built = 0

    def __init__(self, width=1.0, render_mode=None):
        Doors.built += 1
        self.width, self.render_mode = width, render_mode
        self.observation_space = Dict(hint=Discrete(3), width=Box(0, width, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._left = 2 + self.np_random.integers(4)
        return self._show()

    def step(self, action):
        reward = -1000.0 if action == self._locked else float(action)
        self._left -= 1
        observation, info = self._show()
        return observation, reward, not self._left, False, info

    def render(self):
        return np.full((4, 6, 3), self._left, np.uint8)

    def _show(self):
        hint, self._locked = self.np_random.integers(3, size=2)
        observation = {"hint": hint, "width": np.float32([self.width])}
        return observation, {"action_mask": np.int8(np.arange(3) != self._locked)}


Doors.metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
gymnasium.registry.pop("Doors-v0", None)
gymnasium.register("Doors-v0", Doors)


def doors(**task):
    written = {"name": "doors", "domain": "gym:tests.support.doors:Doors-v0", "episodes": 3}
    task = {"max_episode_steps": 4, "theta": {"width": {"uniform": [1, 9]}}} | task
    return {"slug": "doors", "methodology": "open", "tasks": [written | task]}
