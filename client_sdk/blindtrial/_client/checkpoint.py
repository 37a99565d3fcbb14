"""Lets a scored run outlive the process that plays it.

A run cannot be rewound, so a pickle of the agent is not enough: beside it lies a log of each task's
frames. Resuming shows the agent the logged replies since the pickle, until it has caught up with
the server. An agent that cannot be pickled is built anew and shown them all, from step 0.

Twins and lanes that are apart are rebuilt from the same logs, so those keep older steps too.
"""

import hashlib
import json
import os
import pickle
import random
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

import cloudpickle
import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from blindtrial._client.api import Api, DroppedError, log
from blindtrial._client.step_log import StepLog
from blindtrial._client.stepper import RemoteStepper
from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_envs.spaces import action_layout
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.apart.guard import GuardedPlayer
from blindtrial_eval.play.loop import Seat
from blindtrial_eval.protocol.frames import Request, decode_reply, decode_request, encode_request
from blindtrial_eval.protocol.task import Task

# Of the steps that are logged only for a resume.
_MOST_LOGGED_BYTES = 2**30
_SECONDS_BETWEEN = 10.0
# Pickling may take a twentieth of the time.
_PLAY_PER_PICKLE = 20
_PRESENCE_SECONDS = 2.0


def checkpoint_path(commitment: str, team: str, stage: str) -> Path:
    folder = os.environ.get("BLINDTRIAL_CHECKPOINTS") or Path.home() / ".cache" / "blindtrial"
    name = hashlib.sha256(f"{commitment} {stage} {team}".encode()).hexdigest()[:24]
    return Path(folder) / f"{name}.checkpoint"


def history_bytes(checkpoint: Path | None, tasks: int) -> int:
    """The histories of a run may take half of the free disk."""
    try:
        free = shutil.disk_usage(checkpoint.parent if checkpoint else tempfile.gettempdir()).free
    except OSError:
        return 0
    return free // (2 * tasks)


def delete_checkpoint(path: Path) -> None:
    with suppress(OSError):
        for file in (path, *path.parent.glob(f"{path.stem}.*.steps")):
            file.unlink(missing_ok=True)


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


class Saved(NamedTuple):
    """`agent` describes the agent. `state` is the latest pickle, and empty before the first."""

    run_id: str
    agent: str
    entropy: int
    apart: bool
    state: bytes = b""


def read_checkpoint(path: Path) -> Saved | None:
    """The file is a line of JSON, and then the pickle."""
    try:
        heading, _, state = path.read_bytes().partition(b"\n")
        return Saved._make([*json.loads(heading), state])
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


class Checkpoint:
    """If its files cannot be kept up, the run goes on without them.

    Each task's log keeps its first `history_bytes` for good.
    """

    def __init__(self, path: Path, saved: Saved, tasks: int, history_bytes: int) -> None:
        self.logs = [StepLog(path.with_suffix(f".{i}.steps"), history_bytes) for i in range(tasks)]
        self._path = path
        self._heading = saved._replace(state=b"")
        self._working = True
        self._next_pickle = time.monotonic() + _SECONDS_BETWEEN

    def begin(self) -> None:
        delete_checkpoint(self._path)
        self._write(b"")

    def resume(self, state: bytes, seats: Sequence[Seat]) -> None:
        for own in self.logs:
            own.load()
        if not state:
            return
        try:
            states, generators = pickle.loads(state)
        except Exception as error:
            raise InputError(f"The checkpoint {self._path} cannot be loaded: {error!r}") from error
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        for seat, (saved, finished, position) in zip(seats, states, strict=True):
            player, stepper = _parts(seat)
            player.restore(saved)
            seat.finished, stepper.position = finished, position

    def note_apart(self) -> None:
        self._heading = self._heading._replace(apart=True)
        if saved := read_checkpoint(self._path):
            self._write(saved.state)

    def record(self, index: int, seq: int, reply: bytes, request: bytes) -> None:
        if self._working:
            try:
                self.logs[index].append(seq, reply, request)
            except OSError as error:
                self._give_up(error)

    def refresh(self, seats: Sequence[Seat]) -> None:
        """Between rounds, write a new pickle if one is due."""
        began, logged = time.monotonic(), sum(own.spare_bytes for own in self.logs)
        if not self._working or any(_parts(s)[1].catching_up for s in seats if not s.finished):
            return
        if self._next_pickle == float("inf"):
            if logged > _MOST_LOGGED_BYTES:
                self._give_up("the agent cannot be pickled, and its steps have outgrown the file")
            return
        if began < self._next_pickle and logged < _MOST_LOGGED_BYTES / 2:
            return
        states = [
            (player.save(), seat.finished, stepper.position)
            for seat, (player, stepper) in zip(seats, map(_parts, seats), strict=True)
        ]
        try:
            state = cloudpickle.dumps((states, (random.getstate(), np.random.get_state())))
        except Exception:  # an agent's own objects can raise anything
            self._next_pickle = float("inf")
            return
        self._write(state)
        self._trim_logs()
        took = time.monotonic() - began
        self._next_pickle = began + max(_SECONDS_BETWEEN, _PLAY_PER_PICKLE * took)

    def close(self) -> None:
        for own in self.logs:
            own.close()

    def _write(self, state: bytes) -> None:
        draft = self._path.with_suffix(".new")
        try:
            with draft.open("wb") as file:
                file.writelines((json.dumps(self._heading[:-1]).encode(), b"\n", state))
            draft.replace(self._path)
        except OSError as error:
            self._give_up(error)

    def _trim_logs(self) -> None:
        for own in self.logs:
            with suppress(OSError):
                own.trim()

    def _give_up(self, why: object) -> None:
        log.warning("If this process dies, its run cannot be resumed: %s", why)
        self._working = False
        with suppress(OSError):
            self._path.unlink()
        self._trim_logs()


def _parts(seat: Seat) -> tuple[GuardedPlayer, "RecordedStepper"]:
    return cast(GuardedPlayer, seat.player), cast(RecordedStepper, seat.stepper)


class RecordedStepper(RemoteStepper):
    """Logs a reply with the request that answers it, before that is sent. Until then, the server
    would repeat the reply. Steps that the log already holds are read from it, and not sent."""

    def __init__(
        self,
        api: Api,
        run_id: str,
        task: Task,
        version: int,
        checkpoint: Checkpoint,
        index: int,
        *,
        websocket: bool,
    ) -> None:
        super().__init__(api, run_id, task, version, websocket=websocket)
        self._checkpoint = checkpoint
        self._index = index
        self._log = checkpoint.logs[index]
        self._action_layout = action_layout(task.action_space)
        self._reply = self._logged_request = b""
        self._strayed = False
        self._seen_at = 0.0

    @property
    def catching_up(self) -> bool:
        return self.position.seq <= self._log.last_seq

    @property
    def kept(self) -> int:
        return self._log.kept

    def played(self, seq: int) -> tuple[Step, NDArray[Any], Sequence[int]]:
        reply, request = self._log.read(seq)
        step = decode_reply(reply, *self._layouts).step
        lanes = len(step.flags)
        if not request:
            return step, self._action_layout.blank(lanes), []
        return step, *decode_request(request, self._action_layout, lanes)[1:]

    def receive(self) -> Step:
        step, seq = super().receive(), self.position.seq
        # No request will answer a task's last reply.
        if step.flags.item(0) >= DONE and step.flags.min() >= DONE and seq > self._log.last_seq:
            self._checkpoint.record(self._index, seq, self._reply, b"")
        return step

    def _advance(self, frame: bytes, *, transmit: bool = True) -> None:
        played, self._logged_request = self._logged_request, b""
        if not played:
            self._checkpoint.record(self._index, self.position.seq, self._reply, frame)
            return super()._advance(frame)
        if played != frame and not self._strayed:
            log.warning("The resumed agent does not repeat its actions; those played first stand.")
            self._strayed = True
        super()._advance(played, transmit=False)

    def _reply_frame(self) -> bytes:
        if self.position.seq > self._log.last_seq:
            self._reply = super()._reply_frame()
        else:
            self._show_presence()
            self._reply, self._logged_request = self._log.read(self.position.seq)
        return self._reply

    def _show_presence(self) -> None:
        """Catching up may outlast validation's idle limit. Step 0 only resets that clock."""
        if time.monotonic() - self._seen_at > _PRESENCE_SECONDS:
            with suppress(DroppedError, RefusedError):
                self._channel.post(encode_request(Request(0), self._version))
            self._seen_at = time.monotonic()
