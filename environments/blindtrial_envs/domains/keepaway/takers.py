"""The takers' fixed policy: the two nearest charge the ball, and any others block passes."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import kernel, length
from blindtrial_envs.domains.keepaway.interception import fastest_keeper, intercept
from blindtrial_envs.domains.keepaway.kicks import hold
from blindtrial_envs.domains.keepaway.moves import face, run_to
from blindtrial_envs.domains.keepaway.physics import REACH
from blindtrial_envs.domains.keepaway.positioning import marking_point
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER, Command, nearest

_HOLD_MARGIN = 0.3
_CHARGERS = 2


@kernel
def taker_command(game: Record, player: int) -> Command:
    view = game.beliefs[player]
    me, ball = view[player], view[BALL].position
    distance, nearer_takers = length(ball - me.position), 0
    for i in range(game.first_taker, game.bodies):
        nearer_takers += length(ball - view[i].position) < distance
    if nearer_takers == 0 and distance <= REACH:
        return hold(game, view, player, _HOLD_MARGIN)
    if nearer_takers >= _CHARGERS:
        return run_to(me, marking_point(game, view, fastest_keeper(game, view)[0]))
    closest, least = nearest(view, FIRST_KEEPER, game.bodies, ball)
    if closest >= game.first_taker and least <= REACH:
        return face(me, ball)
    return intercept(game, view, player)
