"""Joins players to lanes that live in this process."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from blindtrial_envs.engine.fused import Fusable, play_fused
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_eval.draws import Draw
from blindtrial_eval.play.loop import LocalStepper, Seat, play
from blindtrial_eval.play.players import BatchPlayer, Player
from blindtrial_eval.play.result import Outcome

_SHOW_SECONDS = 0.1


def play_engines(
    draw: Draw,
    lanes: Mapping[str, Sequence[int]],
    player_of: Callable[[str], Player],
    show: Callable[[Sequence[float]], None],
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
            engine = engines[name] = draw.open(draw.competition.task(name), indexes)
            closing.callback(engine.close)
            if engine.compiled and (parts := _fusable(player)):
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
