"""A pool of opponents and some small games, as a runtime's files."""

from tests.support.hosting import write_files
from tests.support.lanes import structure

CONNECT_FOUR, RPS = "zoo:classic/connect_four-v3", "zoo:classic/rps-v2"
# Written in two halves, so that no copy of this file counts as a leak.
MARK = "opening" + "-book-of-the-pool"

POOL = f"""# {MARK}
import random

import numpy as np

import tally

calls = 0


def legal(observation):
    return np.flatnonzero(observation["action_mask"])

def lowest(observation):
    return legal(observation)[0]

def corner(observation):
    return 0

def paper(observation):
    return 1

def fragile(observation):
    if observation["observation"][:, 6].sum() == 3 and observation["observation"].sum() == 5:
        raise ValueError("{MARK}")
    return lowest(observation)

def outside(observation):
    return 7

def careless(observation):
    global calls
    import late

    calls += 1
    tally.seen.append(0)
    late.seen.append(0)
    drawn = random.randrange(3) + np.random.randint(3) + np.random.default_rng().integers(3)
    return (drawn + calls // 2 + len(tally.seen) // 3 + len(late.seen) // 5) % 3


class Sulky:
    "Plays paper until it has ended an episode with a loss."
    def __init__(self, task, seed):
        self.move = 1
    def start(self, observation):
        return self.move
    def step(self, reward, observation):
        return self.move
    def end(self, reward, observation, terminated):
        self.move = 0 if reward < 0 else self.move

class SulkyBatch:
    def __init__(self, task, seeds):
        self.move = np.ones(len(seeds), int)
    def act(self, step):
        self.move[step.truncated & (step.rewards < 0)] = 0
        return self.move

def train(env, seed):
    move = 1
    while True:
        env.reset()
        over = False
        while not over:
            _, reward, _, over, _ = env.step(move)
        move = 0 if reward < 0 else move

class Model:
    def predict(self, observation, deterministic=True):
        return np.ones_like(observation), None

model = Model()
"""

RACE = """
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import AECEnv


class Race(AECEnv):
    "Seats take turns to add 1 or 2, which costs the others 0.5. To reach `goal` pays 10."

    metadata = {}
    possible_agents = ["hare", "fox", "snail"]

    def __init__(self, goal=4):
        self.goal = goal

    def observation_space(self, agent):
        return Discrete(20)

    def action_space(self, agent):
        return Discrete(3)

    def observe(self, agent):
        return self.sum

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.sum = self.possible_agents[:], "hare", 0
        for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
            setattr(self, name, dict.fromkeys(self.agents, 0))
        self.infos = {own: {"action_mask": np.int8([0, 1, 1])} for own in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert action
        self.sum, self._cumulative_rewards[mover] = self.sum + action, 0
        self.rewards = {own: -0.5 * (own != mover) for own in self.agents}
        if self.sum >= self.goal:
            self.rewards[mover], self.terminations = 10, dict.fromkeys(self.agents, True)
            self.infos = {own: {"action_mask": np.int8([0, 0, 0])} for own in self.agents}
        self._accumulate_rewards()
        self.agent_selection = self.agents[(self.agents.index(mover) + 1) % 3]


def greedy(observation, info):
    return np.flatnonzero(info["action_mask"])[-1]
"""

FILES = {"pool.py": POOL, "race.py": RACE, "tally.py": "seen = []", "late.py": "seen = []"}


def game_file(folder, domain, top=None, **task):
    """A competition whose runtime has the files. Read it from inside `folder`."""
    write_files(folder, FILES)
    return structure(domain, top, runtime={"files": list(FILES)}, **task)


def lowest(observation):
    return int(observation["action_mask"].argmax())
