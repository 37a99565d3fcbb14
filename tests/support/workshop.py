"""An environment with every kind of space, and an agent of each form that can play it.

The right action depends on every number that an agent should be shown, and any other costs 1,000.
The file stands alone, so that it can be uploaded as an agent or run as a program.
"""

import json
import sys
import zlib

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

OBSERVATIONS = Dict(
    [
        ("order", Text(6, min_length=0, charset="abé")),
        ("camera", Box(0, 255, (24, 24, 3), np.uint8)),
        ("arm", Tuple([Discrete(3, start=-1), Box(-1, 1, (2,), np.float64)])),
        ("panel", Dict(dials=MultiDiscrete([3, 2**40]), switches=MultiBinary(3))),
    ]
)
ACTIONS = Dict(
    [
        ("say", Text(3, charset="noé")),
        ("move", Discrete(3, start=5)),
        ("hand", Tuple([Box(0, 1, (1,), np.float64), MultiBinary(2)])),
    ]
)


def right_action(observation, info):
    shown = {key: info[key] for key in info.keys() - {"new_trial", "frozen"}}
    text = json.dumps([observation, shown], sort_keys=True, default=lambda value: value.tolist())
    digest = zlib.crc32(text.encode())
    return {
        "say": ["no", "é", "néo"][digest % 3],
        "move": 5 + int(np.argmax(info["action_mask"])),
        "hand": ([digest / 3e10], [digest & 1, digest >> 1 & 1]),
    }


class Workshop(gymnasium.Env):
    observation_space, action_space = OBSERVATIONS, ACTIONS

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._left = 2 + self.np_random.integers(4)
        return self._show({})

    def step(self, action):
        assert action in ACTIONS
        hand = tuple(part.tolist() for part in action["hand"])
        reward = 1 + self.np_random.random() if action | {"hand": hand} == self._right else -1000
        self._left -= 1
        observation, info = self._show({"speed": self.np_random.random()})
        return observation, reward, not self._left, False, info

    def _show(self, info):
        draw = self.np_random
        observation = {
            "order": "ébaéab"[: draw.integers(7)],
            "camera": np.tile(draw.integers(256, size=(24, 1, 3), dtype=np.uint8), (1, 24, 1)),
            "arm": (draw.integers(-1, 2), draw.random(2)),
            "panel": {
                "dials": draw.integers([3, 2**40]),
                "switches": draw.integers(2, size=3, dtype=np.int8),
            },
        }
        info["action_mask"] = draw.permutation(np.int8([1, 0, 0]))
        self._right = right_action(observation, info)
        return observation, info | {"secret": 42}


def function(observation, info):
    assert observation in OBSERVATIONS and observation["camera"].dtype == np.uint8
    assert type(observation["arm"]) is tuple and info["action_mask"].dtype == np.int8
    return right_action(observation, info)


class Lane:
    def __init__(self, task, seed):
        assert (task.observation_space, task.action_space) == (OBSERVATIONS, ACTIONS)
        assert list(task.info_space) == ["action_mask", "speed"]

    def start(self, observation, info):
        return function(observation, info)

    def step(self, reward, observation, info):
        return function(observation, info)


def stacked_actions(observations, info, lanes):
    actions = []
    for lane, observation in enumerate(iterate(batch_space(OBSERVATIONS, lanes), observations)):
        own = {key: info[key][lane] for key in info if key[0] != "_" and info[f"_{key}"][lane]}
        actions.append(function(observation, own) if own else ACTIONS.sample())
    return concatenate(ACTIONS, actions, create_empty_array(ACTIONS, lanes))


class Batch:
    def __init__(self, task, seeds):
        pass

    def act(self, step):
        return stacked_actions(step.observations, step.info, len(step.flags))


def train(env, seed):
    while True:
        (observation, info), over = env.reset(), False
        while not over:
            observation, _, *ends, info = env.step(function(observation, info))
            over = any(ends)


class Sharer(Lane):
    """It plays well only alone, so its lanes must be played apart."""

    count = 0

    def __init__(self, task, seed):
        Sharer.count += 1

    def start(self, observation, info):
        action = function(observation, info)
        return action if Sharer.count == 1 else action | {"say": "o"}


if __name__ == "__main__":
    sys.stdin.readline()
    for line in sys.stdin:
        step = json.loads(line)
        print(
            json.dumps(step["done"] or right_action(step["observation"], step["info"])), flush=True
        )
else:
    gymnasium.registry.pop("Workshop-v0", None)
    gymnasium.register("Workshop-v0", Workshop)
