"""One running sandbox: bytes go in and come out, for as long as its code keeps to its limits."""

import fcntl
import json
import os
import platform
import select
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from blindtrial_eval.isolation import libc
from blindtrial_eval.isolation.bubblewrap import Sandbox
from blindtrial_eval.isolation.errors import (
    AgentFailed,
    LaneCancelled,
    SandboxKilled,
    SandboxUnavailable,
)
from blindtrial_eval.isolation.limits import KIB, MIB, Limits
from blindtrial_eval.isolation.supervisor import await_first, control_pair
from blindtrial_eval.isolation.syscalls import sandbox_filter
from blindtrial_eval.isolation.watchdog import WATCH_SECONDS, Watchdog

_SUPERVISOR = "blindtrial_eval.isolation.supervisor"
_START_SECONDS = 120
_CHUNK = 64 * KIB
_LOOK_SECONDS = 0.001
# By number, because Conda builds Python without `os.pidfd_open`. The same on every machine.
_PIDFD_OPEN, _PIDFD_SEND_SIGNAL = 434, 424


class SandboxProcess:
    """Runs `program`: the words of a command, or the name of a module that calls `supervise`.

    It works in `folder`, read-only, and lives until it is closed or this thread ends.
    The constructor raises `SandboxUnavailable`, and returns before any of the foreign code can
    run. From `begin` on, whatever goes wrong is `AgentFailed`, to be passed through `explain`.
    `opening` is the first that it reads. `pid` is the id of its main process, as we see it.
    """

    _forks = False

    def __init__(
        self,
        sandbox: Sandbox,
        folder: Path | None,
        limits: Limits,
        program: list[str] | str,
        cancelled: Callable[[], bool] = lambda: False,
        opening: bytes = b"",
    ) -> None:
        self.output = bytearray()
        self._limits = limits
        self._module = program if isinstance(program, str) else _SUPERVISOR
        self._command = None if isinstance(program, str) else program
        self._cancelled = cancelled
        self._opening = opening
        self._report = b""
        self._unread = bytearray()
        self._ended: str | None = None
        self._killed: str | None = None
        self._closing = ExitStack()
        try:
            self.watchdog = Watchdog(self._start(sandbox, folder), limits)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                said = self.output.decode(errors="replace").strip()[-2000:]
                raise SandboxUnavailable(f"The sandbox did not start: {said or error}") from error
            raise
        self._closing.callback(self.watchdog.close)
        self.output.clear()
        self._poll = select.poll()
        for fd in (self._answers, self._prints, self._control.fileno()):
            self._poll.register(fd, select.POLLIN)

    def _start(self, sandbox: Sandbox, folder: Path | None) -> int:
        """Return the id of the sandbox's first process, once that is ready."""
        with ExitStack() as theirs:
            stdin, self._steps = _pipe(theirs, self._closing)
            self._answers, stdout = _pipe(self._closing, theirs)
            self._prints, stderr = _pipe(self._closing, theirs)
            for fd in (self._steps, self._answers, self._prints):
                os.set_blocking(fd, False)
                os.fchmod(fd, 0o666)  # or an agent of another user could not open /dev/stderr
            # The first process ends when this closes, and so when we do.
            self._control, control = control_pair()
            self._closing.enter_context(self._control)
            theirs.enter_context(control)
            self._launch(sandbox, folder, [stdin, stdout, stderr, control.fileno()])
        self._control.settimeout(_START_SECONDS)
        first = await_first(self._control)
        self._closing.callback(_kill, _open_handle(first))
        if not (children := Path(f"/proc/{first}/task/{first}/children").read_text()):
            raise OSError("it was killed")
        self.pid = int(children)
        with suppress(OSError):  # if the host runs out of memory, agents go first
            for pid in (first, self.pid):
                Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
        return first

    def _launch(self, sandbox: Sandbox, folder: Path | None, passed: list[int]) -> None:
        stdin, stdout, stderr, control = passed
        with ExitStack() as theirs:
            with ExitStack() as written:
                rules, rules_end = _pipe(theirs, written)
                os.write(rules_end, sandbox_filter(platform.machine()))
            self._bubblewrap = subprocess.Popen(
                [
                    *sandbox.command(folder, self._limits, forks=self._forks),
                    *("--seccomp", str(rules)),
                    *(sandbox.python, "-P", "-m", self._module, str(control)),
                ],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=(rules, control),
                env={},
                cwd="/",
                start_new_session=True,  # Ctrl-C at the server must not look like the agent's crash
            )
        self._closing.callback(self._reap)

    def _reap(self) -> None:
        self._control.close()
        try:
            self._bubblewrap.wait(5)
        except subprocess.TimeoutExpired:
            self._bubblewrap.kill()
            self._bubblewrap.wait()
        self._read_output()

    def close(self) -> None:
        """When this returns, none of its processes is left."""
        self._closing.close()

    def begin(self) -> None:
        """Let the code start."""
        limits = self._limits
        orders = {
            "command": self._command,
            "cpu_seconds": limits.cpu_seconds,
            "memory": limits.memory_mb * MIB,
            "processes": limits.processes,
        }
        try:
            self._control.sendall(json.dumps(orders).encode() + b"\n")
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox ended before it began: {error}") from error
        self.write(self._opening)

    def write(self, data: bytes) -> None:
        if self._unread:  # an agent that answers ahead is never waited for, but is still watched
            self._wait(self._poll, 0)
        while True:
            try:
                if (sent := os.write(self._steps, data)) == len(data):
                    return
                data = data[sent:]
            except BlockingIOError:
                room = select.poll()
                for fd, event in ((self._steps, select.POLLOUT), (self._prints, select.POLLIN)):
                    room.register(fd, event)
                self._wait(room)
            except BrokenPipeError:
                return  # it has ended or is about to, and reading will say how

    def await_reading(self, left: int) -> None:
        """Wait until at most this many bytes that were written are unread, or it has answered."""
        while not (self._unread or self._ended):
            unread = fcntl.ioctl(self._steps, termios.FIONREAD, bytes(4))
            if int.from_bytes(unread, sys.byteorder) <= left:
                return
            self._take(self._wait(self._poll, _LOOK_SECONDS))

    def read(self, size: int) -> bytearray:
        while len(self._unread) < size:
            self._read_more()
        data = self._unread[:size]
        del self._unread[:size]
        return data

    def read_line(self, longest: int) -> bytearray:
        searched = 0
        while (end := self._unread.find(b"\n", searched, longest)) < 0:
            if (searched := len(self._unread)) >= longest:
                raise AgentFailed("invalid_action", f"An answer was longer than {longest:,} bytes.")
            self._read_more()
        return self.read(end + 1)

    def finish(self, last: bytes, seconds: float) -> None:
        """Send the last bytes, and give the agent a moment to finish printing and end."""
        self.watchdog.allow_only(seconds)
        self.write(last)
        with Path(os.devnull).open("wb") as nothing:  # closes the pipe, but keeps its number
            os.dup2(nothing.fileno(), self._steps, inheritable=False)
        while not self._ended:
            self._read_more()
            self._unread.clear()

    def explain(self, failed: AgentFailed) -> AgentFailed:
        """Return the failure under its real cause, or raise if that is not the agent."""
        self._read_endings()
        explained = self.watchdog.explain(failed)
        if self._killed and explained.failure not in ("cpu_limit", "memory_limit"):
            if self._cancelled():  # whatever is stopping the worker may have got here first
                raise LaneCancelled("The lane was cancelled.")
            raise SandboxKilled(
                f"{self._killed} from outside while the agent was within its limits: by an "
                "operator, or because the host ran out of memory."
            )
        return explained

    def _read_more(self) -> None:
        if self._ended:
            raise AgentFailed("error", self._ended)
        self._take(self._wait(self._poll))

    def _take(self, ready: dict[int, int]) -> None:
        if self._answers in ready:
            try:
                data = os.read(self._answers, _CHUNK)
            except BlockingIOError:  # the agent took its own answer back out of the pipe
                return
            self._unread += data
            if not data:
                self._poll.unregister(self._answers)
        elif self._control.fileno() in ready:
            self._read_endings()

    def _wait(self, poll: select.poll, seconds: float = WATCH_SECONDS) -> dict[int, int]:
        began = time.monotonic()
        ready = dict(poll.poll(seconds * 1000))
        # Before the answer, so that whether a limit is met does not depend on a race.
        if self._prints in ready and not self._read_output():
            limit = self._limits.output_kb
            raise AgentFailed("output_limit", f"The agent printed more than {limit:,} KiB.")
        if self.watchdog.is_due(began, time.monotonic()):
            if self._cancelled():
                raise LaneCancelled("The lane was cancelled.")
            self.watchdog.check()
            self._read_endings()
            if self._killed:  # the agent may be left unable to read, or go on without a child
                raise AgentFailed("error", self._killed)
        return ready

    def _read_output(self) -> bool:
        """Take what has been printed. Return whether all of it fitted."""
        limit = self._limits.output_kb * KIB
        with suppress(BlockingIOError):
            while len(self.output) <= limit and (data := os.read(self._prints, _CHUNK)):
                self.output += data.replace(b"\0", b"?")  # PostgreSQL refuses NUL in text
        fitted = len(self.output) <= limit
        del self.output[limit:]
        return fitted

    def _read_endings(self) -> None:
        """Take what the first process has reported. The first ending is the one that counts."""
        waiting = select.poll()
        waiting.register(self._control, select.POLLIN)
        spoke = waiting.poll(0)
        if self._ended or not (spoke or self._bubblewrap.poll() is not None):
            return
        try:
            self._report, number, *_ = (self._control.recv(_CHUNK) if spoke else b"").split()
        except (OSError, ValueError):  # no agent can end the first process, or bubblewrap
            self._ended = self._killed = "The sandbox was killed"
            return
        status = int(number)
        how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        if self._report == b"killed":
            self._ended = self._killed = f"A process in the sandbox was killed ({how})"
        else:
            self._ended = f"The agent ended ({how}) before its lane was over."


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    ends = os.pipe()
    reader.callback(os.close, ends[0])
    writer.callback(os.close, ends[1])
    return ends


def _open_handle(pid: int) -> int:
    """Unlike its id, a process's handle never comes to mean another. It is readable at its end."""
    return libc.call("syscall", _PIDFD_OPEN, pid, 0)


def _send_kill(handle: int) -> None:
    libc.call("syscall", _PIDFD_SEND_SIGNAL, handle, signal.SIGKILL, 0, 0)


def _kill(handle: int) -> None:
    """The kernel ends every process of a sandbox before it lets the first one go."""
    with suppress(ProcessLookupError):
        _send_kill(handle)
    gone = select.poll()
    gone.register(handle, select.POLLIN)
    gone.poll(_START_SECONDS * 1000)
    os.close(handle)
