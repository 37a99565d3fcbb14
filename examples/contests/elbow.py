"""Two muscles pull an elbow towards a target angle."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

STEPS = 30


class Elbow(gymnasium.Env):
    """Observes the angle and the target. An action activates the flexor and the extensor."""

    observation_space = Box(-2, 2, (2,))
    action_space = Box(0, 1, (2,))

    def __init__(self, strength: float = 0.3):
        self.strength = strength

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.target, self.steps = 0.0, self.np_random.uniform(0.5, 1.0), 0
        return np.float32([self.angle, self.target]), {}

    def step(self, activations):
        flexor, extensor = map(float, activations)
        self.angle = min(max(self.angle + self.strength * (flexor - extensor), -2), 2)
        self.steps += 1
        error = abs(self.target - self.angle)
        info = {"solved": error < 0.05, "effort": (flexor**2 + extensor**2) / 2}
        return np.float32([self.angle, self.target]), -error, False, self.steps == STEPS, info
