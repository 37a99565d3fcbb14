"""Turning and running to a point: the skills that the others are built from."""

import numpy as np

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import bearing, clipped, kernel, length
from blindtrial_envs.domains.keepaway.physics import (
    BALL_DECAY,
    DASH_RATE,
    FULL_POWER,
    FULL_TURN,
    INERTIA,
    PLAYER_DECAY,
    PLAYER_TOP_SPEED,
)
from blindtrial_envs.domains.keepaway.state import Command

# A player runs on as long as its goal is within this many degrees of straight ahead.
_STRAIGHT = 7.0
HORIZON = 30  # cycles that a player looks ahead
# How far a body coasts in 0, 1, 2… cycles, for each unit of its velocity.
PLAYER_COAST, BALL_COAST = (
    np.array([(1.0 - decay**cycles) / (1.0 - decay) for cycles in range(HORIZON + 1)])
    for decay in (PLAYER_DECAY, BALL_DECAY)
)


@kernel
def turn_moment(velocity: complex, angle: float) -> float:
    return clipped(angle * (1.0 + INERTIA * length(velocity)), FULL_TURN)


@kernel
def dash_power(velocity: complex, facing: complex, pace: float, way: complex, cycles: int) -> float:
    """The dash after which a player would coast level with the end of `way` in that many cycles."""
    ahead = (way * facing.conjugate()).real
    wanted = min(pace * PLAYER_TOP_SPEED, ahead * (1.0 / PLAYER_COAST[cycles]))
    speed = (velocity * facing.conjugate()).real
    return clipped((wanted - speed) * (1.0 / (pace * DASH_RATE)), FULL_POWER)


@kernel
def face(me: Record, point: complex) -> Command:
    angle = bearing(point - me.position - me.velocity, me.facing)
    return 0.0, turn_moment(me.velocity, angle), 0.0j


@kernel
def dash_to(me: Record, point: complex) -> Command:
    return dash_power(me.velocity, me.facing, me.pace, point - me.position, 1), 0.0, 0.0j


@kernel
def run_to(me: Record, point: complex) -> Command:
    resting = me.position + me.velocity * (1.0 / (1.0 - PLAYER_DECAY))
    angle = bearing(point - resting, me.facing)
    if abs(angle) <= _STRAIGHT:
        return dash_to(me, point)
    drag = INERTIA * length(me.velocity)
    if abs(angle) > FULL_TURN / (1.0 + drag) + FULL_TURN / (1.0 + PLAYER_DECAY * drag):
        return dash_to(me, me.position)  # two turns would not do, so brake first
    return 0.0, turn_moment(me.velocity, angle), 0.0j
