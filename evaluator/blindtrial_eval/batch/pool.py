"""A pool of local processes behind the `concurrent.futures` interface.

The standard library's pool would not do. It imports the caller's script again in each worker, one
crashed worker fails every task, and it cannot be stopped in the middle of one.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from importlib import import_module
from typing import Any

from blindtrial_eval.batch.startup import loading_libraries

MAX_WORKERS = 1024

_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as p; p.serve(sys.argv[1])"
# Each worker has a core, so its libraries should not start threads for all the others.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerDiedError(Exception):
    """The process ended in the middle of a call. Other calls are not affected."""


class ProcessPool(Executor):
    """The workers all start with the first call, and import the module `preload` meanwhile."""

    def __init__(self, workers: int, preload: str) -> None:
        self._workers = workers
        self._preload = preload
        self._threads = ThreadPoolExecutor(workers)
        self._started: list[subprocess.Popen[bytes]] = []
        self._starting = threading.Lock()
        self._stopped = False
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()

    def slots(self) -> int:
        """How many calls can run at once."""
        return self._workers

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if not self._started:
            for _ in range(self._workers):
                self._start_worker()
        return self._threads.submit(self._call, (fn, args, kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` also ends the calls under way."""
        self._threads.shutdown(wait=not cancel_futures, cancel_futures=cancel_futures)
        with self._starting:
            self._stopped = True
        for process in self._started:
            process.kill()
        self._threads.shutdown()
        for process in self._started:
            with contextlib.suppress(OSError), process:
                pass  # leaving the block closes its pipes and reaps it

    def _start_worker(self) -> None:
        with self._starting:
            if self._stopped:
                return
            process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, self._preload, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_ONE_THREAD | dict(os.environ),
                start_new_session=True,  # Ctrl-C is for the caller, who then ends the workers
            )
            self._started.append(process)
            self._idle.put(process)

    def _call(self, call: Any) -> Any:
        request = pickle.dumps(call)
        process = self._idle.get()
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = process.wait()
            self._start_worker()
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise WorkerDiedError(f"its process {how}") from None
        self._idle.put(process)
        result, error = pickle.loads(reply)
        if error:
            raise error
        return result


def serve(preload: str) -> None:
    """A worker's main loop. What a call prints goes to standard error; its input is empty."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(0)  # the caller has gone, perhaps killed: do not outlive it

    threading.Thread(target=listen, daemon=True).start()
    with loading_libraries():
        import_module(preload)
    while True:
        try:
            function, args, kwargs = pickle.loads(calls.get())
            reply = pickle.dumps((function(*args, **kwargs), None))
        except Exception as error:
            reply = pickle.dumps((None, error))
        pickle.dump(reply, replies)
        replies.flush()
