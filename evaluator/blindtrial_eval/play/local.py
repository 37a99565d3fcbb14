"""Plays an agent through lanes that live in this process."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from blindtrial_eval.draws import Draw
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.apart.fused import may_fuse, play_fused_with_twin
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.solitary import SolitaryPlayer
from blindtrial_eval.play.apart.twins import SharingError
from blindtrial_eval.play.engines import play_engines
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.result import Curve, Outcome

# Each lane that is apart needs a process, and so some memory.
_FORKS_AT_ONCE, _INTERPRETERS_AT_ONCE = 32, 4


def play_locally(
    draw: Draw,
    agent: Agent,
    lanes: Mapping[str, Sequence[int]],
    seed: int,
    show: Callable[[Sequence[float]], None] = lambda shares: None,
) -> dict[str, Outcome]:
    """Play these lanes of each named task. `show` is given each task's progress now and then.

    An agent that is caught sharing between lanes starts again, with its lanes apart.
    """
    seeds = {name: lane_seeds(seed, indexes) for name, indexes in lanes.items()}
    tasks = {
        name: local_task(draw, agent, draw.competition.task(name), indexes)
        for name, indexes in lanes.items()
    }
    if agent.is_reference:
        return play_engines(
            draw, lanes, lambda name: make_player(agent, tasks[name], seeds[name]), show
        )
    with Guard(agent, list(seeds.values())) as guard:
        try:
            if guard.needs_twins and may_fuse(draw, agent, lanes):
                return play_fused_with_twin(guard, draw, lanes, tasks, seeds, show)
            return play_engines(
                draw, lanes, lambda name: guard.player(tasks[name], seeds[name]), show
            )
        except SharingError as error:
            guard.start_again(error)
        at_once = _FORKS_AT_ONCE if guard.template.forks else _INTERPRETERS_AT_ONCE
        shares = dict.fromkeys(lanes, 0.0)

        def play_apart(name: str, start: int) -> Outcome:
            count = len(lanes[name])
            places = range(count)[start : start + at_once]

            def show_part(own: Sequence[float]) -> None:
                shares[name] = (start + own[0] * len(places)) / count
                show(list(shares.values()))

            player = SolitaryPlayer(guard.template, tasks[name], seeds[name], places)
            part = {name: [lanes[name][place] for place in places]}
            return play_engines(draw, part, lambda name: player, show_part)[name]

        outcomes = {}
        for name, indexes in lanes.items():
            parts = [play_apart(name, at) for at in range(0, len(indexes), at_once)]
            outcomes[name] = join_lanes([(own, i) for own in parts for i in range(len(own[0]))])
        return outcomes


def join_lanes(lanes: Sequence[tuple[Outcome, int]]) -> Outcome:
    """One outcome for these lanes, each of which is given by its place in another."""
    first = lanes[0][0]
    return Outcome(
        np.array([own.trial_scores[i] for own, i in lanes]),
        {at: own.failures[i] for at, (own, i) in enumerate(lanes) if i in own.failures},
        Curve(first.curve.x, np.array([own.curve.y[i] for own, i in lanes])),
        Curve(first.probes.x, np.array([own.probes.y[i] for own, i in lanes])),
    )
