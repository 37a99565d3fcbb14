"""The sandbox's first process: it starts the agent under its limits, and says how it ended.

The agent cannot kill it, and when it ends the kernel ends everything else in the sandbox.
Over the control socket it sends one byte when ready, gets a line of orders, and later sends
the agent's exit status.
"""

import json
import math
import os
import resource
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from blindtrial_eval.sandbox.mounts import AGENT_FOLDER

_OWN_THREADS = 2
_OPEN_FILES = 256


def main(control: int, kind: str) -> NoReturn:
    # Signals from inside reach a first process only if it handles them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start: Callable[[dict[str, Any]], None] = _run_command
    if kind == "python":
        # Before "ready", so that a broken installation is not taken for the agent's fault.
        from blindtrial._hosted.runner import run

        start = lambda orders: run()  # noqa: E731
    os.write(control, b"!")
    with open(control, "rb", closefd=False) as lines:
        orders = json.loads(lines.readline() or sys.exit())
    go, ready = os.pipe()
    if not (agent := os.fork()):
        os.close(control)
        os.close(ready)
        os.read(go, 1)
        os.close(go)
        _become_agent(orders, start)
    os.close(0)
    os.close(1)
    # The agent waits, since it could leave no room for this thread.
    threading.Thread(target=_end_with_worker, args=(control,)).start()
    os.close(ready)
    with suppress(ChildProcessError):
        while True:
            # Waiting for orphans too keeps their CPU time on the books.
            pid, status = os.wait()
            if pid == agent:
                os.write(control, str(os.waitstatus_to_exitcode(status)).encode())
    while True:
        signal.pause()


def _end_with_worker(control: int) -> NoReturn:
    with suppress(OSError):
        os.read(control, 1)
    os._exit(0)


def _become_agent(orders: dict[str, Any], start: Callable[[dict[str, Any]], None]) -> NoReturn:
    status = 1
    try:
        for limit, most in (
            # The watch outside stops the agent first, unless the worker is paused.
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
        start(orders)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _run_command(orders: dict[str, Any]) -> None:
    command = orders["command"]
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
    main(int(sys.argv[1]), sys.argv[2])
