"""Turns spaces that Stable-Baselines3 does not take into ones that it does.

Pictures stay pictures, and the rest of an observation becomes one vector. An action is made from a
vector of numbers between -1 and 1. Text is barely used: change that if it matters in your task.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.wrappers import TransformAction, TransformObservation

_TEXT_BYTES = 64


def is_picture(space: Any) -> bool:
    """Whether it is large enough for the convolutions of `CnnPolicy`."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) != 3:
        return False
    return bool(sorted(space.shape)[1] >= 36 and not space.low.any() and space.high.min() == 255)


def takes_observations(space: Any) -> bool:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(space.start) and np.ndim(space.start) <= 1
    if isinstance(space, spaces.MultiBinary):
        return isinstance(space.n, int)
    return isinstance(space, spaces.Box) and space.shape != ()


def takes_actions(space: Any) -> bool:
    if isinstance(space, spaces.Box):
        return space.shape != () and np.dtype(space.dtype).kind == "f" and space.is_bounded()
    return takes_observations(space)


def adapt(env: Env[Any, Any]) -> Env[Any, Any]:
    """The environment as the network sees it."""
    seen, actions = env.observation_space, env.action_space
    if not takes_observations(seen):
        parts: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255, own.shape, np.uint8)
            if own.dtype == np.uint8
            else spaces.Box(-np.inf, np.inf, own.shape)
            for name, own in to_network(seen, seen.sample()).items()
        }
        env = TransformObservation(env, lambda own: to_network(seen, own), spaces.Dict(parts))
    if not takes_actions(actions):
        numbers = spaces.Box(-1, 1, (spaces.flatdim(actions),))
        env = TransformAction(env, lambda own: from_network(actions, own), numbers)
    return env


def to_network(space: Any, observation: Any) -> Any:
    if takes_observations(space):
        return observation
    parts: dict[str, Any] = {}
    numbers = []
    for leaf, value in _leaves(space, observation):
        if is_picture(leaf):
            parts[f"picture{len(parts)}"] = value
        elif isinstance(leaf, spaces.Text):
            text = value.encode()[:_TEXT_BYTES].ljust(_TEXT_BYTES)
            numbers.append(np.frombuffer(text, np.uint8) / 255)
        else:
            numbers.append(np.asarray(spaces.flatten(leaf, value)))
    return parts | ({"numbers": np.concatenate(numbers, dtype=np.float32)} if numbers else {})


def from_network(space: Any, action: Any) -> Any:
    return action if takes_actions(space) else _action(space, iter(action))


def _leaves(space: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _leaves(space.spaces[key], value[key])  # type: ignore[index]
    else:
        yield space, value


def _action(space: Any, numbers: Iterator[float]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _action(part, numbers) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_action(part, numbers) for part in space.spaces)
    own = np.fromiter(numbers, float, spaces.flatdim(space))
    if isinstance(space, spaces.Text):
        return min(space.character_set) * space.min_length
    if isinstance(space, spaces.Discrete):
        return int(space.start + own.argmax())
    if isinstance(space, spaces.MultiDiscrete):
        chosen = [part.argmax() for part in np.split(own, space.nvec.cumsum()[:-1])]
        return (space.start + np.reshape(chosen, space.shape)).astype(space.dtype)
    if isinstance(space, spaces.MultiBinary):
        return (own > 0).astype(space.dtype).reshape(space.shape)
    own, low, high = own.reshape(space.shape), space.low.astype(float), space.high.astype(float)
    if space.is_bounded():
        own = low + (own + 1) / 2 * (high - low)
    return np.array(
        np.clip(own if space.dtype.kind == "f" else own.round(), low, high), space.dtype
    )
