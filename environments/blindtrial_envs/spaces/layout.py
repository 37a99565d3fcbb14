"""What every layout does, whatever the kind of its space."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import ActionError

Space = gymnasium.Space[Any]
Buffer = NDArray[Any]
Floats = NDArray[np.float64]
Path = tuple[str | int, ...]
# For each lane whose action is invalid, why.
Faults = dict[int, str]

ACTION_MASK = "action_mask"


class Leaf(NamedTuple):
    """One array or text within a member of a space. `path` holds the keys that lead to it."""

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def spell(path: Path) -> str:
    """A path as Python would index it.

    >>> spell(("arm", 0))
    "['arm'][0]"
    """
    return "".join(f"[{key!r:.60}]" for key in path)


class Layout(ABC):
    """How the members of one space lie in a buffer. `str` gives its structure, without bounds.

    dtype, shape   of one lane's part of a buffer, which takes `nbytes`
    wire_bytes     what that part takes in a request, or in a reply of version 1
    size           how many numbers and characters a member holds at most
    reals          how many of them are floating point; those can be distorted
    labels         how many members there are, if they are 0, 1, 2, …; otherwise 0
    width          how many numbers a kernel gets: the reals, or the one label
    low, high      the least and the greatest of each of those, float64 `(width,)`
    flat           whether a kernel's numbers are the whole member, in float32
    is_real        whether a member is one array of reals
    """

    low: Floats = np.zeros(0)
    high: Floats = np.zeros(0)
    reals = labels = width = 0
    flat = is_real = False

    def __init__(self, space: Space, path: Path, dtype: Any, shape: Sequence[int] = ()) -> None:
        self.space = space
        self.path = path
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.shape = tuple(map(int, shape))
        self.size = math.prod(self.shape)
        self.nbytes = self.wire_bytes = self.size * self.dtype.itemsize
        self.leaves: tuple[Leaf, ...] = (Leaf(path, self.dtype, self.shape),)

    # Buffers.

    def blank(self, lanes: int) -> Buffer:
        """Zeros, or the nearest to them that are valid actions, for lanes that ignore theirs."""
        return np.zeros((lanes, *self.shape), self.dtype)

    def columns(self, buffer: Buffer) -> list[Buffer]:
        """A view of the buffer for each of `leaves`."""
        return [buffer]

    def from_wire(self, data: bytes | bytearray, start: int, lanes: int) -> Buffer:
        """Read `lanes * wire_bytes` bytes. The buffer may be a view of `data`."""
        return self.view(data, start, lanes)

    def view(self, data: bytes | bytearray, start: int, lanes: int) -> Buffer:
        """The buffer that lies in `lanes * nbytes` bytes of `data`."""
        return np.ndarray((lanes, *self.shape), self.dtype, data, start)

    def to_rows(self, buffer: Buffer) -> NDArray[Any]:
        """`(lanes, width)`, as kernels take it."""
        return self.read_reals(buffer)

    def from_rows(self, rows: NDArray[np.float32]) -> Buffer:
        """The buffer for a kernel's `(lanes, width)`, blank where there are no reals."""
        buffer = self.blank(len(rows))
        self.write_reals(buffer, rows)
        return buffer

    def read_reals(self, buffer: Buffer) -> Floats:
        """A copy of the floating-point leaves, side by side: `(lanes, reals)`."""
        rows = np.empty((len(buffer), self.reals))
        for column, place in self._real_columns(buffer):
            rows[:, place] = column.reshape(len(buffer), -1)
        return rows

    def write_reals(self, buffer: Buffer, rows: NDArray[Any]) -> None:
        """Undo `read_reals`. A number that is too large for its leaf becomes infinite."""
        with np.errstate(over="ignore"):
            for column, place in self._real_columns(buffer):
                column[...] = rows[:, place].reshape(column.shape)

    def _real_columns(self, buffer: Buffer) -> list[tuple[Buffer, slice]]:
        found, start = [], 0
        for column in self.columns(buffer):
            if column.dtype.kind == "f":
                end = start + math.prod(column.shape[1:])
                found.append((column, slice(start, end)))
                start = end
        return found

    # At the environment.

    @abstractmethod
    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        """Take an observation apart. If it does not fit, `ValueError` names the leaf."""

    @abstractmethod
    def read(self, buffer: Buffer, row: int) -> Any:
        """One lane's member, which shares nothing with the buffer."""

    def _misfit(self, cause: str) -> ValueError:
        return ValueError(f"the value{' at ' * bool(self.path)}{spell(self.path)} {cause}")

    # What an agent sees. These may be views of the buffer.

    def for_batch(self, buffer: Buffer) -> Any:
        """The lanes' members, stacked as in Gymnasium's vector API."""
        return buffer

    def for_lanes(self, buffer: Buffer) -> Any:
        """A sequence with each lane's member."""
        return buffer

    def for_json(self, buffer: Buffer) -> list[Any]:
        """Each lane's member, made of what JSON has."""
        return list(self.for_lanes(buffer))

    # What an agent returns. Kernels check no bounds, so every action passes through here.

    @abstractmethod
    def as_batch(self, action: Any) -> Any:
        """One lane's action, stacked as if by a batch agent."""

    @abstractmethod
    def fit(self, actions: Any, lanes: int, faults: Faults) -> Buffer:
        """A buffer or stacked actions, in the one form in which they travel and are played.

        Invalid ones are noted in `faults`. A wrong structure raises `ActionError`.
        """

    def _about(self, cause: object) -> str:
        return f"action{spell(self.path)}: {cause}" if self.path else str(cause)

    def check_action(self, action: Any) -> Buffer:
        """One lane's action, or a buffer of one lane, as such a buffer; or `ActionError`."""
        faults: Faults = {}
        buffered = type(action) is np.ndarray and action.dtype == self.dtype
        stacked = action if buffered and action.shape == (1, *self.shape) else self.as_batch(action)
        buffer = self.fit(stacked, 1, faults)
        if faults:
            raise ActionError(faults[0])
        return buffer

    def check_actions(self, actions: Any, lanes: int) -> Buffer:
        """A buffer or stacked actions as a buffer, or `ActionError` for them all."""
        faults: Faults = {}
        buffer = self.fit(actions, lanes, faults)
        if faults:
            raise ActionError(f"Lane {min(faults)}: {faults[min(faults)]}.")
        return buffer

    def check_listed(self, actions: list[Any], lanes: int) -> Buffer:
        """As `check_actions`, for a list with each lane's action, as JSON has them."""
        return self.check_actions(actions, lanes)

    # A player gathers its lanes' actions as *drafts*, which may be invalid, to check all at once.

    @cached_property
    def _draft_dtype(self) -> np.dtype[Any]:
        return np.dtype([("action", self.dtype, self.shape), ("fault", object)])

    def blank_drafts(self, lanes: int) -> NDArray[Any]:
        """Room in which to gather what `draft` returns for each lane."""
        drafts = np.zeros(lanes, self._draft_dtype)
        drafts["action"] = self.blank(lanes)
        return drafts

    def draft(self, action: Any) -> Any:
        return self.check_action(action)[0], None

    def drafts(self, actions: Any, lanes: int) -> NDArray[Any]:
        """As `draft`, for what a batch agent returns."""
        faults: Faults = {}
        drafts = np.zeros(lanes, self._draft_dtype)
        drafts["action"] = self.fit(actions, lanes, faults)
        drafts["fault"][list(faults)] = list(faults.values())
        return drafts

    def invalid_lanes(self, drafts: NDArray[Any]) -> list[int]:
        return [lane for lane, fault in enumerate(drafts["fault"].tolist()) if fault]

    def explain_invalid(self, draft: Any) -> str:
        return str(draft["fault"])

    def cast(self, drafts: NDArray[Any]) -> Buffer:
        """The buffer for valid drafts."""
        return np.ascontiguousarray(drafts["action"])

    # The space itself.

    @abstractmethod
    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        """Turn `(lanes, size)` of numbers between 0 and 1 into members, evenly.

        Members are uniform within bounds, exponential from a single bound, and logistic where
        there is none. `mask` is a stacked action mask; one that does not fit is ignored.
        """

    def sample(self, generator: np.random.Generator, lanes: int) -> Buffer:
        """Made-up members. An action mask among them allows everything."""
        buffer = self.spread(generator.uniform(2**-53, 1, (lanes, self.size)))
        for leaf, column in zip(self.leaves, self.columns(buffer), strict=True):
            if ACTION_MASK in leaf.path:
                column[...] = 1
        return buffer

    def with_bounds(self, low: Any, high: Any) -> Space:
        """The space with other bounds for its reals."""
        return self.space

    def enclose(self, others: Sequence[Any], hide: bool) -> Space:
        """As `enclosing_space`, for this layout and others of the same structure."""
        return self.space

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The space, as `space_from_json` reads it."""

    @abstractmethod
    def describe(self) -> str:
        """A member in words, such as "one of 3" or "2 numbers"."""
