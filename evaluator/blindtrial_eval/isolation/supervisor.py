"""The sandbox's first process: it starts the agent under its limits, and says how it ended.

The agent cannot kill it, and when it ends the kernel ends everything else in the sandbox.
Over the control socket it sends one byte when ready, gets a line of orders, and later sends a
line for each ending: "ended STATUS" for the agent's own, or "killed STATUS" for one from outside.
"""

import json
import math
import os
import resource
import select
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from typing import NoReturn

from blindtrial_eval.isolation.mounts import AGENT_FOLDER
from blindtrial_eval.isolation.tracer import Ending, Tracer, show_calls_to_tracer

# Within its sandbox. A copy of a template can have no lower one, and must have its template's.
AGENT_ID = 3
_CREDENTIALS = struct.Struct("iII")
_OWN_THREADS = 2
_OPEN_FILES = 256


def supervise(run: Callable[[], None] | None = None) -> NoReturn:
    """Call `run` in the supervised process; or without it, start the command in the orders."""
    control = int(sys.argv[1])
    report(control, start(control, run).endings())
    wait_for_end()


def start(
    control: int, run: Callable[[], None] | None, confine: Callable[[], None] = lambda: None
) -> Tracer:
    """Return once the caller has let the agent begin. Its process first calls `confine`."""
    # Signals from inside reach a first process only if it handles them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.waitpid(os.fork() or os._exit(0), 0)  # uses up an id
    go, ready = os.pipe()
    if not (agent := os.fork()):
        os.close(control)
        os.close(ready)
        with os.fdopen(go, "rb") as lines:
            orders = lines.read()
        _become_agent(orders, run, confine)
    os.close(0)
    os.close(1)
    os.close(go)
    try:
        tracer = Tracer(agent)
    except OSError as error:
        sys.exit(
            f"A process may not trace its own child here (ptrace: {error.strerror}). "
            "Set the sysctl kernel.yama.ptrace_scope to 0 or 1."
        )
    with os.fdopen(ready, "wb") as passed_on:
        passed_on.write(await_orders(control))
    return tracer


def await_orders(control: int) -> bytes:
    os.write(control, b"!")
    with open(control, "rb", closefd=False) as lines:
        orders = lines.readline() or sys.exit()
    # The agent waits, since it could leave no room for this thread.
    threading.Thread(target=_end_with_caller, args=(control,), daemon=True).start()
    return orders


def report(control: int, endings: Iterable[Ending]) -> None:
    for status, from_outside in endings:
        os.write(control, b"%s %d\n" % (b"killed" if from_outside else b"ended", status))


def wait_for_end() -> NoReturn:
    while True:
        signal.pause()


def control_pair() -> tuple[socket.socket, socket.socket]:
    """The caller's end, and the first process's."""
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    return ours, theirs


def await_first(control: socket.socket) -> int:
    """The id of a first process once it is ready, as the kernel tells it to the caller."""
    said, attached, *_ = control.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
    if not said:
        raise OSError("it ended without a word")
    return int(_CREDENTIALS.unpack(attached[0][2])[0])


def _end_with_caller(control: int) -> NoReturn:
    hangup = select.poll()
    hangup.register(control, select.POLLHUP)
    hangup.poll()
    os._exit(0)


def _become_agent(
    line: bytes, run: Callable[[], None] | None, confine: Callable[[], None]
) -> NoReturn:
    status = 1
    try:
        orders = json.loads(line or os._exit(0))
        confine()
        for limit, most in (
            # The watchdog outside stops the agent first, unless the caller is paused.
            (resource.RLIMIT_CPU, math.ceil(orders["cpu_seconds"]) + 1),
            (resource.RLIMIT_DATA, orders["memory"]),
            (resource.RLIMIT_NPROC, orders["processes"] + _OWN_THREADS),
            (resource.RLIMIT_NOFILE, _OPEN_FILES),
            (resource.RLIMIT_CORE, 0),
        ):
            if (ceiling := resource.getrlimit(limit)[1]) != resource.RLIM_INFINITY:
                most = min(most, ceiling)
            resource.setrlimit(limit, (most, most))
        os.setsid()
        os.chdir(AGENT_FOLDER)
        show_calls_to_tracer()
        run() if run else _run_command(orders["command"])
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _run_command(command: list[str]) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except (OSError, ValueError) as error:
        print(f"Cannot run {command[0]!r} in the sandbox: {error}", file=sys.stderr)
        if isinstance(error, FileNotFoundError) and os.access(command[0], os.F_OK):
            print("Its interpreter is missing, or it has Windows line endings.", file=sys.stderr)
        os._exit(127)


if __name__ == "__main__":
    supervise()
