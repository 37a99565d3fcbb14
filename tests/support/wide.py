"""An environment whose observations and actions are both large."""

import gymnasium
import numpy as np

WIDTH = 1000


class Echo(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (WIDTH,))
    action_space = gymnasium.spaces.Box(-1, 1, (WIDTH,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(WIDTH, np.float32), {}

    def step(self, action):
        return np.float32(action), float(action[-1]), False, False, {}


gymnasium.register("Echo-v0", f"{__name__}:Echo")
