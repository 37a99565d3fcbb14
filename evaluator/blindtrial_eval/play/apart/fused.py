"""Checks a subclass of a compiled agent, which plays inside the engine's loop and shows no steps.

Each task's twin plays one lane in an engine of its own, and must come to the same returns.
"""

import inspect
import pickle
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.copies import Copy
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.twins import SharingError
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.play.result import Outcome
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import parse_competition

# Takes a draw, each task's lanes, what gives a task's player, and what shows progress.
Play = Callable[..., dict[str, Outcome]]

_BUILDING = ("__init__", "__post_init__", "__repr__", "__eq__")


def may_fuse(draw: Draw, agent: Agent, lanes: Mapping[str, Sequence[int]]) -> bool:
    """Whether the agent only sets a compiled one up, so that none of its code runs in play."""
    if not hasattr(agent.code, "_fusable") or not inspect.isclass(agent.code):
        return False
    added = {
        name
        for base in agent.code.__mro__[:-1]
        if not base.__module__.startswith("blindtrial_eval.baselines.")
        for name, member in vars(base).items()
        if callable(member)
    }
    domains = [draw.competition.task(name).dynamics for name in lanes]
    return added <= set(_BUILDING) and all(own.compiled for own in domains)


def play_fused_with_twin(
    play: Play,
    guard: Guard,
    draw: Draw,
    lanes: Mapping[str, Sequence[int]],
    tasks: Mapping[str, Task],
    seeds: Mapping[str, Sequence[int]],
    show: Callable[[Sequence[float]], None],
) -> dict[str, Outcome]:
    twins = {}
    drawn = draw.competition.stored(), {k: v for k, v in vars(draw).items() if k != "competition"}
    for name, indexes in lanes.items():
        place = random.SystemRandom().randrange(min(1, len(indexes) - 1), len(indexes))
        job = partial(_play_alone, play, drawn, name, indexes[place])
        twins[name] = Copy(guard.template, tasks[name], seeds[name], [place], job=job)
    outcomes = play(
        draw, lanes, lambda name: make_player(guard.agent, tasks[name], seeds[name]), show
    )
    for name, twin in twins.items():
        [place], (alone, _) = twin.lanes, twin.answer()
        together = _returns(outcomes[name], place)
        if not (alone and np.array_equal(pickle.loads(alone), together, equal_nan=True)):
            raise SharingError(f"on task {name}, lane {place}")
    return outcomes


def _play_alone(
    play: Play, drawn: tuple[Any, dict[str, Any]], task: str, lane: int, player: Player
) -> Any:
    draw = Draw(parse_competition(drawn[0]), **drawn[1])
    return _returns(play(draw, {task: [lane]}, lambda _: player, lambda _: None)[task], 0)


def _returns(outcome: Outcome, lane: int) -> Any:
    arrays = outcome.trial_scores, outcome.curve.y, outcome.probes.y
    return np.hstack([own[lane] for own in (*arrays, *outcome.trial_metrics.values())])
