"""A one-file environment with a data folder."""

import tomli_w

from tests.support.hosting import write_files
from tests.support.server import car_competition

# Written in two halves, so that no copy of this file counts as a leak.
MARK = "tide" + "-tables-of-the-lab"

LAB = f'''# {MARK}
from pathlib import Path

import gymnasium
import numpy as np

DEPTH = float((Path(__file__).parent / "maps" / "depth.txt").read_text().split()[0])


class Tide(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-100, 100, (2,), np.float32)
    action_space = gymnasium.spaces.Discrete(10_000)

    def __init__(self, gain=1.0, fragile=False):
        self.gain, self.fragile, self.steps = gain, fragile, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(2, np.float32), {{}}

    def step(self, action):
        self.steps += 1
        if self.fragile and action == 7777:
            raise ValueError("{MARK}")
        reward = DEPTH * self.gain + int(action)
        return np.zeros(2, np.float32), reward, self.steps == 2, False, {{}}


gymnasium.register("Tide-v0", entry_point=Tide, max_episode_steps=5)
'''


def lab_competition(folder, runtime=(), task=(), **sections):
    """Return its file and its slug. Always playing 1 scores 2 × (7 × gain + 1) in a lane."""
    write_files(folder, {"lab.py": LAB, "maps/depth.txt": f"7 {MARK}", "maps/.env": "KEY=1"})
    own = {"name": "tide", "domain": "gym:lab:Tide-v0", "episodes": 1, "max_episode_steps": None}
    own |= {"theta": {"gain": 2.0}, "runtime": {"files": ["lab.py", "maps/"], **dict(runtime)}}
    stages = {"practice": {"thetas": 1}, "validation": {"lanes": 1}, "test": {"lanes": 2}}
    competition = car_competition(own | dict(task), **(stages | sections))
    (folder / "lab.toml").write_text(tomli_w.dumps(competition))
    return folder / "lab.toml", competition["slug"]
