"""The files that record a task's actions.

Each holder appends to a file of its own, and the database says how many of its bytes count. So
neither a torn write nor a holder that wakes after losing its lease can damage a log.
"""

import io
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from sqlalchemy import select

from blindtrial_eval.protocol.action_log import pack_frames, read_frames
from blindtrial_server import clock
from blindtrial_server.store import disk
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import RunRow

# For each file: the fence of its holder, and its length.
Parts = Sequence[Sequence[int]]

_PIECE_BYTES = 2**19


def _path(folder: Path, run_id: str, task_id: int, fence: int) -> Path:
    return folder / run_id / f"{task_id}.{fence}.gz"


def log_files(folder: Path, run_id: str, task_id: int, parts: Parts) -> list[tuple[Path, int]]:
    return [(_path(folder, run_id, task_id, fence), length) for fence, length in parts]


def open_log(files: Sequence[tuple[Path, int]]) -> IO[bytes]:
    """A task's action log, from its `log_files`."""
    return io.BufferedReader(_Joined(files), 2**18)


def logged_frames(folder: Path, run_id: str, task_id: int, parts: Parts) -> Iterator[bytes]:
    with open_log(log_files(folder, run_id, task_id, parts)) as log:
        yield from read_frames(log)


def discard_spent_logs(database: Database, folder: Path) -> None:
    """Only a test run's log is of use once its run has ended. A backup under way gets an hour."""
    ids = [path.name for path in folder.glob("*")]
    spent = RunRow.stage != "test", RunRow.ended_at < clock.now() - timedelta(hours=1)
    with database.read() as session:
        for start in range(0, len(ids), 900):  # SQLite before 3.32 takes 999 variables
            among = RunRow.id.in_(ids[start : start + 900])
            for run_id in session.scalars(select(RunRow.id).where(among, *spent)):
                shutil.rmtree(folder / run_id, ignore_errors=True)


class _Joined(io.RawIOBase):
    """The saved bytes of a log's files, one after another."""

    def __init__(self, files: Sequence[tuple[Path, int]]) -> None:
        self._files = list(files)
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._files:
            path, length = self._files[0]
            with path.open("rb") as file:
                file.seek(self._position)
                count = file.readinto(memoryview(buffer)[: length - self._position])
            if count:
                self._position += count
                return count
            self._files, self._position = self._files[1:], 0
        return 0


class LogWriter:
    """It never stops recording: the size of a log is limited when its competition is created.

    Compressing a step takes as long as playing it, so `packer` does it while play goes on.
    """

    def __init__(
        self, folder: Path, run_id: str, task_id: int, fence: int, parts: Parts, packer: Executor
    ) -> None:
        self._home = folder.parent
        self.unwritten_bytes = 0
        self._path = _path(folder, run_id, task_id, fence)
        self._fence = fence
        self._earlier = [list(part) for part in parts]
        self._length = 0
        self._packer = packer
        # What is unwritten: the pieces that went to the packer, then the frames since.
        self._pieces: list[Future[bytes]] = []
        self._frames: list[bytes] = []

    @property
    def parts(self) -> list[list[int]]:
        return [*self._earlier, [self._fence, self._length]] if self._length else self._earlier

    def add(self, frame: bytes) -> None:
        self._frames.append(frame)
        self.unwritten_bytes += len(frame)
        if len(self._frames) * len(frame) > _PIECE_BYTES:
            self._pieces.append(self._packer.submit(pack_frames, self._frames))
            self._frames = []

    def write(self) -> None:
        """When this returns, all that `parts` names is on disk."""
        if not self.unwritten_bytes:
            return
        rest = pack_frames(self._frames) if self._frames else b""
        packed = b"".join([*(piece.result() for piece in self._pieces), rest])
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._length)  # a write that failed may have left a piece
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
        if not self._length:
            disk.flush(self._path, self._home)
        self._length += len(packed)
        self._pieces, self._frames, self.unwritten_bytes = [], [], 0
