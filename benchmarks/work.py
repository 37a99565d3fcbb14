"""The competitions, agents and server that the benchmarks of stepping share."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from blindtrial_eval.play.agents import Agent
from tests.support.server import ServerProcess, car_competition

# The time limits that Gymnasium and EnvPool give these environments.
EPISODE_STEPS = {"mountain-car": 200, "acrobot": 500}
GENERALIZED = {
    "force": {"uniform": [0.0008, 0.0012]},
    "action_noise": {"uniform": [0.0, 0.3]},
    "observation_scale": {"log_uniform": [0.2, 5.0]},
}


def competition(lanes, steps, *, domain="mountain-car", theta=None, tasks=1):
    """By default the peers' own environment: one theta, with no noise and no distortion."""
    task = {
        "domain": domain,
        "steps": steps,
        "score": "per_episode",
        "max_episode_steps": EPISODE_STEPS[domain],
        "theta": theta or {},
    }
    return car_competition(
        tasks=[{"name": f"task-{i}", **task} for i in range(tasks)],
        methodology="open",
        practice={"thetas": lanes},
        validation={"lanes": lanes, "runs_per_day": 1000},
        test={"lanes": lanes},
    )


class Push:
    """Pushes the way the last velocity points. The peers play the same."""

    def __init__(self, task, seeds):
        pass

    def act(self, step):
        return np.where(step.observations[:, -1] >= 0, 2, 0)


def without_twins():
    """Within `with`, every agent passes for a reference agent, which needs none."""
    return patch.object(Agent, "is_reference", True)


@contextmanager
def loopback_server(*flags):
    """A server process with its defaults, SQLite among them, in a folder that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BLINDTRIAL_CHECKPOINTS"] = folder
        with ServerProcess(Path(folder, "home"), *flags) as server:
            yield server


def megabytes(pid, field="VmHWM"):
    """A process's peak resident memory, or with `VmRSS` its present one."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6
