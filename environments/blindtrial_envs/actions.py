"""Which actions a task accepts. Kernels check no bounds, so every action passes through here."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError
from blindtrial_envs.step import Space, batch_shape

_LARGEST = float(np.finfo(np.float32).max)


def action_dtype(space: Space) -> np.dtype[Any]:
    return np.dtype("<i4" if isinstance(space, Discrete) else "<f4")


def blank_actions(space: Space, lanes: int) -> NDArray[Any]:
    """Valid actions, for lanes that ignore theirs."""
    return np.zeros(batch_shape(space, lanes), action_dtype(space))


def _holds_text(actions: Any) -> bool:
    return not {str, bytes}.isdisjoint(map(type, np.array(actions, object).flat))


def as_numbers(actions: Any) -> NDArray[Any]:
    try:
        # NumPy would give every item as much room as the longest text among them.
        text = isinstance(actions, list | tuple) and _holds_text(actions)
        numbers = np.asarray(None if text else actions)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ActionError(f"Actions must be an array of numbers of one shape: {error}") from error
    if numbers.dtype.kind not in "biuf":
        raise ActionError(f"Actions must be numbers, not {actions!r:.80}.")
    return numbers


def invalid_lanes(space: Space, actions: NDArray[Any]) -> list[int]:
    """List the lanes whose action, of the right shape, is not one that the task has."""
    if not isinstance(space, Discrete):
        valid = np.isfinite(actions).reshape(len(actions), -1).all(axis=1)
    elif actions.dtype.kind == "f":
        valid = (actions >= 0) & (actions < space.n) & (actions == np.floor(actions))
    elif actions.min() >= 0 and actions.max() < space.n:
        return []
    else:
        valid = (actions >= 0) & (actions < space.n)
    return [] if valid.all() else np.flatnonzero(~valid).tolist()


def explain_invalid(space: Space, action: NDArray[Any]) -> str:
    if not np.isfinite(action).all():
        return f"the action {action.tolist()} holds NaN or infinity"
    assert isinstance(space, Discrete)
    return f"unknown action {action.tolist()}; actions are whole numbers from 0 to {space.n - 1}"


def cast_actions(space: Space, actions: NDArray[Any]) -> NDArray[Any]:
    """Give valid actions the one form in which they travel, are digested and are played."""
    if actions.dtype.kind == "f" and actions.dtype.itemsize > 4:
        actions = actions.clip(-_LARGEST, _LARGEST)
    return np.ascontiguousarray(actions, action_dtype(space))


def check_actions(space: Space, lanes: int, actions: Any) -> NDArray[Any]:
    """Return the actions as int32 `(lanes,)` or float32 `(lanes, *shape)`, or refuse them all."""
    numbers = as_numbers(actions)
    if numbers.shape != (shape := batch_shape(space, lanes)):
        raise ActionError(
            f"Actions have the wrong shape: got {list(numbers.shape)}, expected {list(shape)}, "
            f"one action for each of {lanes} lanes."
        )
    if invalid := invalid_lanes(space, numbers):
        raise ActionError(f"Lane {invalid[0]}: {explain_invalid(space, numbers[invalid[0]])}.")
    return cast_actions(space, numbers)
