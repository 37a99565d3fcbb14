"""Version 1 of a `gym:` domain plays an environment's own spaces as flat ones."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces.arrays import MAX_LABELS, box
from blindtrial_envs.spaces.flat import MAX_WIDTH
from blindtrial_envs.spaces.layout import Space


def flat_observation_space(space: Space) -> Space:
    if isinstance(space, Discrete):
        return _flat_labels(int(space.n))
    try:
        flattenable = space.is_np_flattenable
    except NotImplementedError:
        flattenable = False
    if not flattenable:
        raise InputError(
            f"its observation space, {space!r:.100}, has no fixed size, so it cannot be "
            "flattened; wrap the environment to give it a Box"
        )
    _check_width(gymnasium.spaces.flatdim(space))
    flat: Any = space if isinstance(space, Box) else gymnasium.spaces.flatten_space(space)
    return box(flat.low, flat.high)


def flat_action_space(space: Space) -> Space:
    if isinstance(space, Box):
        _check_width(space.low.size)
        return box(space.low, space.high)
    if isinstance(space, Discrete):
        return _flat_labels(int(space.n))
    if isinstance(space, MultiDiscrete | MultiBinary):
        return _flat_labels(math.prod(_counts(space)))
    raise InputError(
        f"its action space is a {type(space).__name__}; "
        "only Box, Discrete, MultiDiscrete and MultiBinary actions can be played"
    )


def flatten_observation(space: Space, observation: Any) -> NDArray[Any]:
    """An observation of the environment's own space, as a flat vector."""
    if isinstance(space, Discrete):
        label = int(observation) - int(space.start)
        if not 0 <= label < space.n:
            raise ValueError(f"the observation {observation} is not in {space}")
        return np.array([label])
    flat = observation if isinstance(space, Box) else gymnasium.spaces.flatten(space, observation)
    return np.asarray(flat).ravel()


def unflatten_action(space: Space, numbers: NDArray[np.float64]) -> Any:
    """A flat vector, as an action of the environment's own space."""
    if isinstance(space, Discrete):
        return int(numbers[0]) + int(space.start)
    if isinstance(space, Box):
        # The engine clips to float32 bounds, which may lie just outside the environment's.
        numbers = numbers.reshape(space.shape).clip(space.low, space.high)
        whole = not np.issubdtype(space.dtype, np.floating)
        return np.array(numbers.round() if whole else numbers, space.dtype)
    assert isinstance(space, MultiDiscrete | MultiBinary)
    digits = np.reshape(np.unravel_index(int(numbers[0]), _counts(space)), space.shape)
    return (digits + getattr(space, "start", 0)).astype(space.dtype)


def _counts(space: MultiDiscrete | MultiBinary) -> list[int]:
    if isinstance(space, MultiBinary):
        return [2] * math.prod(space.shape)
    return [int(count) for count in space.nvec.flat]


def _flat_labels(count: int) -> Space:
    if count > MAX_LABELS:
        raise InputError(f"a space has {count:,} members; the limit is {MAX_LABELS:,}")
    return Discrete(count)


def _check_width(size: int) -> None:
    if not 0 < size <= MAX_WIDTH:
        raise InputError(f"a space holds {size:,} numbers; it must hold 1 to {MAX_WIDTH:,}")
