"""Where to stand without the ball: keepers get open for a pass, and spare takers block one."""

import math

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import direction, kernel, length
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER

# Keepers choose among a grid of points that leaves this share of the field free on each side.
_GRID, _MARGIN = 5, 0.15
_CONE_WIDTH = 0.3
_MARKING_DISTANCE = 4.0


@kernel
def takers_in_cone(game: Record, view: Record, source: complex, target: complex) -> int:
    """How many takers stand in the way of a pass."""
    aim, distance, count = direction(target - source), length(target - source), 0
    for i in range(game.first_taker, game.bodies):
        taker = (view[i].position - source) * aim.conjugate()
        if abs(taker.imag) < _CONE_WIDTH * taker.real and length(taker) < distance:
            count += 1
    return count


@kernel
def open_point(game: Record, view: Record, player: int, source: complex) -> complex:
    """The least crowded point that a pass from `source` could reach; else the centre."""
    spacing = game.field_size * (1.0 - 2.0 * _MARGIN) / (_GRID - 1)
    best, least = 0.0j, math.inf
    for k in range(_GRID * _GRID):
        point = spacing * complex(k // _GRID - _GRID // 2, k % _GRID - _GRID // 2)
        crowding = 0.0
        for i in range(FIRST_KEEPER, game.bodies):
            if i != player:
                crowding += 1.0 / max(length(view[i].position - point), 1e-9)
        if crowding < least and takers_in_cone(game, view, source, point) == 0:
            best, least = point, crowding
    return best


@kernel
def marking_point(game: Record, view: Record, with_ball: int) -> complex:
    """Between the ball and the most open of the other keepers."""
    ball, marked, fewest = view[BALL].position, 0.0j, game.bodies
    for i in range(FIRST_KEEPER, game.first_taker):
        count = takers_in_cone(game, view, ball, view[i].position)
        if i != with_ball and count < fewest:
            marked, fewest = view[i].position, count
    return marked + _MARKING_DISTANCE * direction(ball - marked)
