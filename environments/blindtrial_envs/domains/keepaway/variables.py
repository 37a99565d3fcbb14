"""The state variables: distances and angles, as the keeper with the ball believes them."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import bearing, kernel, length
from blindtrial_envs.domains.keepaway.state import FIRST_KEEPER, nearest


@kernel
def _rank(view: Record, first: int, end: int, player: int, ranked: Record) -> None:
    """List one team in `ranked[first:end]`, the nearest to `player` first."""
    origin = view[player].position
    for i in range(first, end):
        distance, place = length(view[i].position - origin), i
        while place > first and (
            i == player or length(view[ranked[place - 1]].position - origin) > distance
        ):
            ranked[place] = ranked[place - 1]
            place -= 1
        ranked[place] = i


@kernel
def describe(game: Record, player: int) -> None:
    """Fill in the variables with `player` as K1."""
    view, ranked, variables = game.beliefs[player], game.ranked, game.variables
    _rank(view, FIRST_KEEPER, game.first_taker, player, ranked)
    _rank(view, game.first_taker, game.bodies, player, ranked)
    me, others, teammates = view[player].position, game.bodies - 2, game.first_taker - 2
    game.decider = player - FIRST_KEEPER

    variables[0] = length(me)
    for k in range(others):
        other = view[ranked[2 + k]].position
        variables[1 + k], variables[1 + others + k] = length(other - me), length(other)
    for k in range(teammates):
        teammate, angle = view[ranked[2 + k]].position, 180.0
        for i in range(game.first_taker, game.bodies):
            angle = min(angle, abs(bearing(view[i].position - me, teammate - me)))
        variables[1 + 2 * others + k] = nearest(view, game.first_taker, game.bodies, teammate)[1]
        variables[1 + 2 * others + teammates + k] = angle
