"""Who plays the other seats of a game."""

import pkgutil
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.spaces import Space, action_layout, find_mask, plain_space
from blindtrial_envs.step import RESTING

RANDOM = "random"
# The evaluator knows the forms of an agent. It is loaded by name, and only in a worker.
_FROM_A_FILE = "blindtrial_eval.play.opponents:FileOpponent"


class Opponent(Protocol):
    """It keeps one seat for as long as its environment lives."""

    def seed(self, seed: int) -> None:
        """Is called before each episode."""

    def turn(self, observation: Any, reward: float, flags: int, info: dict[str, Any]) -> Any:
        """Its action, which is ignored if the flags end the episode."""

    def close(self) -> None: ...


class RandomOpponent:
    """Draws evenly from the actions that the mask allows."""

    def __init__(self, actions: Space) -> None:
        self._layout = action_layout(actions)

    def seed(self, seed: int) -> None:
        self._chance = np.random.default_rng(seed)

    def turn(self, observation: Any, reward: float, flags: int, info: dict[str, Any]) -> Any:
        if flags & RESTING:
            return None
        shares = self._chance.random((1, self._layout.size))
        mask = _as_batch(find_mask(observation, info))
        return self._layout.read(self._layout.spread(shares, mask), 0)

    def close(self) -> None:
        pass


def _as_batch(mask: Any) -> Any:
    if isinstance(mask, dict):
        return {key: _as_batch(part) for key, part in mask.items()}
    if isinstance(mask, tuple) and not all(map(np.isscalar, mask)):
        return tuple(map(_as_batch, mask))
    return None if mask is None else np.asarray(mask)[None]


def make_opponent(name: Any, recipe: Recipe, observations: Any, actions: Any) -> Opponent:
    if name == RANDOM:
        return RandomOpponent(plain_space(actions))
    file = PurePosixPath(str(name).rpartition(":")[0])
    if file.suffix != ".py":
        raise InputError(f'an opponent is "{RANDOM}" or "file.py:Name", not {name!r:.80}')
    # A worker's folder is a copy of its runtime's files.
    is_inside = recipe.runtime is not None and not file.is_absolute() and ".." not in file.parts
    if not (is_inside and Path(file).is_file()):
        raise InputError(f"the opponent's file {file} must be among [tasks.runtime] files")
    make = pkgutil.resolve_name(_FROM_A_FILE)
    opponent: Opponent = make(name, recipe, plain_space(observations), plain_space(actions))
    return opponent
