"""The field from above, a frame for every cycle. Players and the ball are drawn oversize.

Lanes keep only the state at each decision, so the cycles between two are played again.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from blindtrial_envs.compiling import Record, compile_loop
from blindtrial_envs.domain import RANDOM_START
from blindtrial_envs.domains.keepaway.game import kick_off, load, play_on
from blindtrial_envs.domains.keepaway.state import BALL, CYCLES_PER_SECOND, FIRST_KEEPER
from blindtrial_envs.domains.keepaway.teams import choose
from blindtrial_envs.drawing.shapes import (
    Artist,
    Circle,
    Line,
    Move,
    Point,
    Role,
    Scenery,
    Shape,
    rectangle,
)
from blindtrial_envs.engine.stepping import DYNAMICS
from blindtrial_envs.streams import seek

_SURROUND = 2.5
_PLAYER_RADIUS, _BALL_RADIUS = 0.5, 0.25
_NOSE_LENGTH, _NOSE_WIDTH = 0.8, 0.2


def _point(z: complex) -> Point:
    return float(z.real), float(z.imag)


def _scenery(theta: Record) -> Scenery:
    half = float(theta["field_size"]) / 2
    field, edge = rectangle("ground", -half, -half, half, half), half + _SURROUND
    lines = Line("guide", [*field.points, field.points[0]])
    return Scenery((-edge, -edge, edge, edge), [field, lines])


def _draw(game: Record, theta: Record) -> list[Shape]:
    shapes: list[Shape] = []
    world = game["world"]
    for i in range(FIRST_KEEPER, game["bodies"]):
        role: Role = "agent" if i < game["first_taker"] else "rival"
        position = world[i]["position"]
        nose = position + _NOSE_LENGTH * world[i]["facing"]
        shapes.append(Line(role, [_point(position), _point(nose)], _NOSE_WIDTH))
        shapes.append(Circle(role, _point(position), _PLAYER_RADIUS))
    return [*shapes, Circle("detail", _point(world[BALL]["position"]), _BALL_RADIUS)]


def _restart(game: Record, stream: Record, at_random: bool, action: int) -> None:
    """Go back to the start of the step for which the stream was last placed."""
    step, episode, trial = stream.counter[1], stream.counter[2], stream.counter[3]
    seek(stream, trial, episode, step, DYNAMICS)
    if step == 0:
        kick_off(game, at_random, stream)
    else:
        choose(game, action)


def _play_cycle(game: Record, stream: Record) -> None:
    play_on(game, 1, stream)


@cache
def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    load()
    return compile_loop(function)


def _cycles(before: Record, after: Record, theta: Record) -> Iterator[Record]:
    """The state as the step that led to `after` began, then after each cycle but the last."""
    game, stream = np.array([before["state"]])[0], np.array([after["stream"]])[0]
    at_random = bool(theta["start"] == RANDOM_START)
    _compiled(_restart)(game, stream, at_random, int(before["action"][0]))
    for _ in range(game["clock"], after["state"]["clock"]):
        yield game.copy()
        _compiled(_play_cycle)(game, stream)


def _opening(first: Record, theta: Record) -> Iterator[Record]:
    return _cycles(first, first, theta)


def _between(move: Move) -> Iterator[Record]:
    return islice(_cycles(move.before, move.after, move.theta), 1, None)


ARTIST = Artist(
    scenery=_scenery,
    draw=_draw,
    frame_seconds=1 / CYCLES_PER_SECOND,
    opening=_opening,
    between=_between,
)
