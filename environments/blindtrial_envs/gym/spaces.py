"""Gymnasium's spaces as the two that the engine has: a float32 Box, or a Discrete from 0."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, flatten, flatten_space
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.step import Space

# Labels travel as float32, which is exact up to here.
MAX_LABELS = 2**24
MAX_WIDTH = 2**18

AnySpace = gymnasium.Space[Any]


def observation_space(space: AnySpace) -> Space:
    if isinstance(space, Discrete):
        return _labels(int(space.n))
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
    return _float32(space if isinstance(space, Box) else flatten_space(space))


def action_space(space: AnySpace) -> Space:
    if isinstance(space, Box):
        _check_width(space.low.size)
        return _float32(space)
    if isinstance(space, Discrete):
        return _labels(int(space.n))
    if isinstance(space, MultiDiscrete | MultiBinary):
        return _labels(math.prod(_counts(space)))
    raise InputError(
        f"its action space is a {type(space).__name__}; "
        "only Box, Discrete, MultiDiscrete and MultiBinary actions can be played"
    )


def to_numbers(space: AnySpace, observation: Any) -> NDArray[Any]:
    """An observation of the environment's own space, as a flat vector."""
    if isinstance(space, Discrete):
        label = int(observation) - int(space.start)
        if not 0 <= label < space.n:
            raise ValueError(f"the observation {observation} is not in {space}")
        return np.array([label])
    flat = observation if isinstance(space, Box) else flatten(space, observation)
    return np.asarray(flat).ravel()


def to_action(space: AnySpace, numbers: NDArray[np.float64]) -> Any:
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


def _labels(count: int) -> Space:
    if count > MAX_LABELS:
        raise InputError(f"a space has {count:,} members; the limit is {MAX_LABELS:,}")
    return Discrete(count)


def _check_width(size: int) -> None:
    if not 0 < size <= MAX_WIDTH:
        raise InputError(f"a space holds {size:,} numbers; it must hold 1 to {MAX_WIDTH:,}")


def _float32(space: AnySpace) -> Box:
    assert isinstance(space, Box)
    with np.errstate(over="ignore"):  # a bound past float32 is infinite
        return Box(space.low.astype(np.float32), space.high.astype(np.float32))
