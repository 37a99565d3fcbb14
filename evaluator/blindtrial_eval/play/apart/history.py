"""The steps of some lanes and the actions that were played, for copies of the agent to be shown."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from blindtrial_envs.actions import action_dtype
from blindtrial_envs.step import DONE, Step, batch_shape
from blindtrial_eval.protocol.task import Task

Rows = NDArray[Any]

_BUFFER_BYTES = 2**20


def step_fields(task: Task, lanes: int) -> list[Any]:
    """The fields of a row that hold a step, in the order of `Step`'s arguments."""
    space = task.observation_space
    dtype = np.int64 if isinstance(space, Discrete) else np.float32
    fields: list[Any] = [
        ("observations", dtype, batch_shape(space, lanes)),
        ("rewards", np.float64, (lanes,)),
        ("flags", np.uint8, (lanes,)),
    ]
    if task.ticks_per_second:
        fields += [("decider", np.int32, (lanes,)), ("elapsed", np.float64, (lanes,))]
    return fields


class History:
    """A row for each step, with a column for each of `lanes`.

    The latest rows are in memory, and earlier ones in a file: `path`, or else a temporary one.
    Those that outgrow `most_bytes` or the disk are dropped, and the history is then not `whole`.
    """

    def __init__(
        self, task: Task, lanes: int, most_bytes: int, chosen: Sequence[int] | None = None
    ) -> None:
        self.lanes = list(range(lanes) if chosen is None else chosen)
        self.length = 0
        self.path: Path | None = None
        self._chosen = None if chosen is None else np.array(chosen)
        width, space = len(self.lanes), task.action_space
        fields = step_fields(task, width)
        answers = [
            ("actions", action_dtype(space), batch_shape(space, width)),
            ("forfeited", np.bool_, (width,)),
        ]
        dtype = np.dtype(fields + answers, align=True)
        self._rows = np.zeros(max(1, _BUFFER_BYTES // dtype.itemsize), dtype)
        self._step_fields = [(name, self._rows[name]) for name, *_ in fields]
        self._actions = self._rows["actions"]
        self._first = 0  # the step that the buffer begins with
        self.room = len(self._rows)
        self._played = np.zeros(width, np.int64)  # before the buffer
        self._stored = 0
        self._most_rows = most_bytes // dtype.itemsize
        self._file: IO[bytes] | None = None

    @property
    def whole(self) -> bool:
        return self._stored >= self._first

    @property
    def unstored_bytes(self) -> int:
        return (self.length - self._stored) * self._rows.itemsize

    def add(self, step: Step) -> None:
        """Begin a row, before the agent can change the step. The buffer must have `room`."""
        row, chosen = self.length - self._first, self._chosen
        for name, column in self._step_fields:
            values = getattr(step, name)
            column[row] = values if chosen is None else values.take(chosen, 0)
        self.length += 1
        self.room -= 1

    def answer(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        row, chosen = self.length - self._first - 1, self._chosen
        self._actions[row] = actions if chosen is None else actions.take(chosen, 0)
        if forfeits:
            self._rows["forfeited"][row] = np.isin(self.lanes, forfeits)

    def read(self, start: int, most: int | None = None) -> tuple[int, Rows]:
        """Some rows from `start` on, or from the next that was kept; and the first one's step."""
        most = min(most or len(self._rows), len(self._rows))
        if start < min(self._stored, self._first):
            assert self._file
            self._file.seek(start * self._rows.itemsize)
            data = self._file.read(min(most, self._stored - start) * self._rows.itemsize)
            return start, np.frombuffer(data, self._rows.dtype)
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
        return Step(*(column[row].copy() for _, column in self._step_fields))

    def store(self) -> bool:
        """Write the buffer to the file, and say whether that could be done."""
        if self._stored < self._first or self.length > self._most_rows:
            return False
        rows = self._rows[self._stored - self._first : self.length - self._first]
        try:
            file = self._file = self._file or self._open("w+b")
            file.seek(self._stored * rows.itemsize)
            if file.write(rows.view(np.uint8).data) != rows.nbytes:
                return False
        except OSError:
            return False
        self._stored = self.length
        return True

    def clear_buffer(self) -> None:
        self._played = self.steps_played()
        self._first, self.room = self.length, len(self._rows)
        self._rows["forfeited"] = False

    def restore(self, length: int) -> None:
        """Go on from step `length`, with as many rows before it as the file holds."""
        self.length = self._first = length
        with suppress(OSError):
            self._file = self._open("r+b")
            self._stored = min(length, self._file.seek(0, 2) // self._rows.itemsize)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self, mode: str) -> IO[bytes]:
        if self.path:
            return self.path.open(mode, buffering=0)
        return tempfile.TemporaryFile(buffering=0)
