"""The tasks that this process has in memory: loading them on demand, saving and unloading them."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.protocol.frames import Reply, Request
from blindtrial_eval.workers.hosts import workers_needed
from blindtrial_eval.workers.pool import pool
from blindtrial_eval.workers.worker import WorkersUnavailable
from blindtrial_server.errors import STORAGE_FAULTS, log, refusal
from blindtrial_server.remote.leases import FencedError, Lease, TaskLeases
from blindtrial_server.remote.live_task import SAVE_SECONDS, LiveTask, Services, off_loop
from blindtrial_server.remote.numbering import canonical
from blindtrial_server.remote.worker_budget import Holder, WorkerBudget
from blindtrial_server.remote.writer import Writer
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database

# How often the platform may fail at a task before its run is given up and refunded.
_MOST_FAULTS = 3
# When workers are short, a task that has not been stepped for this long may have to leave.
_IDLE_SECONDS = 5.0


class Address(NamedTuple):
    run_id: str
    task: str


class LiveTasks:
    """Checks the caller of each step, and hands the step to its `LiveTask`."""

    def __init__(self, settings: Settings, database: Database) -> None:
        storage = ThreadPoolExecutor(4, "storage")
        self._services = Services(
            settings,
            TaskLeases(database, partial(off_loop, storage)),
            Writer(database),
            storage=storage,
            engines=ThreadPoolExecutor(16, "engine"),
        )
        self.loaded: dict[Address, LiveTask] = {}
        self.steps = self.faults = 0
        self._loading: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._faults_at: Counter[Address] = Counter()
        self._budget = WorkerBudget[Address](settings.max_environment_workers)
        self._admitted: dict[Address, Holder] = {}

    async def step(
        self, token_hash: str | None, address: Address, read: Callable[[Lease], Request]
    ) -> Reply:
        """Play the request that `read` decodes, once the caller is known to own the run."""
        for _ in range(2):
            task = self.find(token_hash, address) or await self.load(token_hash, address)
            # Outside the `try`: a fault leads to a refund, so no message may be able to cause one.
            lease = task.lease
            request = canonical(read(lease), lease.domain.action_layout, lease.lanes)
            try:
                reply = await task.step(request)
                self.steps += 1
                return reply
            except FencedError:
                self._forget(address, task)
            except Exception as error:
                passes = isinstance(error, (BlindtrialError, *STORAGE_FAULTS))
                if passes and not isinstance(error, WorkersUnavailable):
                    raise
                was_released = task.released  # which cuts a step short
                self._forget(address, task)
                if not was_released:
                    raise await self._fault(address, error) from error
        raise refusal(503, "run_held_elsewhere", "The run is changing hands.", retry_after=1)

    async def load(self, token_hash: str | None, address: Address) -> LiveTask:
        if task := self.find(token_hash, address):
            return task
        async with self._loading.setdefault(address, asyncio.Lock()):
            if task := self.find(token_hash, address):
                return task
            services = self._services
            # A team-mate joins the lanes as they are. Taking a new lease would lose unsaved steps.
            if held := self.loaded.get(address):
                team = await off_loop(services.storage, services.leases.team_of, token_hash)
                if team == held.lease.series_team_id and not held.released:
                    held.tokens.add(token_hash)
                    return held
            lease, saved = await services.leases.take(token_hash, *address)
            if stale := self.loaded.get(address):
                self._forget(address, stale)
            try:
                engine = services.engines
                if not saved.finished and not lease.domain.compiled:
                    await self._admit(address, lease)
                    # Waiting for an environment must never use up the threads of other runs.
                    engine = ThreadPoolExecutor(1, "environments")
                try:
                    task = await off_loop(engine, LiveTask, services, engine, lease, saved)
                except Exception as error:
                    raise await self._fault(address, error) from error
                await self._make_room(task.size)
                self.loaded[address] = task
            finally:
                self._admitted.pop(address, None)
            return task

    async def _admit(self, address: Address, lease: Lease) -> None:
        """Make room for a task's workers, or have its client wait."""
        holders, now = dict(self._admitted), time.monotonic()
        hold_seconds = self._services.settings.hold_seconds
        for other, task in self.loaded.items():
            if task.has_lanes and not task.lease.domain.compiled:
                patience = min(max(_IDLE_SECONDS, task.rebuild_seconds), hold_seconds)
                idle = not task.busy and now - task.used_at > patience
                team, workers = task.lease.series_team_id, workers_needed(task.lease.lanes)
                holders[other] = Holder(team, workers, task.used_at, idle, False)
        newcomer = Holder(lease.series_team_id, workers_needed(lease.lanes))
        if (leaving := self._budget.must_leave(holders, newcomer)) is None:
            message = "The server is playing as many environments as it may. Send the step again."
            raise refusal(503, "busy", message, retry_after=1)
        self._admitted[address] = newcomer
        await asyncio.gather(*(self.save(other, release=True) for other in leaving))

    @property
    def loaded_bytes(self) -> int:
        return sum(task.size for task in list(self.loaded.values()))

    async def _make_room(self, size: int) -> None:
        excess = self.loaded_bytes + size - self._services.settings.max_held_bytes
        if excess > 0:
            for address, task in sorted(self.loaded.items(), key=lambda item: item[1].used_at):
                if excess > 0 and not task.busy:
                    excess -= task.size
                    await self.save(address, release=True)

    async def save(self, address: Address, *, release: bool = False) -> None:
        """Save now. A task that cannot be saved stays in memory, to be tried again."""
        if (task := self.loaded.get(address)) is None:
            return
        try:
            await task.save(release=release)
        except FencedError:
            task.drop()
        except STORAGE_FAULTS as error:
            log.error(
                "Run %s could not be saved: %s", address.run_id, getattr(error, "orig", error)
            )
        if task.released:
            self._forget(address, task)

    async def save_teams(
        self, teams: Container[int | None], *, run_id: str | None = None, release: bool = False
    ) -> None:
        """Save the tasks of these teams of a series, or only those of one run."""
        chosen = [
            address
            for address, task in self.loaded.items()
            if task.lease.series_team_id in teams and run_id in (None, address.run_id)
        ]
        await asyncio.gather(*(self.save(address, release=release) for address in chosen))

    async def tidy(self) -> None:
        """Save the tasks that have gone quiet, and free the memory of those long idle."""
        for address, task in list(self.loaded.items()):
            idle = 0.0 if task.busy else time.monotonic() - task.used_at
            idle_limit = max(self._services.settings.hold_seconds, task.rebuild_seconds)
            if idle > idle_limit:
                task.used_at = time.monotonic()  # in case it cannot leave yet
                await self.save(address, release=True)
            elif task.unsaved and idle > SAVE_SECONDS / 2:
                await self.save(address)

    async def close(self) -> None:
        await asyncio.gather(*(self.save(address, release=True) for address in list(self.loaded)))
        self._services.writer.close()
        self._services.storage.shutdown()
        self._services.engines.shutdown()
        pool.discard_idle()

    def find(self, token_hash: str | None, address: Address) -> LiveTask | None:
        task = self.loaded.get(address)
        return task if task and not task.released and token_hash in task.tokens else None

    def _forget(self, address: Address, task: LiveTask) -> None:
        task.drop()
        if self.loaded.get(address) is task:
            del self.loaded[address]

    async def _fault(self, address: Address, error: Exception) -> Exception:
        log.error("Run %s failed at task %s", *address, exc_info=error)
        self.faults += 1
        self._faults_at[address] += 1
        if self._faults_at[address] >= _MOST_FAULTS:
            await off_loop(self._services.storage, self._services.leases.give_up, address.run_id)
            del self._faults_at[address]
        message = "The server failed at this step. Send it again."
        return refusal(503, "platform_fault", message, retry_after=1)
