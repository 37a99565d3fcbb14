"""What twins cost an agent that shares nothing, and how slow one is that does share.

    python -m benchmarks.twins [--rounds N] [--only WORD]

Each row is whole calls of `evaluate` or `Client.run`, by turns with and without twins. "Own CPU"
is that of the calling process, which is what counts while another core is idle.
"""

import argparse
import logging
import time
from contextlib import nullcontext
from functools import partial
from statistics import median

import numpy as np

import blindtrial
from benchmarks.work import Push, competition, loopback_server, without_twins


def push(observation):
    return 2 if observation[1] >= 0 else 0


def dither(observation):
    """It draws from the global generator, so its lanes are played apart."""
    return np.random.randint(3)


class Learner:
    """Q-learning on a coarse grid."""

    def __init__(self, task, seed):
        self.values, self.rng = np.zeros((20, 20, 3)), np.random.default_rng(seed)

    def start(self, observation):
        cell = int((observation[0] + 1.2) * 10), int((observation[1] + 0.07) * 100)
        greedy = self.rng.random() > 0.1
        self.last = *cell, int(self.values[cell].argmax() if greedy else self.rng.integers(3))
        return self.last[2]

    def step(self, reward, observation):
        last, action = self.last, self.start(observation)
        self.values[last] += 0.1 * (reward + self.values[self.last[:2]].max() - self.values[last])
        return action


def train(env, seed):
    while True:
        observation, ended = env.reset()[0], False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(push(observation))
            ended = terminated or truncated


# The route, the agent, and its lanes and steps.
ROWS = [
    ("local", Push, 1024, 30_000),
    ("local", push, 100, 30_000),
    ("local", Learner, 30, 10_000),
    ("local", train, 30, 1000),
    ("remote", Push, 1024, 10_000),
    ("remote", Learner, 30, 6000),
    ("local", dither, 30, 2000),
]


def seconds(play, *, twins):
    """Wall time, and this process's CPU time."""
    with nullcontext() if twins else without_twins():
        wall, cpu = time.perf_counter(), time.process_time()
        play()
        return time.perf_counter() - wall, time.process_time() - cpu


def player(server, route, agent, lanes, steps):
    if route == "local":
        return partial(blindtrial.evaluate, competition(lanes, steps), agent, progress=False)
    slug = server.create(competition(lanes, steps))
    return lambda: server.team(slug).run(agent, "test", progress=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    logging.getLogger("blindtrial").setLevel(logging.ERROR)
    print("| Run | Seconds without twins | Speed with them | By own CPU |\n|---|---|---|---|")
    with loopback_server() as server:
        for route, agent, lanes, steps in ROWS:
            name = f"{route}, `{agent.__name__}`, {lanes:,} lanes, {steps:,} steps"
            if options.only not in name:
                continue
            player(server, route, agent, lanes, 10)()
            play = player(server, route, agent, lanes, steps)
            rounds = [
                (seconds(play, twins=False), seconds(play, twins=True))
                for _ in range(options.rounds)
            ]
            wall, cpu = (median(plain[i] / own[i] for plain, own in rounds) for i in (0, 1))
            without = median(plain[0] for plain, _ in rounds)
            print(f"| {name} | {without:.1f} | {wall:.0%} | {cpu:.0%} |", flush=True)


if __name__ == "__main__":
    main()
