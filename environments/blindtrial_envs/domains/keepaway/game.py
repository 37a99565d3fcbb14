"""Plays cycles from one decision to the next.

`kick_off` and `play_on` are compiled once, for every team size and every loop that calls them.
Numba copies whatever a loop calls into that loop and optimizes it again, which for a whole game
takes many times as long as the loop itself. A call by symbol, as into a C library, copies nothing.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding
from numba import cfunc, from_dtype, types
from numba.core.compiler_lock import global_compiler_lock

from blindtrial_envs.compiling import Record, can_cache, name_for_cache
from blindtrial_envs.domains.keepaway.physics import REACH, move_all
from blindtrial_envs.domains.keepaway.players import keeper_command, keeper_on_ball, taker_command
from blindtrial_envs.domains.keepaway.referee import judge, line_up
from blindtrial_envs.domains.keepaway.sight import update_beliefs
from blindtrial_envs.domains.keepaway.state import FIRST_KEEPER, GAME, NOBODY, PLAYING
from blindtrial_envs.domains.keepaway.variables import describe
from blindtrial_envs.streams import STREAM, integer


def _kick_off(game: Record, at_random: bool, stream: Record) -> None:
    """Line up and let everyone look. The ball starts out of anyone's reach."""
    game.clock, game.paid, game.ending = 0, 0.0, PLAYING
    game.holder = game.receiver = NOBODY
    line_up(game, at_random, stream)
    game.blind_phase = integer(stream, 3) if at_random else 0
    update_beliefs(game, stream)


def _play_on(game: Record, cycles: int, stream: Record) -> None:
    """Play until a keeper must decide or the episode ends, but at most that many cycles."""
    for _ in range(cycles):
        if game.ending != PLAYING:
            return
        for i in range(FIRST_KEEPER, game.bodies):
            command = game.commands[i]
            command.dash, command.turn, command.kick = (
                keeper_command(game, i) if i < game.first_taker else taker_command(game, i)
            )
        move_all(game, stream)
        game.clock += 1
        judge(game)
        update_beliefs(game, stream)

        keeper, distance = keeper_on_ball(game)
        holder = keeper if distance <= REACH else NOBODY
        # A pass goes on, with no new decision, for as long as the passer has the ball.
        if holder != game.holder:
            game.holder, game.receiver = holder, NOBODY
        if game.ending != PLAYING or (holder != NOBODY and game.receiver == NOBODY):
            describe(game, keeper)
            return


class _Linked:
    """Kernels use `call`. No loop that does may be compiled or read from disk before `load`."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self._function, self._signature = function, types.void(*arguments)
        self._symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self._compiled = None
        self.call = types.ExternalFunction(self._symbol, self._signature)

    def load(self) -> None:
        with global_compiler_lock:
            if self._compiled is None:
                name_for_cache(self._function)
                cache = can_cache(self._function)
                compiled = cfunc(self._signature, cache=cache, error_model="numpy")(self._function)
                llvmlite.binding.add_symbol(self._symbol, compiled.address)
                self._compiled = compiled


_KICK_OFF = _Linked(_kick_off, from_dtype(GAME), types.boolean, from_dtype(STREAM))
_PLAY_ON = _Linked(_play_on, from_dtype(GAME), types.int64, from_dtype(STREAM))
kick_off, play_on = _KICK_OFF.call, _PLAY_ON.call


def load() -> None:
    _KICK_OFF.load()
    _PLAY_ON.load()
