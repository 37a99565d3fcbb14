"""A shop orders stock each day, for customers whose numbers it does not know."""

from collections import deque

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete

SHELF, DAYS = 40, 30


class Shop(gymnasium.Env):
    """A sale pays 1. An item costs 0.5 to order, and 0.02 for each night on the shelf."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space = Dict({"stock": Discrete(SHELF + 1), "sold": Discrete(SHELF + 1)})
    action_space = Discrete(11)

    def __init__(self, demand: float = 5.0, delay: int = 2, render_mode=None):
        self.demand, self.delay, self.render_mode = demand, delay, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day, self.orders = 10, 0, deque([0] * self.delay)
        return {"stock": self.stock, "sold": 0}, {}

    def step(self, order):
        self.orders.append(order)
        self.stock = min(self.stock + self.orders.popleft(), SHELF)
        sold = min(self.np_random.poisson(self.demand), self.stock)
        self.stock, self.day = self.stock - sold, self.day + 1
        reward = sold - 0.5 * order - 0.02 * self.stock
        return {"stock": self.stock, "sold": sold}, reward, False, self.day == DAYS, {}

    def render(self):
        shelf = np.full((10, SHELF, 3), 235, np.uint8)
        shelf[2:8, : self.stock] = 31, 102, 193
        return shelf
