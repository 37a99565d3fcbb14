"""Holding and passing. A kick is planned from beliefs, so it seldom lands quite as meant.

A kick is a vector: its length is the power, and it points the way the ball is pushed.
"""

import math

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import (
    bearing,
    capped,
    clipped,
    direction,
    kernel,
    length,
)
from blindtrial_envs.domains.keepaway.moves import face
from blindtrial_envs.domains.keepaway.physics import (
    BALL_DECAY,
    BALL_TOP_SPEED,
    CONTACT,
    FULL_POWER,
    KICK_MARGIN,
    KICK_RATE,
    REACH,
    kick_rate,
)
from blindtrial_envs.domains.keepaway.state import BALL, Command, nearest, opponents

ARRIVAL_SPEED = 1.2
# How far out in the kickable margin the ball is put, to set up a pass.
_TEE = 0.16
_EIGHTH_TURN = complex(math.sqrt(0.5), math.sqrt(0.5))
_GOAL = 52.5  # the keepers' target on a full pitch; the takers' is opposite


@kernel
def set_velocity(me: Record, ball: Record, wanted: complex) -> complex:
    """If no kick gives the ball that velocity, keep its direction and lose speed."""
    rate = kick_rate(me, ball.position)
    kick: complex = (wanted - ball.velocity) * (1.0 / rate)
    if length(kick) <= FULL_POWER:
        return kick
    aim = direction(wanted)
    across = clipped((ball.velocity * aim.conjugate()).imag / (FULL_POWER * rate), 1.0)
    return FULL_POWER * aim * complex(math.sqrt(1.0 - across * across), -across)


@kernel
def freeze(me: Record, ball: Record) -> complex:
    """Stop the ball, or draw it in if that would leave it at the edge of reach."""
    rate = kick_rate(me, ball.position)
    kick = capped(-ball.velocity * (1.0 / rate), FULL_POWER)
    offset = ball.position - me.position - me.velocity
    if length(offset + ball.velocity + rate * kick) < 0.8 * REACH:
        return kick
    landing = direction(offset) * min(0.7 * REACH, length(offset) - 0.1)
    return set_velocity(me, ball, landing - offset)


@kernel
def place(me: Record, ball: Record, side: complex, margin: float) -> complex:
    """Put the ball on that side of the player, that share of the way out to its reach."""
    target = me.position + me.velocity + (CONTACT + margin * KICK_MARGIN) * side
    kick = (target - ball.position - ball.velocity) * (1.0 / kick_rate(me, ball.position))
    if length(kick) > FULL_POWER and length(ball.velocity) > 0.1:
        return freeze(me, ball)
    return capped(kick, FULL_POWER)


@kernel
def hold(game: Record, view: Record, player: int, margin: float) -> Command:
    """Keep the ball on the side away from the nearest opponent."""
    me, ball = view[player], view[BALL]
    first, end = opponents(game, player)
    threat, distance = nearest(view, first, end, ball.position)
    side = me.facing
    if distance < 5.0:
        away = direction(me.position - view[threat].position)
        leaning = bearing(view[threat].facing, away)
        side = away * (_EIGHTH_TURN.conjugate() if leaning > 0.0 else _EIGHTH_TURN)
    # The benchmark players take this angle from the body, then use it as if from the x axis.
    settled = me.position + margin * side * me.facing.conjugate()
    next_offset = ball.position + ball.velocity - me.position - me.velocity
    if length(ball.position - settled) < 0.3 and length(next_offset) < 0.85 * REACH:
        return face(me, complex(_GOAL if player < game.first_taker else -_GOAL, 0.0))
    return 0.0, 0.0, place(me, ball, side, margin)


@kernel
def pass_speed(distance: float) -> float:
    """The first speed of a ball that has slowed to the arrival speed after that distance."""
    growth = 1.0 / BALL_DECAY
    cycles = math.log(1.0 + distance * (growth - 1.0) / ARRIVAL_SPEED) / math.log(growth)
    return ARRIVAL_SPEED * growth ** math.floor(cycles + 0.5)


@kernel
def pass_to(game: Record, view: Record, player: int, target: complex) -> complex:
    """Send the ball, or tee it up if no kick would send it well enough."""
    me, ball = view[player], view[BALL]
    aim, speed = direction(target - ball.position), pass_speed(length(target - ball.position))
    if length(ball.position + speed * aim - me.position - me.velocity) < CONTACT:
        # It would land on the passer, so drop it short or send it beyond.
        level = abs(((me.position - ball.position) * aim.conjugate()).real)
        speed = level - CONTACT if speed < level else level + CONTACT
    rate, kick = kick_rate(me, ball.position), set_velocity(me, ball, speed * aim)
    if speed <= BALL_TOP_SPEED:
        power = length(speed * aim - ball.velocity) / rate
        first, end = opponents(game, player)
        pressed = nearest(view, first, end, ball.position)[1] < 2.0
        if power <= (130.0 if pressed else 105.0):
            return kick
    elif length(ball.velocity + rate * kick) > 0.85 * BALL_TOP_SPEED:
        return kick
    elif rate > 0.85 * KICK_RATE:
        return freeze(me, ball)
    return place(me, ball, me.facing, _TEE)
