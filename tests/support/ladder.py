"""An environment with a bug that only a good agent reaches."""

import sys

import gymnasium
import numpy as np

# The module path is all that a test can change for the workers of a server in its own process.
BREAKS = "/ladder-breaks"


class Ladder(gymnasium.Env):
    """Action 1 climbs a rung and pays 1. On a `rotten` ladder the third rung raises."""

    observation_space = gymnasium.spaces.Box(0, 100, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, rotten=False):
        self.rotten = rotten

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.steps = 0
        return np.zeros(1, "float32"), {}

    def step(self, action):
        self.rung, self.steps = self.rung + int(action), self.steps + 1
        if self.rung == 3 and self.rotten and BREAKS in sys.path:
            raise IndexError("no such rung")
        return np.float32([self.rung]), float(action), False, self.steps == 4, {}
