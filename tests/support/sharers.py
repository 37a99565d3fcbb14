"""Mountain-car agents whose lanes share a count of calls, each in another way.

Alone, each plays as `Counting` does, which keeps its count to itself.
"""

import numpy as np

from tests.support.cars import car, pump

THETA = {"start": "fixed", "force": {"uniform": [0.001, 0.002]}}
COUNTS = np.zeros(1)


def competition(tasks=1, lanes=5):
    file = car(episodes=1, max_episode_steps=400, theta=THETA)
    file["tasks"] = [file["tasks"][0] | {"name": f"car{i or ''}"} for i in range(tasks)]
    return file | {"validation": {"lanes": lanes}, "test": {"lanes": lanes}}


def choose(observation, calls):
    """It coasts for 30 calls, so lanes that count together arrive sooner."""
    return pump(observation) if calls > 30 else 1


def scores(result):
    return {task: own.tolist() for task, own in result.scores.items()}


class Counting:
    def __init__(self, task, seed):
        self.seed, self.calls = seed, 0

    def count(self):
        self.calls += 1
        return self.calls

    def start(self, observation):
        return choose(observation, self.count())

    def step(self, reward, observation):
        return self.start(observation)


class Waiting(Counting):
    def __init__(self, task, seed, wait=0):
        self.calls = -wait


class ByGlobal(Counting):
    def count(self):
        COUNTS[0] += 1
        return COUNTS[0]


class ByClass(Counting):
    total = 0

    def count(self):
        ByClass.total += 1
        return ByClass.total


class ByInstance:
    def __init__(self, task, seeds):
        self.calls = 0

    def act(self, step):
        self.calls += len(step.flags)
        return [choose(observation, self.calls) for observation in step.observations]


class Callable:
    calls = 0

    def __call__(self, observation):
        self.calls += 1
        return choose(observation, self.calls)


def by_closure():
    calls = 0

    def policy(observation):
        nonlocal calls
        calls += 1
        return choose(observation, calls)

    return policy


def patient(observation, wait=0):
    COUNTS[0] += 1
    return choose(observation, COUNTS[0] - wait)


def train(env, seed):
    observation, _ = env.reset()
    while True:
        COUNTS[0] += 1
        observation, *_ = env.step(choose(observation, COUNTS[0]))


class Late(Counting):
    """It coasts until step 110, and then for 30 calls that all lanes count together."""

    total = 0

    def count(self):
        if super().count() > 110:
            Late.total += 1
            return Late.total
        return 0


class LateAlone(Counting):
    def count(self):
        return super().count() - 110


FORMS = [ByGlobal, ByClass, ByInstance, Callable(), by_closure(), train]
