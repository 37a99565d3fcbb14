"""Tries an agent on made-up observations, so that a typo costs no run, remote or hosted."""

from collections.abc import Iterator

import numpy as np

from blindtrial_envs.spaces import info_layout, observation_layout
from blindtrial_envs.step import FIRST, FROZEN, NEW_TRIAL, TERMINATED, TRUNCATED, Step
from blindtrial_eval.play.players import Player
from blindtrial_eval.protocol.task import Task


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


def _made_up_steps(task: Task, lanes: int) -> Iterator[Step]:
    layout, info = observation_layout(task.observation_space), info_layout(task.info_space)
    chance = np.random.default_rng(0)
    for seq, flags in enumerate(_script(task)):
        observations = layout.sample(chance, 1).repeat(lanes, axis=0)
        step = Step(observations, np.zeros(lanes), np.full(lanes, flags, "u1"))
        if task.ticks_per_second:
            step.decider = np.full(lanes, seq % task.deciders, np.int32)
            step.elapsed = np.full(lanes, 1 / task.ticks_per_second)
        if info:
            step.info = info.sample(chance, 1).repeat(lanes)
        yield step


def rehearse(player: Player) -> None:
    """Play until the script ends or a lane is lost. The player then says what went wrong."""
    for step in _made_up_steps(player.task, player.lanes):
        if player.act(step)[1]:
            return
