"""Small competitions for the reference agents, and ways to play them a step at a time."""

import numpy as np
from gymnasium.spaces import Box, Discrete

import blindtrial
from blindtrial import Step, Task
from blindtrial_eval.baselines import REFERENCE
from blindtrial_eval.play.agents import import_agent


def competition(domain="mountain-car", methodology="open", **task):
    tasks = [{"name": "task", "domain": domain, **task}]
    return {"slug": "reference", "methodology": methodology, "tasks": tasks}


def scores(source, agent, lanes=4, seed=0, **params):
    return blindtrial.evaluate(source, agent, lanes=lanes, seed=seed, params=params).scores["task"]


def stepped(name):
    """The reference agent as a class that cannot be fused."""

    class Stepped(import_agent(REFERENCE[name])):
        def act(self, step):
            return super().act(step)

    return Stepped


def box(low, high):
    return Box(np.float32(low), np.float32(high))


def made_up_task(observations=None, actions=None, **changes):
    fields = {
        "name": "task",
        "domain": "made-up",
        "methodology": "open",
        "observation_space": observations or box([0], [1]),
        "action_space": actions or Discrete(2),
        "episodes": 1000,
        "steps": None,
        "max_episode_steps": 100,
        "score": "total",
        "trials": 1,
        "probe_episodes": 0,
    }
    return Task(**fields | changes)


def turn(agent, observation, reward=0.0, flags=0):
    """Show one step to an agent with one lane, and return its action."""
    step = Step(np.float32([observation]), np.float64([reward]), np.uint8([flags]))
    return agent.act(step)[0]
