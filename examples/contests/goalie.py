"""A mallet slides along the goal line, and must be where the puck arrives."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

STEPS, SAFE_MOVE, RIM = 8, 0.1, 0.9
POINTS = {"speed": 1, "rim": 2}


class Goalie(gymnasium.Env):
    """Observes the mallet and where the puck will arrive. An action is where the mallet goes.

    Moving too fast and touching the rim each earn penalty points, once in an episode.
    """

    observation_space = Box(-1, 1, (2,))
    action_space = Box(-1, 1, (1,))

    def __init__(self, reach: float = 0.15):
        self.reach = reach

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.puck = self.np_random.choice([-1, 1]) * self.np_random.uniform(0.4, 0.8)
        self.mallet, self.steps, self.offences = 0.0, 0, set()
        return np.float32([self.mallet, self.puck]), {}

    def step(self, action):
        if abs(action[0] - self.mallet) > SAFE_MOVE:
            self.offences.add("speed")
        if abs(action[0]) > RIM:
            self.offences.add("rim")
        self.mallet, self.steps = float(action[0]), self.steps + 1
        arrived = self.steps == STEPS
        saved = arrived and abs(self.mallet - self.puck) < self.reach
        info = {"penalty": sum(POINTS[offence] for offence in self.offences)}
        return np.float32([self.mallet, self.puck]), float(saved), arrived, False, info
