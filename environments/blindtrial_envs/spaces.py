"""The only module that asks what kind a space is. It turns a space into a `Layout`.

Between an environment and an agent, the lanes' observations or actions travel as a *buffer*: one
array of shape `(lanes, *layout.shape)` and type `layout.dtype`. The engine, frames, logs and
sandboxes move buffers. A layout makes them of what an agent returns, and turns them into what an
agent sees. Make a layout once and keep it: its methods run at every step.

    space        as observations           as actions
    Discrete     int64, sent as float32    int32
    Box          float32                   float32

A new kind of space is a subclass of `Layout`, and a line in `_layout` and in `space_from_json`.
One with several leaves needs a structured dtype, with a field for each, so that its buffer is still
one array.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError, InputError

Space = Box | Discrete
Buffer = NDArray[Any]

# Labels travel as float32, which is exact up to here.
MAX_LABELS = 2**24
MAX_WIDTH = 2**18

_FLOAT32 = np.dtype("<f4")
_LARGEST = float(np.finfo(np.float32).max)
_WHOLE = int, np.integer
_UNSIGNED: dict[Any, Any] = {np.dtype(f"i{size}"): np.dtype(f"u{size}") for size in (4, 8)}


class Leaf(NamedTuple):
    """One array within a member of a space. `path` holds the keys that lead to it, if any."""

    path: tuple[str | int, ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Layout(ABC):
    """How the members of one space lie in a buffer.

    dtype, shape   of one lane's part of a buffer, which takes `nbytes`, or `wire_bytes` in a frame
    width          how many numbers make a member
    low, high      the least and the greatest of each number, float64 `(width,)`
    labels         how many members there are, if they are 0, 1, 2, …; otherwise 0
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    labels = 0

    def __init__(self, space: Space, dtype: np.dtype[Any], wire_dtype: np.dtype[Any]) -> None:
        self.space = space
        self.dtype, self.wire_dtype = dtype, wire_dtype
        self.shape: tuple[int, ...] = space.shape or ()
        self.leaves = (Leaf((), dtype, self.shape),)
        self.width = math.prod(self.shape)
        self.nbytes = self.width * dtype.itemsize
        self.wire_bytes = self.width * wire_dtype.itemsize
        self._is_vector = len(self.shape) == 1 and dtype == _FLOAT32

    def blank(self, lanes: int) -> Buffer:
        """A buffer of zeros. As actions they are valid, for lanes that ignore theirs."""
        return np.zeros((lanes, *self.shape), self.dtype)

    def to_rows(self, buffer: Buffer) -> NDArray[Any]:
        """`(lanes, width)`, as kernels take it."""
        return buffer if self._is_vector else buffer.reshape(-1, self.width)

    def from_rows(self, rows: NDArray[np.float32]) -> Buffer:
        """The buffer for a kernel's `(lanes, width)`."""
        if self._is_vector:
            return rows
        return rows.reshape(-1, *self.shape).astype(self.dtype, copy=False)

    def from_wire(self, data: bytes | bytearray, start: int, lanes: int) -> Buffer:
        """Read `lanes * wire_bytes` bytes. The buffer may be a view of `data`."""
        buffer: Buffer = np.ndarray((lanes, *self.shape), self.wire_dtype, data, start)
        return buffer if self.dtype is self.wire_dtype else buffer.astype(self.dtype)

    # What an agent sees. These may be views of the buffer.

    def for_batch(self, buffer: Buffer) -> Any:
        """The lanes' members, stacked as in Gymnasium's vector API."""
        return buffer

    @abstractmethod
    def for_lanes(self, buffer: Buffer) -> Any:
        """A sequence with each lane's member."""

    def member_to_json(self, buffer: Buffer) -> Any:
        """The member in a buffer of one lane."""
        return buffer[0].tolist()

    # What an agent returns. Kernels check no bounds, so every action passes through here.

    def blank_numbers(self, lanes: int) -> NDArray[Any]:
        """Room in which to gather what `read_action` returns for each lane."""
        return np.zeros((lanes, *self.shape))

    def read_action(self, action: Any) -> NDArray[Any]:
        """One lane's action as numbers of the right shape, which may yet be invalid."""
        numbers = _as_numbers(action)
        if numbers.size != self.width:
            raise ActionError(f"the action has the shape {numbers.shape}, not {self.shape}")
        return numbers.reshape(self.shape)

    def read_actions(self, actions: Any, lanes: int) -> NDArray[Any]:
        """As `read_action`, for what a batch agent returns."""
        numbers, shape = _as_numbers(actions), (lanes, *self.shape)
        if numbers.shape == shape:
            return numbers
        if numbers.shape[:1] == (lanes,) and numbers.size == lanes * self.width:
            return numbers.reshape(shape)
        raise ActionError(f"act must return the shape {shape}, not {numbers.shape}")

    @abstractmethod
    def invalid_lanes(self, numbers: NDArray[Any]) -> list[int]:
        """The lanes whose action is not one that the task has."""

    def explain_invalid(self, action: NDArray[Any]) -> str:
        return f"the action {action.tolist()} holds NaN or infinity"

    def cast(self, numbers: NDArray[Any]) -> Buffer:
        """Give valid actions the one form in which they travel, are digested and are played."""
        return np.ascontiguousarray(numbers, self.dtype)

    def check_action(self, action: Any) -> Buffer:
        """One lane's action as a buffer of one lane, or `ActionError`."""
        numbers = self.read_action(action)[None]
        if self.invalid_lanes(numbers):
            raise ActionError(self.explain_invalid(numbers[0]))
        # Through float64, as the actions of many lanes go when they are gathered.
        return self.cast(numbers.astype(np.float64))

    def check_actions(self, actions: Any, lanes: int) -> Buffer:
        """Actions of exactly the right shape as a buffer, or `ActionError` for them all."""
        numbers, shape = _as_numbers(actions), (lanes, *self.shape)
        if numbers.shape != shape:
            raise ActionError(
                f"Actions have the wrong shape: got {list(numbers.shape)}, expected {list(shape)}, "
                f"one action for each of {lanes} lanes."
            )
        if invalid := self.invalid_lanes(numbers):
            raise ActionError(f"Lane {invalid[0]}: {self.explain_invalid(numbers[invalid[0]])}.")
        return self.cast(numbers)

    # The space itself.

    @abstractmethod
    def sample(self, generator: np.random.Generator, lanes: int) -> Buffer:
        """Members drawn uniformly. A missing bound is taken as −1 or 1."""

    @abstractmethod
    def with_bounds(self, low: Any, high: Any) -> Space:
        """The space with other bounds for its real numbers, `width` of each."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The space, as `space_from_json` reads it."""

    @abstractmethod
    def describe(self) -> str:
        """A member in words, such as "one of 3" or "2 numbers"."""


class _Labels(Layout):
    def __init__(self, space: Discrete, observed: bool) -> None:
        dtype = np.dtype("<i8" if observed else "<i4")
        super().__init__(space, dtype, _FLOAT32 if observed else dtype)
        self.labels = int(space.n)
        self.low, self.high = np.zeros(1), np.full(1, self.labels - 1.0)

    def __str__(self) -> str:
        return f"Discrete({self.labels})"

    def for_lanes(self, buffer: Buffer) -> Any:
        return buffer.tolist()

    def invalid_lanes(self, numbers: NDArray[Any]) -> list[int]:
        # The usual case takes one pass: without its sign, a negative number is a large one.
        if (unsigned := _UNSIGNED.get(numbers.dtype)) is not None:
            sizes = numbers.view(unsigned)
            if sizes.item(sizes.argmax()) < self.labels:
                return []
        valid = (numbers >= 0) & (numbers < np.int64(self.labels))
        if numbers.dtype.kind == "f":
            valid &= numbers == np.floor(numbers)
        return _lanes_without(valid)

    def explain_invalid(self, action: NDArray[Any]) -> str:
        if not np.isfinite(action):
            return super().explain_invalid(action)
        last = self.labels - 1
        return f"unknown action {action.tolist()}; actions are whole numbers from 0 to {last}"

    def check_action(self, action: Any) -> Buffer:
        if isinstance(action, _WHOLE) and 0 <= int(action) < self.labels:
            return np.array([action], self.dtype)
        return super().check_action(action)

    def sample(self, generator: np.random.Generator, lanes: int) -> Buffer:
        return self.cast(generator.integers(self.labels, size=lanes))

    def with_bounds(self, low: Any, high: Any) -> Space:
        return self.space

    def to_json(self) -> dict[str, Any]:
        return {"type": "Discrete", "n": self.labels}

    def describe(self) -> str:
        return f"one of {self.labels}"


class _Reals(Layout):
    def __init__(self, space: Box) -> None:
        super().__init__(space, _FLOAT32, _FLOAT32)
        self.low, self.high = space.low.ravel().astype(float), space.high.ravel().astype(float)

    def __str__(self) -> str:
        return f"Box{self.shape}"

    def for_lanes(self, buffer: Buffer) -> Any:
        return buffer

    def invalid_lanes(self, numbers: NDArray[Any]) -> list[int]:
        finite = np.isfinite(numbers)
        if finite.item(finite.argmin()):
            return []
        return _lanes_without(finite.reshape(len(numbers), -1).all(axis=1))

    def cast(self, numbers: NDArray[Any]) -> Buffer:
        if numbers.itemsize > 4 and numbers.dtype.kind == "f":
            numbers = np.maximum(np.minimum(numbers, _LARGEST), -_LARGEST)
        return np.ascontiguousarray(numbers, _FLOAT32)

    def sample(self, generator: np.random.Generator, lanes: int) -> Buffer:
        low, high = (np.nan_to_num(x, posinf=1, neginf=-1) for x in (self.low, self.high))
        rows = low + generator.random((lanes, self.width)) * (high - low)
        return self.from_rows(rows.astype(np.float32))

    def with_bounds(self, low: Any, high: Any) -> Space:
        return box(np.reshape(low, self.shape), np.reshape(high, self.shape))

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so a missing bound is null.

        >>> observation_layout(box([0, -np.inf], [0.5, 1])).to_json()
        {'type': 'Box', 'shape': [2], 'low': [0.0, None], 'high': [0.5, 1.0]}
        """
        low, high = (
            np.where(np.isfinite(ends), ends.astype(object), np.array(None)).reshape(self.shape)
            for ends in (self.low, self.high)
        )
        return {
            "type": "Box",
            "shape": list(self.shape),
            "low": low.tolist(),
            "high": high.tolist(),
        }

    def describe(self) -> str:
        return f"{' × '.join(map(str, self.shape)) or 1} number{'s' * (self.width != 1)}"


def observation_layout(space: Space) -> Layout:
    return _layout(space, observed=True)


def action_layout(space: Space) -> Layout:
    return _layout(space, observed=False)


def _layout(space: Space, observed: bool) -> Layout:
    return _Labels(space, observed) if isinstance(space, Discrete) else _Reals(space)


def to_wire(observations: Buffer) -> NDArray[Any]:
    """What a frame holds of these observations, for `Layout.from_wire` to read."""
    return np.ascontiguousarray(observations, _FLOAT32)


def space_from_json(written: Mapping[str, Any]) -> Space:
    if written["type"] == "Discrete":
        return Discrete(written["n"])
    low, high = np.array(written["low"], np.float32), np.array(written["high"], np.float32)
    low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    return Box(low, high)


def space_fault(space: object) -> str | None:
    """Say what a compiled domain's space must be, if this one is not."""
    labels = isinstance(space, Discrete) and space.start == 0 and space.n <= MAX_LABELS
    if labels or (isinstance(space, Box) and space.dtype == np.float32):
        return None
    return "must be a float32 Box or a Discrete that starts at 0"


def box(low: Any, high: Any) -> Box:
    """A float32 Box with these bounds."""
    with np.errstate(over="ignore"):  # a bound past float32 is infinite
        return Box(np.array(low, np.float32), np.array(high, np.float32))


def _as_numbers(actions: Any) -> NDArray[Any]:
    numbers: NDArray[Any] = actions
    if type(actions) is not np.ndarray:
        try:
            # NumPy would give every item as much room as the longest text among them.
            text = isinstance(actions, list | tuple) and _holds_text(actions)
            numbers = np.asarray(None if text else actions)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ActionError(
                f"Actions must be an array of numbers of one shape: {error}"
            ) from error
    if numbers.dtype.kind not in "biuf":
        raise ActionError(f"Actions must be numbers, not {actions!r:.80}.")
    return numbers


def _holds_text(actions: Any) -> bool:
    return not {str, bytes}.isdisjoint(map(type, np.array(actions, object).flat))


def _lanes_without(valid: NDArray[np.bool_]) -> list[int]:
    return [] if valid.item(valid.argmin()) else np.flatnonzero(~valid).tolist()


# A `gym:` environment's own spaces are played as a float32 Box, or a Discrete that starts at 0.

AnySpace = gymnasium.Space[Any]


def flat_observation_space(space: AnySpace) -> Space:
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


def flat_action_space(space: AnySpace) -> Space:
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


def flatten_observation(space: AnySpace, observation: Any) -> NDArray[Any]:
    """An observation of the environment's own space, as a flat vector."""
    if isinstance(space, Discrete):
        label = int(observation) - int(space.start)
        if not 0 <= label < space.n:
            raise ValueError(f"the observation {observation} is not in {space}")
        return np.array([label])
    flat = observation if isinstance(space, Box) else gymnasium.spaces.flatten(space, observation)
    return np.asarray(flat).ravel()


def unflatten_action(space: AnySpace, numbers: NDArray[np.float64]) -> Any:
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
