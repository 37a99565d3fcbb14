"""Where a worker's parts are played: a local pool of processes, or a Dask cluster."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from blindtrial_envs.errors import UnreachableError
from blindtrial_eval.batch.cluster import ClusterExecutor, check_scheduler, connect_to_cluster
from blindtrial_eval.batch.pool import ProcessPool, available_cores
from blindtrial_server.errors import log
from blindtrial_server.settings import Settings

T = TypeVar("T")

_ANSWER_SECONDS = 2.0
_IDLE_SECONDS = 120.0
_RECOUNT_SECONDS = 2.0


class Executors(Protocol):
    def slots(self) -> int:
        """How many parts can be played at once, just now."""

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def rest(self) -> None:
        """Called now and then while nothing is being played."""

    def close(self) -> None: ...


class LocalPool:
    """Its processes start with the first part, and end when none has come for a while."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._pool: ProcessPool | None = None
        self._used_at = 0.0

    def slots(self) -> int:
        return self._workers

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        self._used_at = time.monotonic()
        self._pool = self._pool or ProcessPool(self._workers, "blindtrial_server.worker.play")
        return self._pool.submit(function, *arguments)

    def rest(self) -> None:
        if time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None


class Cluster:
    """While its scheduler is away it has no slots, so jobs wait instead of failing."""

    def __init__(self, address: str) -> None:
        check_scheduler(address)
        self._address = address
        self._client: Any = None
        self._slots = 0
        self._counted_at = -_RECOUNT_SECONDS
        self._told = False

    def slots(self) -> int:
        connected = self._client is not None and self._client.status == "running"
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._slots = self._count(connected)
            self._counted_at = time.monotonic()
        elif not connected:
            self._slots = 0
        return self._slots

    def _count(self, connected: bool) -> int:
        try:
            if not connected:
                self.close()
                self._client = connect_to_cluster(self._address, seconds=_ANSWER_SECONDS)
            # Dask would wait for a frozen scheduler for ever, and our leases would lapse.
            threads = sum(self._client.nthreads(callback_timeout=_ANSWER_SECONDS).values())
        except (UnreachableError, OSError) as error:
            if not self._told:
                log.error("Jobs wait until the scheduler answers. %s", error)
            self._told = True
            return 0
        self._told = False
        return int(threads)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return ClusterExecutor(self._client).submit(function, *arguments)

    def rest(self) -> None:
        pass

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None


def executors_for(settings: Settings) -> Executors:
    if settings.scheduler:
        return Cluster(settings.scheduler)
    return LocalPool(settings.workers or available_cores())
