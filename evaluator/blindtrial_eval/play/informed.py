"""What an agent can be told about observation ranges when the thetas are in its own process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindtrial_envs.distortions import covering_space
from blindtrial_envs.domain import Domain
from blindtrial_envs.parameters import Theta, in_probes
from blindtrial_envs.spaces import Space, observation_layout
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.task import TaskSpec

_DISTORTIONS = ("sensor_noise", "observation_invert", "observation_scale", "observation_shift")


@dataclass(frozen=True, kw_only=True)
class TaskWithKnownSpace(Task):
    """`known_space` covers every theta that a competitor may know of."""

    known_space: Space


@dataclass(frozen=True, kw_only=True)
class TaskWithTrueSpaces(Task):
    """`true_spaces` has, for each lane, the observation space of each of its trials."""

    true_spaces: list[list[Space]]

    def _for_lanes(self, lanes: Sequence[int]) -> Task:
        return replace(self, true_spaces=[self.true_spaces[lane] for lane in lanes])


def local_task(draw: Draw, agent: Agent, task: TaskSpec, lanes: Sequence[int]) -> Task:
    """The public task, unless the agent's class names one of the above as its `_needs`."""
    public, needs = draw.competition.public_task(task), getattr(agent.code, "_needs", None)
    if needs is TaskWithKnownSpace:
        return TaskWithKnownSpace(**vars(public), known_space=known_space(draw, task))
    if needs is TaskWithTrueSpaces:
        spaces = [
            [_covering(task.dynamics, [theta]) for theta in trials]
            for trials in draw.thetas(task, lanes)
        ]
        return TaskWithTrueSpaces(**vars(public), true_spaces=spaces)
    return public


def known_space(draw: Draw, task: TaskSpec) -> Space:
    """Under `secret` that is the tuning set: the practice thetas, or a local table's rows."""
    competition = draw.competition
    if competition.methodology != "secret":
        return competition.public_task(task).observation_space
    if task.table and draw.stage == "local":
        tuning = draw.thetas(task, range(len(task.table)))
    else:
        practice = Draw(competition, draw.secret, "practice")
        tuning = practice.thetas(task, range(competition.practice.thetas))
    return _covering(task.dynamics, [theta for (theta,) in tuning])


def _covering(domain: Domain, thetas: Sequence[Theta]) -> Space:
    """The narrowest space for these thetas, and for their probes."""
    thetas = [*thetas, *(own for theta in thetas if (own := in_probes(theta)) != theta)]
    spaces = [
        covering_space(
            domain.observation_layout,
            {name: [(x, x) for x in theta.get(name, ())] for name in _DISTORTIONS},
        )
        for theta in thetas
    ]
    if len(spaces) == 1:
        return spaces[0]
    lows, highs = zip(
        *((own.low, own.high) for own in map(observation_layout, spaces)), strict=True
    )
    return domain.observation_layout.with_bounds(np.min(lows, 0), np.max(highs, 0))
