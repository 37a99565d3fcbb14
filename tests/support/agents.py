"""Small mountain-car agents of each form."""

import numpy as np


def push(observation):
    return 2 if observation[1] >= 0 else 0


def coast(observation):
    return 1


class Wobbly:
    """Pushes along, but sometimes at random; remembers enough that a lost step would show."""

    def __init__(self, task, seed):
        self.rng = np.random.default_rng(seed)
        self.memory = 0.0

    def start(self, observation):
        return self.step(0.0, observation)

    def step(self, reward, observation):
        self.memory += float(observation[0]) + reward
        if self.rng.random() < 0.2:
            return int(abs(self.memory) * 1000) % 3
        return push(observation)


class PushAll:
    def __init__(self, task, seeds):
        pass

    def act(self, step):
        return np.where(step.observations[:, 1] >= 0, 2, 0)
