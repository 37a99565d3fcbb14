"""Getting to a rolling ball, and telling who will get there first."""

import math

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import bearing, kernel, length, squared_length
from blindtrial_envs.domains.keepaway.moves import (
    BALL_COAST,
    HORIZON,
    PLAYER_COAST,
    dash_power,
    dash_to,
    face,
    turn_moment,
)
from blindtrial_envs.domains.keepaway.physics import (
    DASH_RATE,
    FULL_POWER,
    PLAYER_DECAY,
    REACH,
    dashed,
    turned,
)
from blindtrial_envs.domains.keepaway.state import (
    BALL,
    FIRST_KEEPER,
    NOBODY,
    Command,
    nearest,
    opponents,
)

_PATIENCE = 3  # cycles that it will wait for a surer interception
_CLOSE_CYCLES, _PRESSED = 3, 3.0
_SAFE_REACH = 0.95 * REACH
_CRUISING_SPEED = FULL_POWER * DASH_RATE / (1.0 - PLAYER_DECAY)


@kernel
def rolled(ball: complex, velocity: complex, cycles: int) -> complex:
    return ball + velocity * float(BALL_COAST[cycles])


@kernel
def chase(velocity: complex, facing: complex, pace: float, way: complex, cycles: int) -> Command:
    """The first command of a run along `way`: turn if it leads too far off course, else dash."""
    # Real: ahead of where the player would drift to. Imaginary: to one side.
    left = (way - velocity * PLAYER_COAST[min(cycles, 4)]) * facing.conjugate()
    square = squared_length(left)
    leeway = 0.9 if square <= 10.0**2 else 2.0 if square <= 20.0**2 else 3.0
    if abs(left.imag) > leeway * REACH or (left.real < 0.0 and square > 2.5**2):
        return 0.0, turn_moment(velocity, bearing(left, 1.0 + 0.0j)), 0.0j
    return dash_power(velocity, facing, pace, way, cycles), 0.0, 0.0j


@kernel
def miss(player: Record, point: complex, cycles: int) -> float:
    """How far from the point a chase of that many cycles would end; infinite if it is hopeless."""
    way, velocity, facing = point - player.position, player.velocity, player.facing
    sprint = player.pace * _CRUISING_SPEED * (cycles - PLAYER_DECAY * PLAYER_COAST[cycles])
    if length(way - velocity * PLAYER_COAST[cycles]) > REACH + sprint:
        return math.inf
    for done in range(cycles):
        power, moment, _ = chase(velocity, facing, player.pace, way, cycles - done)
        if moment != 0.0:
            facing = turned(velocity, facing, moment)
        else:
            velocity = dashed(velocity, facing, player.pace, power)
        way -= velocity
        velocity *= PLAYER_DECAY
    return length(way)


@kernel
def quickest(
    view: Record, first: int, end: int, ball: complex, velocity: complex, horizon: int
) -> tuple[int, int]:
    """Which of these players can reach a ball first, and when: NOBODY, if none within `horizon`."""
    for cycles in range(horizon + 1):
        point, best, least = rolled(ball, velocity, cycles), NOBODY, REACH
        for i in range(first, end):
            distance = miss(view[i], point, cycles)
            if distance <= least:
                best, least = i, distance
        if best != NOBODY:
            return best, cycles
    return NOBODY, horizon


@kernel
def fastest_keeper(game: Record, view: Record) -> tuple[int, complex]:
    """The keeper who should go for the ball, and where the ball will be when it arrives."""
    ball, velocity = view[BALL].position, view[BALL].velocity
    keeper, cycles = quickest(view, FIRST_KEEPER, game.first_taker, ball, velocity, HORIZON)
    taker, sooner = quickest(view, game.first_taker, game.bodies, ball, velocity, cycles - 1)
    if taker != NOBODY:
        stolen = rolled(ball, velocity, sooner)
        keeper, cycles = quickest(view, FIRST_KEEPER, game.first_taker, stolen, 0.0j, HORIZON)
    point = rolled(ball, velocity, cycles)
    if keeper == NOBODY:
        keeper = nearest(view, FIRST_KEEPER, game.first_taker, point)[0]
    return keeper, point


@kernel
def intercept(game: Record, view: Record, player: int) -> Command:
    me, ball, velocity = view[player], view[BALL].position, view[BALL].velocity
    cycles = max(quickest(view, player, player + 1, ball, velocity, HORIZON)[1], 1)

    if cycles < _CLOSE_CYCLES:
        first, end = opponents(game, player)
        if nearest(view, first, end, me.position)[1] < _PRESSED:
            lunge = dash_to(me, ball + velocity)
            landing = me.position + dashed(me.velocity, me.facing, me.pace, lunge[0])
            if length(ball + velocity - landing) < _SAFE_REACH:
                return lunge
        for wait in range(cycles, _CLOSE_CYCLES):
            drifted = me.position + me.velocity * PLAYER_COAST[wait]
            if length(rolled(ball, velocity, wait) - drifted) < _SAFE_REACH:
                return face(me, me.position + me.velocity + 1.0)  # the ball is coming anyway

    least = miss(me, rolled(ball, velocity, cycles), cycles)
    for later in range(cycles + 1, min(cycles + _PATIENCE, HORIZON) + 1):
        if least <= 0.5 * REACH:
            break
        distance = miss(me, rolled(ball, velocity, later), later)
        if distance < least:
            cycles, least = later, distance
    way = rolled(ball, velocity, cycles) - me.position
    return chase(me.velocity, me.facing, me.pace, way, cycles)
