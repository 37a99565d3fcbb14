"""The steps of some lanes and the actions that were played, for copies of the agent to be shown."""

import random
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.spaces import action_layout, info_layout, observation_layout
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.protocol.task import Task

Rows = NDArray[Any]

_BUFFER_BYTES = 2**20
# A local run starts again if it is caught, so it keeps only some lanes for twins to pick from.
_SAMPLE_LANES, _SAMPLE_STEP_BYTES, _SAMPLE_BYTES = 40, 2**14, 2**28


def step_fields(task: Task, lanes: int) -> list[Any]:
    """The fields of a row that hold a step, named as `Step`'s arguments."""
    layout = observation_layout(task.observation_space)
    fields: list[Any] = [
        ("observations", layout.dtype, (lanes, *layout.shape)),
        ("rewards", np.float64, (lanes,)),
        ("flags", np.uint8, (lanes,)),
    ]
    if task.ticks_per_second:
        fields += [("decider", np.int32, (lanes,)), ("elapsed", np.float64, (lanes,))]
    if info := info_layout(task.info_space):
        fields.append(("info", info.dtype, (lanes,)))
    return fields


class Recording(Protocol):
    """Steps that the caller has on disk anyway: the first `kept` of them, for every lane."""

    @property
    def kept(self) -> int: ...

    def played(self, seq: int) -> tuple[Step, NDArray[Any], Sequence[int]]:
        """The step, and the actions and forfeits that answered it."""


class History:
    """A row for each step, with a column for each of `lanes`.

    The latest rows are in a buffer. Earlier ones are read from `older`: a recording, or else a
    temporary file of at most so many bytes. If some are missing there, the history is not `whole`.
    """

    def __init__(
        self, task: Task, lanes: int, older: Recording | int, chosen: Sequence[int] | None = None
    ) -> None:
        self.lanes = list(chosen or range(lanes))
        self.length = 0
        self._chosen = np.array(chosen) if chosen else None
        width, layout = len(self.lanes), action_layout(task.action_space)
        fields = step_fields(task, width)
        answers = [("actions", layout.dtype, (width, *layout.shape)), ("forfeited", "?", (width,))]
        dtype = np.dtype(fields + answers, align=True)
        self._rows = np.zeros(max(1, _BUFFER_BYTES // dtype.itemsize), dtype)
        self._step_columns = [(name, self._rows[name]) for name, *_ in fields]
        self._actions = self._rows["actions"]
        self._first = 0  # the step that the buffer begins with
        self.full_at = len(self._rows)  # at this length, `store` and then `clear_buffer`
        self._played = np.zeros(width, np.int64)  # before the buffer
        self._older = _RowFile(dtype, older) if isinstance(older, int) else older

    @classmethod
    def of_a_sample(cls, task: Task, lanes: int) -> "History":
        """Of all lanes if they are few; or else of the first, the last and others at random."""
        lane_bytes = np.dtype(step_fields(task, 1)).itemsize
        count = max(4, min(_SAMPLE_LANES, _SAMPLE_STEP_BYTES // lane_bytes))
        if lanes <= count:
            return cls(task, lanes, _SAMPLE_BYTES)
        middle = random.SystemRandom().sample(range(1, lanes - 1), count - 2)
        return cls(task, lanes, _SAMPLE_BYTES, [0, *middle, lanes - 1])

    @property
    def whole(self) -> bool:
        return self._older.kept >= self._first

    def add(self, step: Step) -> None:
        """Begin a row, before the agent can change the step."""
        row, chosen = self.length - self._first, self._chosen
        for name, column in self._step_columns:
            values = getattr(step, name)
            if chosen is not None:  # each way is the quicker for its shape
                values = values[chosen] if values.ndim == 1 else values.take(chosen, 0)
            column[row] = values
        self.length += 1

    def answer(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        row, chosen = self.length - self._first - 1, self._chosen
        self._actions[row] = actions if chosen is None else actions.take(chosen, 0)
        if forfeits:
            self._rows["forfeited"][row] = np.isin(self.lanes, forfeits)

    def read(self, start: int, most: int | None = None) -> tuple[int, Rows]:
        """Some rows from `start` on, or from the next that was kept; and the first one's step."""
        most = min(most or len(self._rows), len(self._rows))
        if start < (end := min(self._older.kept, self._first)):
            return start, self._read_older(start, min(most, end - start))
        row = max(start - self._first, 0)
        return self._first + row, self._rows[row : min(row + most, self.length - self._first)]

    def steps_played(self) -> NDArray[np.int64]:
        """For each lane, at how many of the steps since this history was opened it was playing."""
        flags = self._rows["flags"][: self.length - self._first]
        if len(flags) and flags[-1].max() >= DONE:
            return np.asarray(self._played + (flags < DONE).sum(axis=0))
        return self._played + len(flags)

    def latest(self) -> Step:
        row = self.length - self._first - 1
        return Step(**{name: column[row].copy() for name, column in self._step_columns})

    def store(self) -> bool:
        """Keep the buffer's rows with the older ones, and say whether that could be done."""
        if isinstance(self._older, _RowFile) and self.whole:
            self._older.append(
                self._rows[self._older.kept - self._first : self.length - self._first]
            )
        return self._older.kept >= self.length

    def clear_buffer(self) -> None:
        self._played = self.steps_played()
        self._rows["forfeited"] = False
        self.resume_at(self.length)

    def resume_at(self, length: int) -> None:
        self.length = self._first = length
        self.full_at = length + len(self._rows)

    def close(self) -> None:
        if isinstance(self._older, _RowFile):
            self._older.close()

    def _read_older(self, start: int, count: int) -> Rows:
        if isinstance(self._older, _RowFile):
            return self._older.read(start, count)
        rows = np.zeros(count, self._rows.dtype)
        for row in range(count):
            step, rows["actions"][row], forfeits = self._older.played(start + row)
            rows["forfeited"][row, forfeits] = True
            for name, _ in self._step_columns:
                rows[name][row] = getattr(step, name)
        return rows


class _RowFile:
    """Rows that would outgrow `most_bytes` or the disk are not kept."""

    def __init__(self, dtype: np.dtype[Any], most_bytes: int) -> None:
        self.kept = 0
        self._dtype = dtype
        self._most_rows = most_bytes // dtype.itemsize
        self._file: IO[bytes] | None = None

    def append(self, rows: Rows) -> None:
        if self.kept + len(rows) <= self._most_rows:
            with suppress(OSError):
                self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                self._file.seek(self.kept * rows.itemsize)
                if self._file.write(rows.view(np.uint8).data) == rows.nbytes:
                    self.kept += len(rows)

    def read(self, start: int, count: int) -> Rows:
        assert self._file
        self._file.seek(start * self._dtype.itemsize)
        return np.frombuffer(self._file.read(count * self._dtype.itemsize), self._dtype)

    def close(self) -> None:
        if self._file:
            self._file.close()
