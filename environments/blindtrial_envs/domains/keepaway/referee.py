"""Where an episode starts, and when it ends."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import direction, heading, kernel
from blindtrial_envs.domains.keepaway.physics import REACH
from blindtrial_envs.domains.keepaway.state import (
    BALL,
    FIRST_KEEPER,
    OUT,
    TAKEN,
    TIME_UP,
    nearest,
)
from blindtrial_envs.streams import integer, uniform

# Players start within this of their corner's two lines, and the ball this far from its own two.
_CORNER_BOX, _BALL_INSET = 3.0, 4.0
_KEEPER_CORNERS, _TAKER_CORNER = (-1.0 - 1.0j, 1.0 - 1.0j, 1.0 + 1.0j), -1.0 + 1.0j
TURNOVER_CYCLES = 4


@kernel
def _in_corner(corner: complex, field_size: float, inset: complex) -> complex:
    return 0.5 * field_size * corner - complex(corner.real * inset.real, corner.imag * inset.imag)


@kernel
def line_up(game: Record, at_random: bool, stream: Record) -> None:
    keepers, takers = game.first_taker - FIRST_KEEPER, game.bodies - game.first_taker
    shift = integer(stream, keepers) if at_random else 0
    for i in range(FIRST_KEEPER, game.bodies):
        player = game.world[i]
        slot = (i - FIRST_KEEPER + shift) % keepers
        # Where the player stands in its box, each way from 0 to 1.
        if at_random:
            share = complex(uniform(stream, 0.0, 1.0), uniform(stream, 0.0, 1.0))
        elif i >= game.first_taker:
            along = (i - game.first_taker + 0.5) / takers
            share = complex(along, 1.0 - along)
        else:
            share = complex(0.5 if slot < len(_KEEPER_CORNERS) else slot % 2, 0.5)

        if i >= game.first_taker:
            player.position = _in_corner(_TAKER_CORNER, game.field_size, _CORNER_BOX * share)
        elif slot < len(_KEEPER_CORNERS):
            corner = _KEEPER_CORNERS[slot]
            player.position = _in_corner(corner, game.field_size, _CORNER_BOX * share)
        else:
            player.position = 2.0 * share - (1.0 + 1.0j)
        player.velocity = 0.0j
        player.facing = direction(-player.position)
        if at_random:
            player.facing = heading(uniform(stream, -180.0, 180.0))
    ball = game.world[BALL]
    ball.position = _in_corner(_KEEPER_CORNERS[0], game.field_size, _BALL_INSET * (1.0 + 1.0j))
    ball.velocity, ball.facing, ball.pace = 0.0j, 1.0 + 0.0j, 0.0
    game.taken_for = 0


@kernel
def judge(game: Record) -> None:
    """Look at the field after a cycle's movement."""
    ball = game.world[BALL].position
    if max(abs(ball.real), abs(ball.imag)) >= 0.5 * game.field_size:
        game.ending = OUT
    elif game.taken_for >= TURNOVER_CYCLES:
        game.ending = TAKEN
    elif game.clock >= game.last_cycle:
        game.ending = TIME_UP
    elif nearest(game.world, game.first_taker, game.bodies, ball)[1] <= REACH:
        game.taken_for += 1
    elif nearest(game.world, FIRST_KEEPER, game.first_taker, ball)[1] <= REACH:
        game.taken_for = 0
