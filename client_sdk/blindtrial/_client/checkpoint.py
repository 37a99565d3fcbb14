"""Lets a scored run outlive the process that plays it.

A run cannot be rewound, so a pickle of the agent is not enough: the file holds the pickle and then
every frame exchanged since. Resuming shows the agent the recorded replies until it has caught up
with the server. An agent that cannot be pickled is built anew and shown them all, from step 0.

Beside the file lies each task's history, from which twins and lanes that are apart are rebuilt.
"""

import hashlib
import os
import pickle
import random
import shutil
import struct
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import cloudpickle
import numpy as np
from filelock import FileLock, Timeout

from blindtrial._client.api import Api, DroppedError, log
from blindtrial._client.stepper import RemoteStepper
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.play.apart.guard import GuardedPlayer
from blindtrial_eval.play.loop import Seat
from blindtrial_eval.play.players import Player
from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_eval.protocol.task import Task

MAX_JOURNAL_BYTES = 2**30
_SECONDS_BETWEEN = 10.0
# Pickling may take a twentieth of the time.
_PLAY_PER_PICKLE = 20
_PRESENCE_SECONDS = 2.0
_ENTRY = struct.Struct("<IQ")
# What an entry is of: these three, or the index of a task.
_HEADING, _PICKLE, _APART = 2**32 - 1, 2**32 - 2, 2**32 - 3


def checkpoint_path(commitment: str, team: str, stage: str) -> Path:
    folder = os.environ.get("BLINDTRIAL_CHECKPOINTS") or Path.home() / ".cache" / "blindtrial"
    name = hashlib.sha256(f"{commitment} {stage} {team}".encode()).hexdigest()[:24]
    return Path(folder) / f"{name}.checkpoint"


def history_path(checkpoint: Path, task: int) -> Path:
    return checkpoint.with_suffix(f".{task}.history")


def history_bytes(checkpoint: Path | None, tasks: int) -> int:
    """The histories of a run may take half of the free disk."""
    try:
        free = shutil.disk_usage(checkpoint.parent if checkpoint else tempfile.gettempdir()).free
    except OSError:
        return 0
    return free // (2 * tasks)


def delete_checkpoint(path: Path) -> None:
    with suppress(OSError):
        for file in (*path.parent.glob(f"{path.stem}.*.history"), path):
            file.unlink()


@contextmanager
def sole_use(path: Path) -> Iterator[None]:
    """Refuse a second process: it would overwrite the first one's checkpoint."""
    lock = FileLock(path.with_suffix(".lock"), blocking=False)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        message = "Another program on this machine is playing this stage for your team."
        raise RefusedError(message, "run_under_way", 409) from None
    except (OSError, NotImplementedError):
        pass  # a folder that takes no lock is no reason to lose a run
    try:
        yield
    finally:
        lock.release()


@dataclass
class Saved:
    """`heading` is the run's id, then a line that describes its agent."""

    heading: str
    state: bytes | None
    frames: dict[int, deque[bytes]]
    length: int
    apart: bool = False


def read_checkpoint(path: Path) -> Saved | None:
    if not path.exists():
        return None
    saved = Saved("", None, {}, 0)
    with path.open("rb") as file:
        while len(prefix := file.read(_ENTRY.size)) == _ENTRY.size:
            kind, length = _ENTRY.unpack(prefix)
            if file.tell() + length > path.stat().st_size:
                break  # the process died in the middle of this entry, before acting on it
            data = file.read(length)
            if kind == _HEADING:
                saved.heading = data.decode()
            elif kind == _PICKLE:
                saved.state = data
            elif kind == _APART:
                saved.apart = True
            else:
                saved.frames.setdefault(kind, deque()).append(data)
            saved.length = file.tell()
    return saved if saved.heading else None


class Checkpoint:
    """If the file cannot be kept up, the run goes on without it."""

    def __init__(self, path: Path, heading: str) -> None:
        self._path = path
        self._heading = heading
        self._file: IO[bytes] | None = None
        self._journal_bytes = 0
        self._apart = False
        self._next_pickle = time.monotonic() + _SECONDS_BETWEEN

    def begin(self) -> None:
        self._rewrite(None)

    def note_apart(self) -> None:
        self._apart = True
        self.record(_APART, b"")

    def resume(
        self, saved: Saved, seats: Sequence[Seat], steppers: Sequence["RecordedStepper"]
    ) -> None:
        self._apart = saved.apart
        if saved.state is not None:
            try:
                states, generators = pickle.loads(saved.state)
            except Exception as error:
                raise InputError(
                    f"The checkpoint {self._path} cannot be loaded: {error!r}"
                ) from error
            random.setstate(generators[0])
            np.random.set_state(generators[1])
            for seat, stepper, state in zip(seats, steppers, states, strict=True):
                player, seat.finished, stepper.position = state
                if isinstance(seat.player, GuardedPlayer):
                    seat.player.restore(player)
                else:
                    seat.player = player
        for index, stepper in enumerate(steppers):
            stepper.recorded = saved.frames.get(index, deque())
        self._file = self._path.open("ab", buffering=0)
        self._file.truncate(saved.length)
        self._journal_bytes = saved.length - len(saved.state or b"")

    def record(self, index: int, frame: bytes) -> None:
        if self._file is None:
            return
        self._journal_bytes += len(frame)
        if self._journal_bytes > MAX_JOURNAL_BYTES:
            return self._give_up(
                "the agent cannot be pickled, and its steps have outgrown the file"
            )
        try:
            _write(self._file, index, frame)
        except OSError as error:
            self._give_up(error)

    def refresh(self, seats: Sequence[Seat], steppers: Sequence["RecordedStepper"]) -> None:
        """Between rounds, replace the journal by a new pickle if one is due."""
        began = time.monotonic()
        crowded = self._journal_bytes > MAX_JOURNAL_BYTES / 2 and self._next_pickle < float("inf")
        if self._file is None or any(stepper.recorded for stepper in steppers):
            return
        if began < self._next_pickle and not crowded:
            return
        states = [
            (_pickled_part(seat.player), seat.finished, s.position)
            for seat, s in zip(seats, steppers, strict=True)
        ]
        try:
            state = cloudpickle.dumps((states, (random.getstate(), np.random.get_state())))
        except Exception:  # an agent's own objects can raise anything
            self._next_pickle = float("inf")
            return
        self._rewrite(state)
        took = time.monotonic() - began
        self._next_pickle = began + max(_SECONDS_BETWEEN, _PLAY_PER_PICKLE * took)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _rewrite(self, state: bytes | None) -> None:
        self.close()
        fresh = self._path.with_suffix(".new")
        try:
            with fresh.open("wb") as file:
                _write(file, _HEADING, self._heading.encode())
                if self._apart:
                    _write(file, _APART, b"")
                if state is not None:
                    _write(file, _PICKLE, state)
            fresh.replace(self._path)
            self._file, self._journal_bytes = self._path.open("ab", buffering=0), 0
        except OSError as error:
            self._give_up(error)

    def _give_up(self, why: object) -> None:
        log.warning("If this process dies, its run cannot be resumed: %s", why)
        self.close()
        with suppress(OSError):
            self._path.unlink()


def _pickled_part(player: Player) -> object:
    return player.save() if isinstance(player, GuardedPlayer) else player


def _write(file: IO[bytes], kind: int, data: bytes) -> None:
    if file.write(_ENTRY.pack(kind, len(data)) + data) < _ENTRY.size + len(data):
        raise OSError("the disk is full")


class RecordedStepper(RemoteStepper):
    """Records each frame before acting on it. `recorded` holds those still to be caught up on."""

    def __init__(
        self,
        api: Api,
        run_id: str,
        task: Task,
        checkpoint: Checkpoint,
        index: int,
        *,
        websocket: bool,
    ) -> None:
        super().__init__(api, run_id, task, websocket=websocket)
        self.recorded: deque[bytes] = deque()
        self._checkpoint = checkpoint
        self._index = index
        self._strayed = False
        self._seen_at = 0.0

    def _advance(self, frame: bytes, *, transmit: bool = True) -> None:
        if not self.recorded:
            self._checkpoint.record(self._index, frame)
            return super()._advance(frame)
        played = self.recorded.popleft()
        if played != frame and not self._strayed:
            log.warning("The resumed agent does not repeat its actions; those played first stand.")
            self._strayed = True
        super()._advance(played, transmit=False)

    def _reply_frame(self) -> bytes:
        if self.recorded:
            self._show_presence()
            return self.recorded.popleft()
        frame = super()._reply_frame()
        self._checkpoint.record(self._index, frame)
        return frame

    def _show_presence(self) -> None:
        """Catching up may outlast validation's idle limit. Step 0 only resets that clock."""
        if time.monotonic() - self._seen_at > _PRESENCE_SECONDS:
            with suppress(DroppedError, RefusedError):
                self._channel.post(encode_request(Request(0)))
            self._seen_at = time.monotonic()
