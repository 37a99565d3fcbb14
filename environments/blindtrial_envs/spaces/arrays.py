"""The layouts of spaces whose members are one array of numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces.layout import Buffer, Faults, Floats, Layout, Path, Space

# Flat labels travel as float32, which is exact up to here.
MAX_LABELS = 2**24
# Gymnasium environments often write "unbounded" as the largest float32.
_UNBOUNDED = 1e30


def box(low: Any, high: Any, dtype: Any = np.float32) -> Box:
    """A Box with these bounds."""
    with np.errstate(over="ignore"):  # a bound past the dtype is infinite
        return Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)


def extremes_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """What a Box holds in place of a missing lower and upper bound."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (-np.inf, np.inf) if dtype.kind == "f" else (0, 1)


def as_numbers(actions: Any) -> NDArray[Any]:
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


def lanes_without(valid: NDArray[np.bool_]) -> list[int]:
    if valid.item(valid.argmin()):
        return []
    return np.flatnonzero(~valid.reshape(len(valid), -1).all(axis=1)).tolist()


def _briefly(numbers: NDArray[Any]) -> str:
    return str(numbers.tolist() if numbers.size <= 32 else f"of shape {numbers.shape}")


def _compact(numbers: NDArray[Any]) -> Any:
    """One item stands for all where they are the same."""
    return numbers.item(0) if (numbers == numbers.flat[0]).all() else numbers.tolist()


class Array(Layout):
    space: Any

    def __init__(self, space: Space, path: Path, dtype: Any = None) -> None:
        own = np.dtype(dtype or space.dtype).newbyteorder("<")
        super().__init__(space, path, own.str, space.shape or ())

    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        usual = type(member) is np.ndarray and member.dtype == self.dtype
        buffer[row] = member if usual and member.shape == self.shape else self._convert(member)

    def _convert(self, member: Any) -> NDArray[Any]:
        try:
            given = as_numbers(member)
        except ActionError:
            raise self._misfit(f"is {member!r:.60}, not an array of numbers") from None
        if given.squeeze().shape != tuple(size for size in self.shape if size != 1):
            raise self._misfit(f"has the shape {given.shape}, not {self.shape}")
        with np.errstate(over="ignore", invalid="ignore"):
            numbers = given.astype(self.dtype)
        if self.dtype.kind != "f" and (numbers != given).any():
            raise self._misfit(f"holds numbers that {self.dtype.name} does not have")
        return numbers.reshape(self.shape)

    def read(self, buffer: Buffer, row: int) -> Any:
        return buffer[row, ...].copy()

    def for_json(self, buffer: Buffer) -> list[Any]:
        """JSON has neither NaN nor infinity, which only `info` can hold; they become null."""
        if self.reals and not (finite := np.isfinite(buffer)).all():
            buffer = np.where(finite, buffer.astype(object), np.array(None))
        members: list[Any] = buffer.tolist()
        return members

    def as_batch(self, action: Any) -> Any:
        numbers = self._numbers(action)
        if numbers.size != self.size:
            cause = f"the action has the shape {numbers.shape}, not {self.shape}"
            raise ActionError(self._about(cause))
        return numbers.reshape(1, *self.shape)

    def fit(self, actions: Any, lanes: int, faults: Faults) -> Buffer:
        numbers = self._stacked(actions, lanes)
        if invalid := lanes_without(self._valid(numbers)):
            for lane in invalid:
                faults.setdefault(lane, self._about(self._explain(numbers[lane])))
            numbers = numbers.copy()
            numbers[invalid] = 0
        return self._canonical(numbers)

    def _numbers(self, actions: Any) -> NDArray[Any]:
        try:
            return as_numbers(actions)
        except ActionError as error:
            raise ActionError(self._about(error)) from error.__cause__

    def _stacked(self, actions: Any, lanes: int) -> NDArray[Any]:
        numbers, shape = self._numbers(actions), (lanes, *self.shape)
        if numbers.shape[:1] != (lanes,) or numbers.size != lanes * self.size:
            cause = f"{lanes} lanes' actions must have the shape {shape}, not {numbers.shape}"
            raise ActionError(self._about(cause))
        return numbers.reshape(shape)

    def _valid(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(numbers))

    def _explain(self, action: NDArray[Any]) -> str:
        return f"the action {_briefly(action)} holds NaN or infinity"

    def _canonical(self, numbers: NDArray[Any]) -> Buffer:
        return np.ascontiguousarray(numbers, self.dtype)

    def _sizes(self) -> str:
        return " × ".join(map(str, self.shape)) or "1"


class BoxLayout(Array):
    """Any finite action is valid. The engine clips reals; whole numbers are clipped here."""

    def __init__(self, space: Box, path: Path) -> None:
        super().__init__(space, path)
        if self.dtype.kind == "f":
            self.is_real, self.reals, self.width = True, self.size, self.size
            self.low, self.high = space.low.ravel().astype(float), space.high.ravel().astype(float)

    def __str__(self) -> str:
        return f"Box{self.shape}" + f" of {self.dtype.name}" * (self.dtype != np.float32)

    def blank(self, lanes: int) -> Buffer:
        zeros = super().blank(lanes)
        if self.is_real or self.space.low.max() <= 0 <= self.space.high.min():
            return zeros
        return self._canonical(zeros)

    def _canonical(self, numbers: NDArray[Any]) -> Buffer:
        if self.is_real:
            largest = float(np.finfo(self.dtype).max)
            return super()._canonical(numbers.astype(float).clip(-largest, largest))
        low, high = self.space.low, self.space.high
        numbers = numbers.round() if numbers.dtype.kind == "f" else numbers
        with np.errstate(invalid="ignore"):
            inside = numbers.astype(self.dtype)
        # `clip` would pass through float64, which has not every int64.
        clipped = np.where(numbers <= low, low, np.where(numbers >= high, high, inside))
        return super()._canonical(clipped)

    @cached_property
    def _ends(self) -> tuple[Any, ...]:
        """Where members begin and end, with 0 for a missing bound; and which bounds there are."""
        low, high = self.space.low.ravel().astype(float), self.space.high.ravel().astype(float)
        below = self.space.bounded_below.ravel() & (low > -_UNBOUNDED)
        above = self.space.bounded_above.ravel() & (high < _UNBOUNDED)
        high += not self.is_real
        return np.where(below, low, 0.0), np.where(above, high, 0.0), below, above

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        low, high, below, above = self._ends
        rows = low + shares * (high - low)
        if not (bounded := below & above).all():
            up, down = -np.log(1.0 - shares), np.log(shares)
            tails = np.where(below, low + up, np.where(above, high + down, up + down))
            rows = np.where(bounded, rows, tails)
        return self._canonical((rows if self.is_real else np.floor(rows)).reshape(-1, *self.shape))

    def with_bounds(self, low: Any, high: Any) -> Space:
        if not self.is_real:
            return super().with_bounds(low, high)
        return box(np.reshape(low, self.shape), np.reshape(high, self.shape), self.dtype.type)

    def enclose(self, others: Sequence[Any], hide: bool) -> Space:
        spaces = [self.space, *(other.space for other in others)]
        lows, highs = np.array([x.low for x in spaces]), np.array([x.high for x in spaces])
        below = np.all([x.bounded_below for x in spaces], 0)
        above = np.all([x.bounded_above for x in spaces], 0)
        if hide:
            below, above = below & (lows == lows[0]).all(0), above & (highs == highs[0]).all(0)
        least, most = np.array(extremes_of(self.dtype), self.dtype)
        low, high = np.where(below, lows.min(0), least), np.where(above, highs.max(0), most)
        wide = box(low, high, self.dtype.type)
        wide.bounded_below, wide.bounded_above = np.asarray(below), np.asarray(above)
        return wide

    def to_json(self) -> dict[str, Any]:
        low, high = map(_compact, self._bounds_for_json())
        described = {"type": "Box", "dtype": self.dtype.name, "shape": list(self.shape)}
        return described | {"low": low, "high": high}

    def _bounds_for_json(self) -> list[NDArray[Any]]:
        """JSON has no infinity, so a missing bound is null."""
        space = self.space
        return [
            np.where(bounded & np.isfinite(ends), ends.astype(object), np.array(None))
            for ends, bounded in (
                (space.low, space.bounded_below),
                (space.high, space.bounded_above),
            )
        ]

    def describe(self) -> str:
        kind = "number" if self.is_real else f"{self.dtype.name} number"
        return f"{self._sizes()} {kind}{'s' * (self.size != 1)}"


class Choices(Array):
    """Each number is one of `counts` whole numbers, from `first` on."""

    def __init__(
        self, space: Space, path: Path, first: Any, counts: Any, dtype: Any = None
    ) -> None:
        super().__init__(space, path, dtype)
        self._first = np.full(self.shape, first, np.int64)
        self._counts = np.full(self.shape, counts, np.int64)
        self._last = self._first + (self._counts - 1)

    def blank(self, lanes: int) -> Buffer:
        return np.full((lanes, *self.shape), np.clip(0, self._first, self._last), self.dtype)

    def _valid(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        numbers = numbers.astype(float) if numbers.dtype.kind == "f" else numbers
        valid = (numbers >= self._first) & (numbers <= self._last)
        return np.asarray(
            valid & (numbers == np.floor(numbers)) if numbers.dtype.kind == "f" else valid
        )

    def _explain(self, action: NDArray[Any]) -> str:
        if not np.isfinite(action).all():
            return super()._explain(action)
        span = f"from {_compact(self._first)!s:.80} to {_compact(self._last)!s:.80}"
        return f"unknown action {_briefly(action)}; actions are whole numbers {span}"

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        picks = (shares * self._counts.ravel()).astype(np.int64)
        for place, allowed in enumerate(self._masks(mask, len(shares))):
            ranks = (allowed != 0).cumsum(axis=1)
            wanted = (shares[:, place] * ranks[:, -1]).astype(np.int64)
            among = (ranks > wanted[:, None]).argmax(axis=1)
            picks[:, place] = np.where(ranks[:, -1] > 0, among, picks[:, place])
        return self._canonical(picks.reshape(-1, *self.shape) + self._first)

    def _masks(self, mask: Any, lanes: int) -> Sequence[NDArray[Any]]:
        """One for each number. Gymnasium has them in a tuple, and sb3-contrib end to end."""
        if mask is None:
            return ()
        counts = self._counts.ravel()
        if isinstance(mask, np.ndarray) and mask.size == lanes * counts.sum():
            return np.split(mask.reshape(lanes, -1), counts.cumsum()[:-1], axis=1)
        shapes = [getattr(part, "shape", None) for part in mask] if type(mask) is tuple else None
        return mask if shapes == [(lanes, count) for count in counts] else ()


class DiscreteLayout(Choices):
    def __init__(self, space: Discrete, path: Path, dtype: Any = None) -> None:
        super().__init__(space, path, space.start, space.n, dtype)
        self._members = range(int(space.start), int(space.start) + int(space.n))

    def __str__(self) -> str:
        start = self._members.start
        kind = f" of {self.space.dtype.name}" * (self.space.dtype != np.int64)
        return f"Discrete({self.space.n}{f', start={start}' * bool(start)}){kind}"

    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        label = int(member if isinstance(member, int | np.integer) else self._convert(member))
        if label not in self._members:
            raise self._misfit(f"is {label}, which is not in {self}")
        buffer[row] = label

    def read(self, buffer: Buffer, row: int) -> Any:
        return buffer.item(row)

    def for_lanes(self, buffer: Buffer) -> Any:
        return buffer.tolist()

    def to_json(self) -> dict[str, Any]:
        written: dict[str, Any] = {"type": "Discrete", "n": int(self.space.n)}
        if self._members.start:
            written["start"] = self._members.start
        if self.space.dtype != np.int64:
            written["dtype"] = self.space.dtype.name
        return written

    def describe(self) -> str:
        return f"one of {self.space.n}" + f" from {self.space.start}" * bool(self.space.start)


class MultiDiscreteLayout(Choices):
    def __init__(self, space: MultiDiscrete, path: Path) -> None:
        super().__init__(space, path, space.start, space.nvec)

    def __str__(self) -> str:
        start = f", start={self._first.tolist()}" * bool(self._first.any())
        kind = f" of {self.dtype.name}" * (self.dtype != np.int64)
        return f"MultiDiscrete({self._counts.tolist()}{start}){kind}"

    def to_json(self) -> dict[str, Any]:
        described = {"type": "MultiDiscrete", "dtype": self.dtype.name, "shape": list(self.shape)}
        return described | {"nvec": self._counts.tolist(), "start": _compact(self._first)}

    def describe(self) -> str:
        return f"{self._sizes()} choice{'s' * (self.size != 1)}"


class MultiBinaryLayout(Choices):
    def __init__(self, space: MultiBinary, path: Path) -> None:
        super().__init__(space, path, 0, 2)

    def __str__(self) -> str:
        return f"MultiBinary{self.shape}"

    def to_json(self) -> dict[str, Any]:
        described = {"type": "MultiBinary", "dtype": self.dtype.name, "shape": list(self.shape)}
        return described | {"n": np.asarray(self.space.n).tolist()}

    def describe(self) -> str:
        return f"{self._sizes()} bit{'s' * (self.size != 1)}"
