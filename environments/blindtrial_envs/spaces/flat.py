"""The layouts of a float32 Box and of a Discrete from 0, which kernels take as they are.

Millions of their actions may be checked in a second, so their drafts are plain numbers.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces.arrays import (
    MAX_LABELS,
    Array,
    BoxLayout,
    DiscreteLayout,
    as_numbers,
    lanes_without,
)
from blindtrial_envs.spaces.layout import Buffer, Floats

MAX_WIDTH = 2**18

_FLOAT32 = np.dtype("<f4")
_LARGEST = float(np.finfo(np.float32).max)
_WHOLE = int, np.integer
_UNSIGNED: dict[Any, Any] = {np.dtype(f"i{size}"): np.dtype(f"u{size}") for size in (4, 8)}


def space_fault(space: object) -> str | None:
    """Say what a flat space must be, as a compiled domain's is, if this one is not."""
    labels = isinstance(space, Discrete) and space.start == 0 and space.n <= MAX_LABELS
    if labels or (isinstance(space, Box) and space.dtype == np.float32):
        return None
    return "must be a float32 Box or a Discrete that starts at 0"


def to_wire(observations: Buffer) -> NDArray[Any]:
    """What a frame of version 1 holds of flat observations, for `Layout.from_wire` to read."""
    return np.ascontiguousarray(observations, _FLOAT32)


class _Flat(Array):
    flat = True
    _is_vector = False

    def to_rows(self, buffer: Buffer) -> NDArray[Any]:
        return buffer if self._is_vector else buffer.reshape(-1, self.width)

    def from_rows(self, rows: NDArray[np.float32]) -> Buffer:
        if self._is_vector:
            return rows
        return rows.reshape(-1, *self.shape).astype(self.dtype, copy=False)

    def blank(self, lanes: int) -> Buffer:
        return np.zeros((lanes, *self.shape), self.dtype)

    def blank_drafts(self, lanes: int) -> NDArray[Any]:
        return np.zeros((lanes, *self.shape))

    def draft(self, action: Any) -> Any:
        numbers = as_numbers(action)
        if numbers.size != self.width:
            raise ActionError(f"the action has the shape {numbers.shape}, not {self.shape}")
        return numbers.reshape(self.shape)

    def drafts(self, actions: Any, lanes: int) -> NDArray[Any]:
        numbers, shape = as_numbers(actions), (lanes, *self.shape)
        if numbers.shape == shape:
            return numbers
        if numbers.shape[:1] == (lanes,) and numbers.size == lanes * self.width:
            return numbers.reshape(shape)
        raise ActionError(f"act must return the shape {shape}, not {numbers.shape}")

    def explain_invalid(self, draft: Any) -> str:
        return self._explain(draft)

    def check_action(self, action: Any) -> Buffer:
        numbers = self.draft(action)[None]
        if self.invalid_lanes(numbers):
            raise ActionError(self._explain(numbers[0]))
        # Through float64, as the actions of many lanes go when they are gathered.
        return self.cast(numbers.astype(np.float64))

    def check_actions(self, actions: Any, lanes: int) -> Buffer:
        numbers, shape = as_numbers(actions), (lanes, *self.shape)
        if numbers.shape != shape:
            raise ActionError(
                f"Actions have the wrong shape: got {list(numbers.shape)}, expected {list(shape)}, "
                f"one action for each of {lanes} lanes."
            )
        if invalid := self.invalid_lanes(numbers):
            raise ActionError(f"Lane {invalid[0]}: {self._explain(numbers[invalid[0]])}.")
        return self.cast(numbers)


class FlatLabels(_Flat, DiscreteLayout):
    def __init__(self, space: Discrete, observed: bool) -> None:
        super().__init__(space, (), None if observed else "<i4")
        self._wire_dtype = _FLOAT32 if observed else self.dtype
        self.labels, self.width, self.wire_bytes = int(space.n), 1, 4
        self.low, self.high = np.zeros(1), np.full(1, self.labels - 1.0)

    def from_wire(self, data: bytes | bytearray, start: int, lanes: int) -> Buffer:
        buffer: Buffer = np.ndarray(lanes, self._wire_dtype, data, start)
        return buffer if self.dtype is self._wire_dtype else buffer.astype(self.dtype)

    def invalid_lanes(self, drafts: NDArray[Any]) -> list[int]:
        # The usual cases take one pass: without its sign, a negative number is a large one.
        if len(drafts) == 1:
            if 0 <= (label := drafts.item()) < self.labels and label == int(label):
                return []
        elif (unsigned := _UNSIGNED.get(drafts.dtype)) is not None:
            sizes = drafts.view(unsigned)
            if sizes.item(sizes.argmax()) < self.labels:
                return []
        valid = (drafts >= 0) & (drafts < np.int64(self.labels))
        if drafts.dtype.kind == "f":
            valid &= drafts == np.floor(drafts)
        return lanes_without(valid)

    def cast(self, drafts: NDArray[Any]) -> Buffer:
        return np.ascontiguousarray(drafts, self.dtype)

    def check_action(self, action: Any) -> Buffer:
        if isinstance(action, _WHOLE) and 0 <= int(action) < self.labels:
            return np.array([action], self.dtype)
        return super().check_action(action)

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        if mask is None:
            return self.cast(shares[:, 0] * self.labels)
        return super().spread(shares, mask)


class FlatReals(_Flat, BoxLayout):
    def __init__(self, space: Box) -> None:
        super().__init__(space, ())
        self._is_vector = len(self.shape) == 1

    def invalid_lanes(self, drafts: NDArray[Any]) -> list[int]:
        return lanes_without(np.isfinite(drafts))

    def cast(self, drafts: NDArray[Any]) -> Buffer:
        if drafts.itemsize > 4 and drafts.dtype.kind == "f":
            drafts = np.maximum(np.minimum(drafts, _LARGEST), -_LARGEST)
        return np.ascontiguousarray(drafts, _FLOAT32)

    def to_json(self) -> dict[str, Any]:
        """Every bound is written out, as clients that know only flat spaces expect."""
        low, high = (ends.tolist() for ends in self._bounds_for_json())
        return {"type": "Box", "shape": list(self.shape), "low": low, "high": high}
