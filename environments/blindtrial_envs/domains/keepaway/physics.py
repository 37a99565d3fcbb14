"""How commands move the players and the ball, with the constants of soccer server 11.1."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import (
    bearing,
    capped,
    clipped,
    direction,
    heading,
    kernel,
    length,
)
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER
from blindtrial_envs.streams import uniform

PLAYER_RADIUS, BALL_RADIUS, KICK_MARGIN = 0.3, 0.085, 0.7
CONTACT = PLAYER_RADIUS + BALL_RADIUS
REACH = CONTACT + KICK_MARGIN
PLAYER_DECAY, BALL_DECAY = 0.4, 0.94
PLAYER_NOISE, BALL_NOISE = 0.1, 0.05
PLAYER_TOP_SPEED, BALL_TOP_SPEED = 1.2, 2.7
FULL_POWER, DASH_RATE, KICK_RATE = 100.0, 0.006, 0.027
FULL_TURN, INERTIA = 180.0, 5.0

_COLLISION_PASSES, _REBOUND = 10, -0.1
# Bodies that were just set apart must not count as overlapping through rounding.
_SLACK = 1e-9


@kernel
def kick_rate(player: Record, ball: complex) -> float:
    """The ball's acceleration for each unit of power: less behind the player, and further off."""
    offset = ball - player.position
    behind = abs(bearing(offset, player.facing)) / 180.0
    return KICK_RATE * (1.0 - 0.25 * behind - 0.25 * (length(offset) - CONTACT) / KICK_MARGIN)


@kernel
def dashed(velocity: complex, facing: complex, pace: float, power: float) -> complex:
    push = pace * DASH_RATE * clipped(power, FULL_POWER)
    return capped(velocity + push * facing, pace * PLAYER_TOP_SPEED)


@kernel
def turned(velocity: complex, facing: complex, moment: float) -> complex:
    return facing * heading(moment / (1.0 + INERTIA * length(velocity)))


@kernel
def kick_push(player: Record, ball: complex, kick: complex) -> complex:
    """What a kick adds to the ball's velocity: nothing, if the ball is out of reach."""
    if kick == 0.0 or length(ball - player.position) > REACH:
        return 0.0j
    return kick_rate(player, ball) * capped(kick, FULL_POWER)


@kernel
def pushed(velocity: complex, push: complex) -> complex:
    if push == 0.0:
        return velocity
    return capped(velocity + capped(push, BALL_TOP_SPEED), BALL_TOP_SPEED)


@kernel
def glide(body: Record, decay: float) -> None:
    body.position += body.velocity
    body.velocity *= decay


@kernel
def _jitter(body: Record, noise: float, stream: Record) -> None:
    most = noise * length(body.velocity)
    body.velocity += complex(uniform(stream, -most, most), uniform(stream, -most, most))


@kernel
def collide(world: Record, bodies: int) -> None:
    """Set overlapping bodies apart. Only where they ended counts, so a fast ball passes through."""
    struck = 0  # a bit for each body
    for _ in range(_COLLISION_PASSES):
        overlapping = 0
        for i in range(bodies):
            apart = CONTACT if i == BALL else 2.0 * PLAYER_RADIUS
            for j in range(i + 1, bodies):
                offset = world[j].position - world[i].position
                if length(offset) < apart - _SLACK:
                    middle, half = world[i].position + 0.5 * offset, 0.5 * apart * direction(offset)
                    world[i].position, world[j].position = middle - half, middle + half
                    overlapping |= 1 << i | 1 << j
        if not overlapping:
            break
        struck |= overlapping
    for i in range(bodies):
        if struck >> i & 1:
            world[i].velocity *= _REBOUND


@kernel
def move_all(game: Record, stream: Record) -> None:
    """Carry out every player's command at once."""
    ball, noise, push = game.world[BALL], game.actuator_noise, 0.0j
    for i in range(FIRST_KEEPER, game.bodies):
        player, command = game.world[i], game.commands[i]
        push += kick_push(player, ball.position, command.kick)
        # Drawn whatever the command, so that one player's choice does not shift another's noise.
        slip = 1.0 + noise * uniform(stream, -PLAYER_NOISE, PLAYER_NOISE)
        if command.turn != 0.0:
            moment = slip * clipped(command.turn, FULL_TURN)
            player.facing = turned(player.velocity, player.facing, moment)
        if command.dash != 0.0:
            player.velocity = dashed(player.velocity, player.facing, player.pace, command.dash)
        _jitter(player, noise * PLAYER_NOISE, stream)
        glide(player, PLAYER_DECAY)
    ball.velocity = pushed(ball.velocity, push)
    _jitter(ball, noise * BALL_NOISE, stream)
    glide(ball, BALL_DECAY)
    collide(game.world, game.bodies)
