"""Spares Atari games the reloading of their ROM at every seeded reset.

ALE takes a seed only as it loads a ROM, which costs as much as 250 steps. Freshly loaded games
differ by seed only in their Mersenne Twister, so we restore the first with another twister. A saved
state is a header, the emulator's part, which ends with the twister, and a trailer.
"""

import struct
import sys
from typing import Any

import numpy as np

_LENGTH = struct.Struct("<I")
_HEADER_BYTES, _TRAILER_BYTES = 24, 8


def quicken_resets(game: Any, *, is_fresh: bool = False) -> None:
    """Anything but ALE's own class is left alone. `is_fresh` says that it has never been reset."""
    module = sys.modules.get("ale_py.env")
    if type(game) is getattr(module, "AtariEnv", None):
        game.load_game = _Loader(game)
        if is_fresh:
            game.load_game.keep()


class _Loader:
    """It goes on reloading if ALE saves in another way, or the game draws numbers as it loads."""

    def __init__(self, game: Any) -> None:
        self._game = game
        self._parts: tuple[bytes, bytes, bytes] | None = None

    def __call__(self) -> None:
        if self._parts:
            state = _joined(self._parts, _twister(self._game))
            self._game.ale.restoreState(sys.modules["ale_py"].ALEState(state))
        else:
            type(self._game).load_game(self._game)
            self.keep()

    def keep(self) -> None:
        """Keep the state of a game that has just been loaded."""
        state = self._game.ale.cloneState(include_rng=True).serialize()
        twister = _twister(self._game)
        emulator = state[_HEADER_BYTES + _LENGTH.size : -len(twister) - _TRAILER_BYTES]
        parts = state[:_HEADER_BYTES], emulator, state[-_TRAILER_BYTES:]
        self._parts = parts if _joined(parts, twister) == state else None


def _joined(parts: tuple[bytes, bytes, bytes], twister: bytes) -> bytes:
    header, emulator, trailer = parts
    return header + _counted(emulator + twister) + trailer


def _twister(game: Any) -> bytes:
    """As C++ writes a `std::mt19937` that has just been seeded."""
    state: Any = np.random.RandomState(game.ale.getInt("random_seed") % 2**32).get_state()
    return _counted(" ".join(map(str, [*state[1].tolist(), state[2]])).encode())


def _counted(data: bytes) -> bytes:
    return _LENGTH.pack(len(data)) + data
