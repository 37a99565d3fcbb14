"""Plays an agent through lanes that live in this process."""

from collections.abc import Callable, Mapping, Sequence

from blindtrial_eval.draws import Draw
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.loop import LocalStepper, Seat, play
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.result import Outcome


def play_locally(
    draw: Draw,
    agent: Agent,
    lanes: Mapping[str, Sequence[int]],
    seed: int,
    show: Callable[[Sequence[float]], None] = lambda shares: None,
) -> dict[str, Outcome]:
    """Play these lanes of each named task. `show` is given each task's progress now and then."""
    engines, seats = {}, []
    for name, indexes in lanes.items():
        task = draw.competition.task(name)
        player = make_player(agent, draw.competition.public_task(task), lane_seeds(seed, indexes))
        engines[name] = draw.open(task, indexes)
        seats.append(Seat(player, LocalStepper(engines[name])))
    play(seats, lambda: show([engine.progress for engine in engines.values()]))
    return {name: Outcome.of(engine) for name, engine in engines.items()}
