"""What each player believes. It sees all round, coarsely, and in two cycles out of three.

A player always knows its own position, velocity and facing exactly.
"""

import math

import numpy as np

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import bearing, direction, heading, kernel, length
from blindtrial_envs.domains.keepaway.physics import (
    BALL_DECAY,
    PLAYER_DECAY,
    REACH,
    glide,
    kick_push,
    pushed,
)
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER, nearest, opponents
from blindtrial_envs.streams import uniform

# The steps that sight is rounded to. `sight_noise` multiplies them all.
_LOG_DISTANCE_STEP, _DISTANCE_STEP, _BEARING_STEP = 0.1, 0.1, 1.0
_APPROACH_STEP, _SWING_STEP = 0.02, math.radians(0.1)
# A velocity is always seen up to this distance, and never from twice as far.
_CLEAR_SIGHT = 20.0
_NEAREST, _FINEST_STEP = 1e-10, 1e-100


@kernel
def _rounded(x: float, step: float) -> float:
    return step * float(np.rint(x * (1.0 / step))) if step > _FINEST_STEP else x


@kernel
def seen_distance(distance: float, noise: float) -> float:
    coarse = math.exp(_rounded(math.log(distance), noise * _LOG_DISTANCE_STEP))
    return _rounded(coarse, noise * _DISTANCE_STEP)


@kernel
def glimpse(viewer: Record, body: Record, noise: float) -> tuple[complex, complex]:
    """The position and velocity that a body appears to have."""
    offset = body.position - viewer.position
    distance = max(length(offset), _NEAREST)
    seen = seen_distance(distance, noise)
    angle, towards = bearing(offset, viewer.facing), direction(offset)
    ray = seen * towards * heading(_rounded(angle, noise * _BEARING_STEP) - angle)
    # How fast the distance grows, as a share of itself, and how fast the bearing turns.
    rates = (body.velocity - viewer.velocity) * towards.conjugate() * (1.0 / distance)
    approach = _rounded(rates.real, noise * _APPROACH_STEP)
    swing = _rounded(rates.imag, noise * _SWING_STEP)
    return viewer.position + ray, viewer.velocity + ray * complex(approach, swing)


@kernel
def _copy(body: Record, belief: Record) -> None:
    belief.position, belief.velocity = body.position, body.velocity
    belief.facing, belief.pace = body.facing, body.pace


@kernel
def _extrapolate(game: Record, player: int) -> None:
    """Let everything roll on for a cycle. The player knows of no kick but its own."""
    view = game.beliefs[player]
    push = kick_push(view[player], view[BALL].position, game.commands[player].kick)
    view[BALL].velocity = pushed(view[BALL].velocity, push)
    for i in range(game.bodies):
        glide(view[i], BALL_DECAY if i == BALL else PLAYER_DECAY)


@kernel
def _look(game: Record, player: int, stream: Record) -> None:
    viewer = game.world[player]
    for i in range(game.bodies):
        belief = game.beliefs[player, i]
        expected = belief.velocity if game.clock else 0.0j
        _copy(game.world[i], belief)
        if i != player and game.sight_noise > 0.0:
            belief.position, belief.velocity = glimpse(viewer, game.world[i], game.sight_noise)
            beyond = length(belief.position - viewer.position) - _CLEAR_SIGHT
            if beyond > 0.0 and uniform(stream, 0.0, _CLEAR_SIGHT) < beyond:
                belief.velocity = expected


@kernel
def update_beliefs(game: Record, stream: Record) -> None:
    blind = game.stale_sight and game.clock > 0 and game.clock % 3 == game.blind_phase
    for player in range(FIRST_KEEPER, game.bodies):
        view = game.beliefs[player]
        if game.clock > 0:
            _extrapolate(game, player)
        if blind:
            _copy(game.world[player], view[player])
        else:
            _look(game, player, stream)
        # An opponent who has the ball could send it anywhere. Without this rule takers chase
        # where each touch seems to send it, and a keeper can hold for ever.
        ball = view[BALL]
        first, end = opponents(game, player)
        mine = length(ball.position - view[player].position) <= REACH
        if not mine and nearest(view, first, end, ball.position)[1] <= REACH:
            ball.velocity = 0.0j
