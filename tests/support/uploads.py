"""Mountain-car agents that the server's tests upload. A rehearsal never reaches step 20."""

import ctypes
import os
import random
import time


def push(observation):
    return 2 if observation[1] >= 0 else 0


def typo(observation):
    return observatoin[1]  # noqa: F821


class Erratic:
    """Its scores depend on its seed."""

    def __init__(self, task, seed):
        self.random = random.Random(seed)
        self.steps = 0

    def start(self, observation):
        return self.step(0.0, observation)

    def step(self, reward, observation):
        self.steps += 1
        if self.steps == 20:
            self.at_step_20(observation)
        return self.random.randrange(3) if self.random.random() < 0.2 else push(observation)

    def at_step_20(self, observation):
        pass


class Fickle(Erratic):
    def at_step_20(self, observation):
        if self.random.random() < 0.5:
            raise RuntimeError("not this lane")


class Telltale(Erratic):
    def at_step_20(self, observation):
        print("PRINTED \x1b[2J", observation)
        raise RuntimeError(f"RAISED {observation}")


class Chatty(Erratic):
    def at_step_20(self, observation):
        print("PRINTED", observation)


class Babbler(Erratic):
    def at_step_20(self, observation):
        while True:
            print("and so on " * 100)


class Slow(Erratic):
    def at_step_20(self, observation):
        time.sleep(1)


class Held(Erratic):
    """It names its process "held", and waits until the test changes its priority."""

    def at_step_20(self, observation):
        before = os.nice(0)
        ctypes.CDLL(None).prctl(15, b"held")
        while os.nice(0) == before:
            time.sleep(0.01)
