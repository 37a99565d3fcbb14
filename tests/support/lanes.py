"""Small competitions and lanes, and records of how they play."""

from types import SimpleNamespace

import numpy as np

from blindtrial_envs.step import FLAGS
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import parse_competition

LAB = "gym:tests.support.labs:"
SECRET = {"methodology": "secret"}


def structure(domain="mountain-car", top=None, **task):
    """A competition with one task. Keywords are the task's keys; `top` holds the others."""
    budget = {} if "steps" in task else {"episodes": 2}
    methodology = "meta" if "trials_per_lane" in task else "open"
    tasks = [{"name": "task", "domain": domain, **budget, **task}]
    return {"slug": "trial", "methodology": methodology, "tasks": tasks, **(top or {})}


def competition(domain="mountain-car", top=None, **task):
    return parse_competition(structure(domain, top, **task))


def open_lanes(domain="mountain-car", lanes=1, stage="local", seed=0, **task):
    """`lanes` is a number of lanes, or their indexes."""
    made = competition(domain, **task)
    indexes = range(lanes) if isinstance(lanes, int) else lanes
    return Draw(made, local_secret(seed), stage).open(made.tasks[0], indexes)


def draw_thetas(lanes, domain="mountain-car", **task):
    made = competition(domain, **task)
    return Draw(made, local_secret(0), "local").thetas(made.tasks[0], range(lanes))


def act(lanes, actions):
    """Take one step. A single action serves every lane."""
    layout = lanes.domain.action_layout
    every = np.broadcast_to(actions, (lanes.count, *layout.shape))
    return lanes.step(layout.check_actions(every, lanes.count))


def play(lanes, policy, step=None, limit=10**6):
    """Play to the end with a policy of the observations, or one action. Arrays are by step."""
    steps = [step or lanes.start()]
    while lanes.playing and len(steps) <= limit:
        steps.append(act(lanes, policy(steps[-1].observations) if callable(policy) else policy))
    names = ("observations", "rewards", "flags", *FLAGS)
    return SimpleNamespace(**{n: np.array([getattr(step, n) for step in steps]) for n in names})


def assert_same_play(a, b):
    for name in ("observations", "rewards", "flags"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)


def states(lanes):
    """The lanes' float64 states, to read or to set."""
    return lanes.arrays.lanes["state"]


def rock(observations):
    """Solves mountain car by pushing the way it moves."""
    return np.where(observations[:, 1] >= 0, 2, 0)


def scores(domain, action=0, lanes=1, **task):
    opened = open_lanes(domain, lanes, episodes=1, **task)
    play(opened, action)
    return opened.trial_scores[:, 0].tolist()


def public(domain, top=None, **task):
    made = competition(domain, top, **task)
    return made.public_task(made.tasks[0])
