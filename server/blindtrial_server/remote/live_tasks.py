"""The tasks that this process has in memory: loading them on demand, saving and unloading them."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from weakref import WeakValueDictionary

from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.protocol.frames import Reply, Request
from blindtrial_server.errors import STORAGE_FAULTS, log, refusal
from blindtrial_server.remote.leases import FencedError, Lease, TaskLeases
from blindtrial_server.remote.live_task import SAVE_SECONDS, LiveTask, Services, off_loop
from blindtrial_server.remote.numbering import canonical
from blindtrial_server.remote.writer import Writer
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database

# How often the platform may fail at a task before its run is given up and refunded.
_MOST_FAULTS = 3


class Address(NamedTuple):
    run_id: str
    task: str


class LiveTasks:
    """Checks the caller of each step, and hands the step to its `LiveTask`."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._services = Services(
            settings,
            TaskLeases(database),
            Writer(database),
            storage=ThreadPoolExecutor(4, "storage"),
            engines=ThreadPoolExecutor(16, "engine"),
        )
        self.loaded: dict[Address, LiveTask] = {}
        self.steps = self.faults = 0
        self._loading: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._faults_at: Counter[Address] = Counter()

    async def step(
        self, token_hash: str | None, address: Address, read: Callable[[Lease], Request]
    ) -> Reply:
        """Play the request that `read` decodes, once the caller is known to own the run."""
        for _ in range(2):
            task = self.find(token_hash, address) or await self.load(token_hash, address)
            # Outside the `try`: a fault leads to a refund, so no message may be able to cause one.
            lease = task.lease
            request = canonical(read(lease), lease.action_layout, lease.lanes)
            try:
                reply = await task.step(request)
                self.steps += 1
                return reply
            except FencedError:
                self._forget(address, task)
            except (BlindtrialError, *STORAGE_FAULTS):
                raise
            except Exception as error:
                self._forget(address, task)
                raise await self._fault(address, error) from error
        raise refusal(503, "run_held_elsewhere", "The run is changing hands.", retry_after=1)

    async def load(self, token_hash: str | None, address: Address) -> LiveTask:
        if task := self.find(token_hash, address):
            return task
        async with self._loading.setdefault(address, asyncio.Lock()):
            if task := self.find(token_hash, address):
                return task
            services = self._services
            taken = await off_loop(services.storage, services.leases.take, token_hash, *address)
            if stale := self.loaded.get(address):
                self._forget(address, stale)
            try:
                task = await off_loop(services.engines, LiveTask, services, *taken)
            except Exception as error:
                raise await self._fault(address, error) from error
            await self._make_room(task.size)
            self.loaded[address] = task
            return task

    @property
    def loaded_bytes(self) -> int:
        return sum(task.size for task in list(self.loaded.values()))

    async def _make_room(self, size: int) -> None:
        excess = self.loaded_bytes + size - self._services.settings.max_held_bytes
        if excess > 0:
            for address, task in sorted(self.loaded.items(), key=lambda item: item[1].used_at):
                if excess > 0:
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

    async def save_team(
        self, team_id: int | None, *, run_id: str | None = None, release: bool = False
    ) -> None:
        """Save a team's tasks, or only those of one of its runs."""
        for address, task in list(self.loaded.items()):
            if task.lease.team_id == team_id and run_id in (None, address.run_id):
                await self.save(address, release=release)

    async def tidy(self) -> None:
        """Save the tasks that have gone quiet, and free the memory of those long idle."""
        for address, task in list(self.loaded.items()):
            idle = time.monotonic() - task.used_at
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

    def find(self, token_hash: str | None, address: Address) -> LiveTask | None:
        task = self.loaded.get(address)
        return task if task and not task.released and task.lease.token_hash == token_hash else None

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
