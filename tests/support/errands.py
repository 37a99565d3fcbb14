"""An environment whose metrics can be worked out by hand, and agents for it."""

import gymnasium
import numpy as np
from gymnasium import spaces

DOMAIN = "gym:tests.support.errands:Errand"


class Errand(gymnasium.Env):
    """Lasts three steps, pays each action, and burns `price` times as much fuel.

    `round` counts its episodes, `receipt` comes only at the end, `bump` only at a second step of
    2, and `fades` is gone from the round `fading`.
    """

    observation_space = spaces.Box(0, 3, (1,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, price=1.0, fading: int = 0):
        self.price, self.fading, self._round = price, fading, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps, self._round = 0, self._round + 1
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._steps += 1
        info = {"step": self._steps, "round": self._round, "word": "hello"}
        info |= {"cost": {"fuel": np.float64(action * self.price)}, "moved": action > 0}
        if ends := self._steps == 3:
            info["receipt"] = 10 * self._round
        if self._steps == 2 and action == 2:
            info["bump"] = True
        if self._round != self.fading:
            info["fades"] = 1.0
        return np.full(1, self._steps, np.float32), float(action), ends, False, info


def metric(name, info=None, episode="last", **more):
    return {"name": name, "info": info or name, "episode": episode, **more}


class Steady:
    def __init__(self, task, seeds, push=1):
        self.actions = np.full(len(seeds), push)

    def act(self, step):
        return self.actions
