"""Tries an agent on made-up observations, so that a typo costs no run."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NoReturn

import numpy as np

from blindtrial_envs.errors import ActionError, AgentError
from blindtrial_envs.step import FIRST, FROZEN, NEW_TRIAL, TERMINATED, TRUNCATED, Step
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.players import make_player
from blindtrial_eval.protocol.task import Task, own_copy


def _script(task: Task) -> list[int]:
    """The flags of each step: every kind of call that the real run will make, and no other."""
    script = [FIRST | NEW_TRIAL]
    if task.max_episode_steps > 2 and (task.steps or 6) >= 6:
        script += [0, 0, TERMINATED]
        if task.budget > 1:
            script += [FIRST, 0, TRUNCATED]
        if task.probe_episodes:
            script += [FROZEN | FIRST, FROZEN, FROZEN | TERMINATED]
        if task.trials > 1:
            script += [FIRST | NEW_TRIAL]
    return script


def made_up_steps(task: Task, lanes: int) -> Iterator[Step]:
    space = own_copy(task, 0).observation_space
    for seq, flags in enumerate(_script(task)):
        observations = np.repeat([space.sample()], lanes, axis=0)
        step = Step(observations, np.zeros(lanes), np.full(lanes, flags, "u1"))
        if task.ticks_per_second:
            step.decider = np.full(lanes, seq % task.deciders, np.int32)
            step.elapsed = np.full(lanes, 1 / task.ticks_per_second)
        yield step


def rehearse(agent: Agent, task: Task, seeds: Sequence[int]) -> None:
    """Raise `AgentError` if the agent cannot be built, raises, or picks an invalid action."""
    seeds = seeds if agent.form == "batch" else seeds[:1]
    with closing(make_player(agent, task, seeds)) as player:
        for step in made_up_steps(task, len(seeds)):
            player.act(step)
            if player.faults:
                fail_rehearsal(agent, task, player.faults[0].error)


def fail_rehearsal(agent: Agent, task: Task, error: BaseException, how: str = "") -> NoReturn:
    raise AgentError(
        f"{agent.name} failed its rehearsal on made-up observations of task {task.name}{how}, "
        f"so nothing was charged. {type(error).__name__}: {error}"
    ) from (None if isinstance(error, ActionError) else error)
