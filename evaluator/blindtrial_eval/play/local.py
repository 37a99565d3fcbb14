"""Plays an agent through lanes that live in this process."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from blindtrial_envs.engine.fused import Fusable, play_fused
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.apart.fused import may_fuse, play_fused_with_twin
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.lane_processes import ApartPlayer
from blindtrial_eval.play.apart.twins import SharingError
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.loop import LocalStepper, Seat, play
from blindtrial_eval.play.players import BatchPlayer, Player
from blindtrial_eval.play.result import Outcome, join_outcomes
from blindtrial_eval.spec.draws import Draw

_SHOW_SECONDS = 0.1
# Each lane that is apart needs a process, and so some memory.
_FORKS_AT_ONCE, _INTERPRETERS_AT_ONCE = 32, 4


def play_locally(
    draw: Draw,
    agent: Agent,
    lanes: Mapping[str, Sequence[int]],
    seed: int,
    show: Callable[[Sequence[float]], None] = lambda shares: None,
    cores: int = 1,
) -> dict[str, Outcome]:
    """Play these lanes of each named task. `show` is given each task's progress now and then.

    An agent that is caught sharing between lanes starts again, with its lanes apart.
    """
    seeds = {name: lane_seeds(seed, indexes) for name, indexes in lanes.items()}
    tasks = {
        name: local_task(draw, agent, draw.competition.task(name), indexes)
        for name, indexes in lanes.items()
    }
    with Guard(agent, list(seeds.values())) as guard:
        try:
            if guard.needs_twins and may_fuse(draw, agent, lanes):
                return play_fused_with_twin(_play, guard, draw, lanes, tasks, seeds, show)
            return _play(
                draw, lanes, lambda name: guard.player(tasks[name], seeds[name]), show, cores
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

            player = ApartPlayer(guard.template, tasks[name], seeds[name], places)
            part = {name: [lanes[name][place] for place in places]}
            return _play(draw, part, lambda name: player, show_part)[name]

        outcomes = {}
        for name, indexes in lanes.items():
            parts = [play_apart(name, at) for at in range(0, len(indexes), at_once)]
            outcomes[name] = join_outcomes(parts)
        return outcomes


def _play(
    draw: Draw,
    lanes: Mapping[str, Sequence[int]],
    player_of: Callable[[str], Player],
    show: Callable[[Sequence[float]], None],
    cores: int = 1,
) -> dict[str, Outcome]:
    """A compiled agent on a compiled domain runs inside the engine's loop, for the same scores."""
    engines: dict[str, Lanes] = {}
    seats, fused, shown = [], [], 0.0

    def watch() -> None:
        nonlocal shown
        if (now := time.monotonic()) - shown > _SHOW_SECONDS:
            shown = now
            show([engine.progress for engine in engines.values()])

    with ExitStack() as closing:
        for name, indexes in lanes.items():
            player = player_of(name)
            closing.callback(player.close)
            engine = engines[name] = draw.open(draw.competition.task(name), indexes, cores=cores)
            closing.callback(engine.close)
            if engine.domain.compiled and (parts := _fusable(player)):
                fused.append((engine, parts))
            else:
                seats.append(Seat(player, LocalStepper(engine)))
        for engine, parts in fused:
            play_fused(engine, parts, watch)
        play(seats, lambda: show([engine.progress for engine in engines.values()]))
    return {name: Outcome.of(engine) for name, engine in engines.items()}


def _fusable(player: Player) -> Fusable | None:
    """Ask the agent's class: a wrapper that forwards attributes has an `act` of its own."""
    if not isinstance(player, BatchPlayer):
        return None
    take_apart = getattr(type(player.agent), "_fusable", None)
    return take_apart(player.agent) if take_apart else None
