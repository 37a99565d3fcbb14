"""A day in a house with a heat pump and a battery. The power is cut for three hours."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

CAPACITY, CUT, OUTSIDE, KG_PER_KWH = 6.0, range(18, 21), 5.0, 0.5


class House(gymnasium.Env):
    """Observes the hour, the temperature and the charge. An action is the heat and the kW to store.

    Appliances take 1 kW, and full heat 2 kW. In the cut, the battery serves what it can.
    """

    observation_space = Box(0, 50, (3,))
    action_space = Box(np.float32([0, -1]), np.float32([1, 1]))

    def __init__(self, leak: float = 0.1):
        self.leak = leak

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.temperature, self.charge = 0, self.np_random.uniform(19, 21), 0.0
        return np.float32([self.hour, self.temperature, self.charge]), {}

    def step(self, action):
        heat, wanted = map(float, action)
        load, is_cut = 1 + 2 * heat, self.hour in CUT
        stored = min(max(-load if is_cut else wanted, -self.charge), CAPACITY - self.charge)
        drawn, unserved = (0.0, load + stored) if is_cut else (load + stored, 0.0)
        self.hour, self.charge = self.hour + 1, self.charge + stored
        self.temperature += 3 * heat - self.leak * (self.temperature - OUTSIDE)
        info = {"drawn": drawn, "emissions": KG_PER_KWH * drawn, "unserved": unserved}
        info["uncomfortable"] = abs(self.temperature - 20) > 2
        observation = np.float32([self.hour, self.temperature, self.charge])
        return observation, -drawn, False, self.hour == 24, info
