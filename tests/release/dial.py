"""An environment whose frames can be worked out by hand: continuous actions, a Discrete view."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Dial(gymnasium.Env):
    """Observes how many steps it has taken, pays the sum of its action, and ends at the second."""

    observation_space = Discrete(3)
    action_space = Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return 0, {}

    def step(self, action):
        self._steps += 1
        return self._steps, float(action.sum()), self._steps == 2, False, {}
