"""An environment that pays its reset seed and its `price`, so that scores show what was played."""

import gymnasium
import numpy as np

DOMAIN = f"gym:{__name__}:Dealer"


class Dealer(gymnasium.Env):
    """Observes its seed, its price and some noise. An episode is one step, which pays the price."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, price=1.0, idle=0.0):
        if price < 0:
            raise ValueError("no such price")
        self.price, self.episodes = price, 0
        high = np.array([2.0**31, price, 1.0])
        self.observation_space = gymnasium.spaces.Box(np.zeros(3), high, dtype=np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._seed, self.episodes = seed, self.episodes + 1
        return np.array([seed, self.price, 0.0]), {}

    def step(self, action):
        seen = np.array([self._seed, self.price, self.np_random.random()])
        return seen, self.price * int(action), True, False, {"number": self.episodes}
