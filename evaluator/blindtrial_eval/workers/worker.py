"""One worker process: requests go in and replies come out, for as long as it keeps its limits."""

import ctypes
import mmap
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.isolation.mounts import SCRATCH
from blindtrial_eval.workers import wire
from blindtrial_eval.workers.launch import Launch

# Building an environment or resetting it may take so many times the limit for a step.
SLOW_FACTOR = 12
_START_SECONDS = 120.0
_FAMILY_SECONDS = 10.0
_GRACE_SECONDS = 2.0
_LAST_WORDS = 2000
# Python has no names for these where it was built for an old C library.
_CLOSE_ON_EXEC_AND_ALLOW_SEALS, _ADD_SEALS, _NEITHER_SHRINK_NOR_GROW = 3, 1033, 6


@dataclass(frozen=True)
class WorkerLimits:
    """`step_seconds` is for one step of one environment, and `memory_mb` for a whole worker."""

    step_seconds: float = 10.0
    memory_mb: int = 4096


class WorkersUnavailable(BlindtrialError):
    """Workers do not start, or keep dying through no fault of any one environment."""

    code = "workers_unavailable"


class WorkerLost(Exception):
    """It died or was killed. `place` is the environment that it was in, if any."""

    def __init__(self, why: str, place: int | None, timed_out: bool) -> None:
        super().__init__(why)
        self.place = place
        self.timed_out = timed_out


class Worker:
    """One thread at a time sends and receives. Any thread may `watch` or `kill`.

    Make it in a thread that never ends: Linux ends the worker with that thread.
    """

    def __init__(self, launch: Launch, limits: WorkerLimits | None, board_bytes: int) -> None:
        self.launch, self.limits = launch, limits
        self._closing = ExitStack()
        self._killed_for: str | None = None
        self._timed_out = self._ready = self._awaited = False
        self._asked, self._answered = 1, 0  # it says when it is ready
        self._position, self._spent = (0, 0), 0.0
        self._watched_at, self._cpu_seconds = time.monotonic(), 0.0
        self._family: list[psutil.Process] = []
        self._family_at = float("-inf")
        try:
            self._start(board_bytes)
        except OSError as error:
            self._closing.close()
            raise WorkersUnavailable(f"An environment's worker did not start: {error}") from error

    def _start(self, board_bytes: int) -> None:
        with ExitStack() as theirs:
            if self.launch.sandbox:  # its folder is in memory, so none is left if we are killed
                folder, board = SCRATCH, _sealed_file(board_bytes)
            else:
                folder = self._closing.enter_context(
                    tempfile.TemporaryDirectory(prefix="blindtrial-", ignore_cleanup_errors=True)
                )
                board = _file(folder, board_bytes)
            theirs.callback(os.close, board)
            self.board = mmap.mmap(board, board_bytes)
            self._mark = wire.mark_of(self.board)
            self._lifeline, other_end = socket.socketpair()
            self._closing.enter_context(self._lifeline)
            lifeline = theirs.enter_context(other_end).fileno()
            self._process, self._setup = self.launch.start(Path(folder), board, lifeline, theirs)
        self._closing.push(self._process)
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def send(self, request: bytes) -> None:
        assert self._requests
        self._asked, self._awaited = self._asked + 1, True
        with suppress(OSError):  # it has ended, and reading will say how
            self._requests.write(self._setup + request)
            self._requests.flush()
        self._setup, self._awaited = b"", False

    def receive(self) -> bytes:
        """The reply to the latest request. Those to earlier ones are dropped."""
        assert self._replies
        self._awaited = True
        try:
            while True:
                reply = wire.read_message(self._replies, wire.MAX_REPLY_BYTES)
                self._ready = True
                self._answered += 1
                if self._answered == self._asked:
                    return reply
        except wire.ReplyError as error:
            raise self.lost(str(error)) from None
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
            raise self.lost(_ending(self._process.returncode, self.launch)) from None

    def lost(self, why: str) -> Exception:
        """Kill it, and return what to raise."""
        self.kill(why)
        errors = self._process.stderr
        said = errors.read1(2**16) if errors else b""  # type: ignore[attr-defined]
        text = f"{self._killed_for}\n{_last_words(said.decode(errors='replace'))}".strip()
        if not self._ready:
            return WorkersUnavailable(f"An environment's worker did not start: {text}")
        return WorkerLost(text, abs(self._mark[0]) - 1 if self._mark[0] else None, self._timed_out)

    @property
    def is_asked(self) -> bool:
        return self._answered < self._asked

    @property
    def alive(self) -> bool:
        return self._killed_for is None and self._process.poll() is None

    def kill(self, why: str = "it was stopped") -> None:
        if self._killed_for is not None:
            return
        self._killed_for = why
        if self.launch.sandbox:  # so that bubblewrap reaps its own, which a container may not do
            self._lifeline.close()
        else:
            self._kill_group()

    def _make_sure_of_its_end(self) -> None:
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._kill_group()

    def _kill_group(self) -> None:
        if sys.platform == "win32":  # a virtualenv's Python takes the real one with it
            self._process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """This waits for its end. The board goes with the last array that views it."""
        self.kill()
        self._make_sure_of_its_end()
        with suppress(OSError):
            self._closing.close()

    def watch(self) -> None:
        """Kill it if it is past a limit. Call this a few times a second."""
        if (status := self._process.poll()) is not None:
            return self.kill(_ending(status, self.launch))  # a child may hold its pipes open
        if self._killed_for is not None:
            return self._make_sure_of_its_end()
        if (limits := self.limits) is None:
            return
        now, mark = time.monotonic(), self._mark[0]
        position = self._answered, abs(mark)
        working = self.is_asked and (self._awaited or mark != 0)  # or its reply is yet to be read
        stalled = working and position <= self._position
        if now - self._family_at > (1.0 if stalled else _FAMILY_SECONDS):
            self._find_family(now)
        cpu_seconds, memory, running = self._measure()
        if stalled:
            # Time spent waiting for a core does not count, and nor does our own pause.
            waited = min(now - self._watched_at, 1.0)
            self._spent += max(cpu_seconds - self._cpu_seconds, 0.0 if running else waited)
        else:
            self._spent = 0.0
            self._position = position if working else (-1, 0)
        self._watched_at, self._cpu_seconds = now, cpu_seconds
        allowed = limits.step_seconds * (1 if mark > 0 else SLOW_FACTOR)
        if self._spent > (allowed if self._ready else max(allowed, _START_SECONDS)):
            self._timed_out = True
            self.kill(f"it took more than {allowed:g} s")
        elif memory > limits.memory_mb * 2**20 + len(self.board):
            self.kill(f"its worker used more than {limits.memory_mb:,} MiB of memory")

    def _find_family(self, now: float) -> None:
        with suppress(psutil.Error):
            first = psutil.Process(self._process.pid)
            self._family = [first, *first.children(recursive=True)]
        self._family_at = now if self._ready else float("-inf")

    def _measure(self) -> tuple[float, int, bool]:
        cpu_seconds, memory, running = 0.0, 0, False
        for process in self._family:
            with suppress(psutil.Error), process.oneshot():
                cpu_seconds += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
                running |= process.status() == psutil.STATUS_RUNNING
        # Other systems call every process running that is not stopped.
        return cpu_seconds, memory, running and psutil.LINUX


def request(*parts: Any) -> bytes:
    return wire.framed(pickle.dumps(parts, protocol=4))


def _last_words(said: str) -> str:
    """A traceback names its cause last, but Python's report of a crash names it first."""
    crash = said.rfind("Fatal Python error")
    return said[-_LAST_WORDS:] if crash < 0 else said[crash:][:_LAST_WORDS]


def _ending(status: int | None, launch: Launch) -> str:
    if status is None:
        return "its worker stopped answering"
    if launch.sandbox and status > 128:
        status = 128 - status
    if status < 0 and -status in signal.valid_signals():
        return f"its worker was ended by signal {-status}, {signal.strsignal(-status)}"
    return f"its worker ended with status {status}"


def _file(folder: str, size: int) -> int:
    file = os.open(Path(folder, "board"), os.O_RDWR | os.O_CREAT, 0o600)
    os.ftruncate(file, size)
    return file


def _sealed_file(size: int) -> int:
    """If a worker could shorten the board, reading it would kill us."""
    import fcntl  # Linux only, as the sandbox is

    libc = ctypes.CDLL(None, use_errno=True)
    if (file := int(libc.memfd_create(b"board", _CLOSE_ON_EXEC_AND_ALLOW_SEALS))) < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    os.ftruncate(file, size)
    fcntl.fcntl(file, _ADD_SEALS, _NEITHER_SHRINK_NOR_GROW)
    return file
