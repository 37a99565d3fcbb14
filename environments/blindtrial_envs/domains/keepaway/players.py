"""What keepers and takers do in each cycle. The agent only chooses to hold or to pass."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import kernel, length
from blindtrial_envs.domains.keepaway.interception import fastest_keeper, intercept
from blindtrial_envs.domains.keepaway.kicks import hold, pass_to
from blindtrial_envs.domains.keepaway.moves import face, run_to
from blindtrial_envs.domains.keepaway.physics import REACH
from blindtrial_envs.domains.keepaway.positioning import marking_point, open_point
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER, NOBODY, Command, nearest

_KEEPERS_HOLD_MARGIN = 0.7
_NEAR_ENOUGH = 1.5
_TAKERS_HOLD_MARGIN = 0.3
_CHARGERS = 2


@kernel
def keeper_on_ball(game: Record) -> tuple[int, float]:
    """The keeper who believes the ball nearest to itself, and how near."""
    best, least = NOBODY, 0.0
    for i in range(FIRST_KEEPER, game.first_taker):
        distance = length(game.beliefs[i, BALL].position - game.world[i].position)
        if best == NOBODY or distance < least:
            best, least = i, distance
    return best, least


@kernel
def keeper_command(game: Record, player: int) -> Command:
    view = game.beliefs[player]
    if player == game.holder:
        if game.receiver == NOBODY:
            return hold(game, view, player, _KEEPERS_HOLD_MARGIN)
        return 0.0, 0.0, pass_to(game, view, player, view[game.receiver].position)
    fastest, source = fastest_keeper(game, view)
    if fastest == player:
        return intercept(game, view, player)
    point = open_point(game, view, player, source)
    if length(point - view[player].position) < _NEAR_ENOUGH:
        return face(view[player], view[BALL].position)
    return run_to(view[player], point)


@kernel
def taker_command(game: Record, player: int) -> Command:
    """The two nearest takers charge the ball, and any others block passes."""
    view = game.beliefs[player]
    me, ball = view[player], view[BALL].position
    distance, nearer_takers = length(ball - me.position), 0
    for i in range(game.first_taker, game.bodies):
        nearer_takers += length(ball - view[i].position) < distance
    if nearer_takers == 0 and distance <= REACH:
        return hold(game, view, player, _TAKERS_HOLD_MARGIN)
    if nearer_takers >= _CHARGERS:
        return run_to(me, marking_point(game, view, fastest_keeper(game, view)[0]))
    closest, least = nearest(view, FIRST_KEEPER, game.bodies, ball)
    if closest >= game.first_taker and least <= REACH:
        return face(me, ball)
    return intercept(game, view, player)
