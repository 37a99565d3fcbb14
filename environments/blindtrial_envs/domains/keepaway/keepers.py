"""What a keeper does in each cycle. Only the choice between holding and passing is the agent's."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.keepaway.geometry import kernel, length
from blindtrial_envs.domains.keepaway.interception import fastest_keeper, intercept
from blindtrial_envs.domains.keepaway.kicks import hold, pass_to
from blindtrial_envs.domains.keepaway.moves import face, run_to
from blindtrial_envs.domains.keepaway.positioning import open_point
from blindtrial_envs.domains.keepaway.state import BALL, FIRST_KEEPER, NOBODY, Command

_HOLD_MARGIN = 0.7
_NEAR_ENOUGH = 1.5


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
            return hold(game, view, player, _HOLD_MARGIN)
        return 0.0, 0.0, pass_to(game, view, player, view[game.receiver].position)
    fastest, source = fastest_keeper(game, view)
    if fastest == player:
        return intercept(game, view, player)
    point = open_point(game, view, player, source)
    if length(point - view[player].position) < _NEAR_ENOUGH:
        return face(view[player], view[BALL].position)
    return run_to(view[player], point)
