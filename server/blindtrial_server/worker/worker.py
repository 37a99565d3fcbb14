"""A thread that leases parts, has them played, and stores their results."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from blindtrial_eval.batch.cluster import Cluster
from blindtrial_eval.batch.pool import ProcessPool
from blindtrial_eval.workers.pool import available_cores
from blindtrial_server.errors import STORAGE_FAULTS, log
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.worker import play, worker_registry
from blindtrial_server.worker.leases import Leases
from blindtrial_server.worker.orders import Order, PartResult

_POLL_SECONDS = 0.5
# Renewing is also how a worker learns that a run has ended.
_RENEW_SECONDS = 1.0
_RETRY_SECONDS = 30.0
# A local pool's processes end once it has been given nothing for this long.
_IDLE_SECONDS = 120.0


class Worker:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.id = secrets.token_hex(12)
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._settings = settings
        self._database = database
        self._leases = Leases(settings, database, self.id)
        self._executor = _executor_for(settings)
        self._used_at = float("inf")
        self._playing: dict[Future[PartResult], Order] = {}
        self._woken = threading.Event()
        self._sandbox_lock = threading.Lock()
        self._stopping = False
        self._problem: str | None = None
        self._renewed_at = self._reported_at = self._tried_at = float("-inf")

    def hosting_problem(self) -> str | None:
        """Why this worker has no sandbox. The first call tries one, which takes a moment."""
        settings = self._settings
        with self._sandbox_lock:
            # A cluster's sandboxes are on its own machines.
            if not settings.scheduler and time.monotonic() - self._tried_at > _RETRY_SECONDS:
                python, hidden = settings.agent_python, settings.hidden_from_agents
                untried = self._problem is not None or self._tried_at < 0
                self._problem = play.sandbox_problem(python, hidden)
                if untried and self._problem is None:
                    log.info("%s", play.sandbox_for(python, hidden))
                self._tried_at = time.monotonic()
            return self._problem

    def wake(self) -> None:
        self._woken.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, the parts under way are given back for another worker to play."""
        thread = threading.Thread(target=self._work, name="worker")
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self.wake()
            thread.join()

    def _work(self) -> None:
        while not self._stopping:
            self._woken.clear()
            for step in (self._renew, self._collect, self._report, self._fill):
                try:
                    step()
                except STORAGE_FAULTS as error:
                    log.error("A worker cannot use its storage: %s", getattr(error, "orig", error))
                except Exception:
                    log.exception("A step of a worker's loop failed, and will be tried again")
            self._woken.wait(_POLL_SECONDS)
        self._leave()

    def _renew(self) -> None:
        pause = min(_RENEW_SECONDS, self._settings.job_lease_seconds / 4)
        if self._playing and time.monotonic() - self._renewed_at > pause:
            held = self._leases.renew([order.lease for order in self._playing.values()])
            self._renewed_at = time.monotonic()
            for order in self._playing.values():
                if order.lease not in held:
                    order.ticket.unlink(missing_ok=True)

    def _collect(self) -> None:
        """A result that cannot be stored stays here, and is handed in next time."""
        for future, order in list(self._playing.items()):
            if future.done():
                self._settle(future, order)
                del self._playing[future]
                order.ticket.unlink(missing_ok=True)

    def _settle(self, future: Future[PartResult], order: Order) -> None:
        if future.cancelled():  # the cluster has gone
            return self._leases.give_back(order)
        if (error := future.exception()) is None:
            try:
                return self._leases.hand_in(order, future.result())
            except Exception as unstored:
                if isinstance(unstored, STORAGE_FAULTS) and not isinstance(unstored, OSError):
                    raise
                error = unstored
        known = isinstance(error, play.PlatformFault)
        self._leases.give_back(order, str(error) if known else f"{type(error).__name__}: {error}")

    def _report(self) -> None:
        if time.monotonic() - self._reported_at > worker_registry.REPORT_SECONDS:
            self._reported_at, slots = time.monotonic(), self._executor.slots()
            with self._database.write(durable=False) as session:
                worker_registry.report(session, self.id, self.name, slots, self._problem)

    def _fill(self) -> None:
        free = self._executor.slots() - len(self._playing)
        if free > 0 and (waiting := self._leases.waiting()):
            hosts = "hosted" in waiting and self.hosting_problem() is None
            while free and not self._stopping and (order := self._leases.take(hosts=hosts)):
                self._start(order)
                free -= 1
        idle = not self._playing and time.monotonic() - self._used_at > _IDLE_SECONDS
        if idle and isinstance(self._executor, ProcessPool):
            self._executor.shutdown()
            self._executor, self._used_at = _executor_for(self._settings), float("inf")

    def _start(self, order: Order) -> None:
        self._used_at = time.monotonic()
        future: Future[PartResult] = Future()
        try:
            order.folder.mkdir(parents=True, exist_ok=True)
            order.ticket.touch()
            future = self._executor.submit(play.carry_out, order)
        except Exception as error:
            future.set_exception(error)
        self._playing[future] = order
        future.add_done_callback(lambda _: self.wake())

    def _leave(self) -> None:
        with suppress(*STORAGE_FAULTS):  # the leases then lapse by themselves
            self._collect()
            for order in self._playing.values():
                order.ticket.unlink(missing_ok=True)
                self._leases.give_back(order)
            with self._database.write(durable=False) as session:
                worker_registry.remove(session, self.id)
        self._executor.shutdown(cancel_futures=True)


def _executor_for(settings: Settings) -> ProcessPool | Cluster:
    if settings.scheduler:
        return Cluster(settings.scheduler, log)
    return ProcessPool(settings.workers or available_cores(), play.__name__)
