"""The workers of this process. One thread starts them, holds them to their limits and reaps them.

A worker serves one batch at a time, so no batch waits for another. Starting one can take seconds,
so a few are kept for a moment, for the next batch of the same recipe.
"""

import atexit
import logging
import os
import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from blindtrial_eval.workers.launch import Launch
from blindtrial_eval.workers.worker import Worker, WorkerLimits, request

log = logging.getLogger("blindtrial.environments")

MOST_IDLE = 4
_IDLE_SECONDS = 15.0
_WATCH_SECONDS = 0.2
# Only the pages that are used take memory, and one size lets a worker serve most batches.
_LEAST_BOARD_BYTES = 2**20


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Start(NamedTuple):
    launch: Launch
    limits: WorkerLimits | None
    board_bytes: int
    started: Future[Worker]


class _Pool:
    def __init__(self) -> None:
        self._workers: set[Worker] = set()
        self._inherited: list[Worker] = []
        self._forget()

    def _forget(self) -> None:
        """A fork has none of its parent's threads, and must not even collect its workers."""
        self._inherited += self._workers
        self._workers = set()
        self._lock = threading.RLock()
        self._idle: dict[Worker, float] = {}
        self._chores: queue.SimpleQueue[_Start | Worker] = queue.SimpleQueue()
        self._keeper: threading.Thread | None = None

    @property
    def busy(self) -> int:
        return len(self._workers) - len(self._idle)

    def take(
        self, launch: Launch, limits: WorkerLimits | None, board_bytes: int, *, fresh: bool = False
    ) -> Worker:
        """A worker that may still be starting. Hand it to `give_back` or to `discard`."""
        start = _Start(launch, limits, max(board_bytes, _LEAST_BOARD_BYTES), Future())
        with self._lock:
            for worker in () if fresh else list(self._idle):
                fits = (worker.launch, worker.limits) == (launch, limits)
                if fits and len(worker.board) >= board_bytes and worker.alive:
                    del self._idle[worker]
                    return worker
            self._chores.put(start)
            if self._keeper is None:
                self._keeper = threading.Thread(target=self._keep, name="workers", daemon=True)
                self._keeper.start()
        return start.started.result()

    def give_back(self, worker: Worker) -> None:
        """It closes its environments meanwhile."""
        if worker not in self._workers or not worker.alive or worker.is_asked:
            return self.discard(worker)
        worker.send(request("close"))
        with self._lock:
            self._idle[worker] = time.monotonic()
            for oldest in list(self._idle)[:-MOST_IDLE]:
                self.discard(oldest)

    def discard(self, worker: Worker) -> None:
        with self._lock:
            if worker in self._workers:
                worker.kill()
                self._workers.discard(worker)
                self._idle.pop(worker, None)
                self._chores.put(worker)

    def discard_idle(self, seconds: float = 0.0) -> None:
        with self._lock:
            for worker, since in list(self._idle.items()):
                if time.monotonic() - since >= seconds:
                    self.discard(worker)

    def _keep(self) -> None:
        watched_at = 0.0
        while True:
            with suppress(queue.Empty):
                self._do(self._chores.get(timeout=_WATCH_SECONDS))
            if time.monotonic() - watched_at >= _WATCH_SECONDS:
                watched_at = time.monotonic()
                self.discard_idle(_IDLE_SECONDS)
                for worker in self._workers.copy():
                    try:
                        worker.watch()
                    except Exception:
                        log.exception("A worker cannot be held to its limits.")
                        worker.kill()
            with self._lock:
                if not self._workers and self._chores.empty():
                    self._keeper = None
                    return

    def _do(self, chore: _Start | Worker) -> None:
        if isinstance(chore, Worker):
            return chore.close()
        try:
            worker = Worker(chore.launch, chore.limits, chore.board_bytes)
        except Exception as error:
            return chore.started.set_exception(error)
        self._workers.add(worker)
        chore.started.set_result(worker)

    def _end(self) -> None:
        for worker in self._workers.copy():
            self.discard(worker)
        if keeper := self._keeper:
            keeper.join(5)


pool = _Pool()
atexit.register(pool._end)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool._forget)
