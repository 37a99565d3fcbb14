"""The tasks that this process holds: taking them on demand, saving them, and letting them go."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from weakref import WeakValueDictionary

from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.protocol.frames import Reply, Request
from blindtrial_server.contest.callers import Caller
from blindtrial_server.errors import STORAGE_FAULTS, log, refusal
from blindtrial_server.remote.leases import FencedError, Lease, Store
from blindtrial_server.remote.live_task import SAVE_SECONDS, HeldTask, Services, off_loop
from blindtrial_server.remote.numbering import canonical
from blindtrial_server.remote.writer import Writer
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database

# How often the platform may fail at a task before its run is given up and refunded.
_MOST_FAULTS = 3


class Address(NamedTuple):
    run_id: str
    task: str


class Holder:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._services = Services(
            settings,
            Store(database),
            Writer(database),
            storage=ThreadPoolExecutor(4, "storage"),
            engines=ThreadPoolExecutor(16, "engine"),
        )
        self.held: dict[Address, HeldTask] = {}
        self.steps = self.faults = 0
        self._taking: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._faults_at: Counter[Address] = Counter()

    async def step(
        self, token_hash: str | None, address: Address, read: Callable[[Lease], Request]
    ) -> Reply:
        """Play the request that `read` decodes, once the caller is known to own the run."""
        for _ in range(2):
            held = self.find(token_hash, address) or await self.hold(token_hash, address)
            # Outside the `try`: a fault leads to a refund, so no message may be able to cause one.
            lease = held.lease
            request = canonical(read(lease), lease.action_space, lease.lanes)
            try:
                reply = await held.step(request)
                self.steps += 1
                return reply
            except FencedError:
                self._forget(address, held)
            except (BlindtrialError, *STORAGE_FAULTS):
                raise
            except Exception as error:
                self._forget(address, held)
                raise await self._fault(address, error) from error
        raise refusal(503, "run_held_elsewhere", "The run is changing hands.", retry_after=1)

    async def hold(self, token_hash: str | None, address: Address) -> HeldTask:
        if held := self.find(token_hash, address):
            return held
        async with self._taking.setdefault(address, asyncio.Lock()):
            if held := self.find(token_hash, address):
                return held
            services = self._services
            taken = await off_loop(services.storage, services.store.take, token_hash, *address)
            if stale := self.held.get(address):
                self._forget(address, stale)
            try:
                held = await off_loop(services.engines, HeldTask, services, *taken)
            except Exception as error:
                raise await self._fault(address, error) from error
            await self._make_room(held.size)
            self.held[address] = held
            return held

    @property
    def held_bytes(self) -> int:
        return sum(held.size for held in list(self.held.values()))

    async def _make_room(self, size: int) -> None:
        excess = self.held_bytes + size - self._services.settings.max_held_bytes
        if excess > 0:
            for address, held in sorted(self.held.items(), key=lambda item: item[1].used_at):
                if excess > 0:
                    excess -= held.size
                    await self.save(address, release=True)

    async def save(self, address: Address, *, release: bool = False) -> None:
        """Save now. A task that cannot be saved stays in memory, to be tried again."""
        if (held := self.held.get(address)) is None:
            return
        try:
            await held.save(release=release)
        except FencedError:
            held.drop()
        except STORAGE_FAULTS as error:
            log.error(
                "Run %s could not be saved: %s", address.run_id, getattr(error, "orig", error)
            )
        if held.released:
            self._forget(address, held)

    async def release_run(self, run_id: str, caller: Caller) -> None:
        for address, held in list(self.held.items()):
            if address.run_id == run_id and held.lease.team_id == caller.team_id:
                await self.save(address, release=True)

    async def tidy(self) -> None:
        """Save the tasks that have gone quiet, and free the memory of those long idle."""
        for address, held in list(self.held.items()):
            idle = time.monotonic() - held.used_at
            patience = max(self._services.settings.hold_seconds, held.rebuild_seconds)
            if idle > patience:
                held.used_at = time.monotonic()  # in case it cannot leave yet
                await self.save(address, release=True)
            elif held.unsaved and idle > SAVE_SECONDS / 2:
                await self.save(address)

    async def close(self) -> None:
        await asyncio.gather(*(self.save(address, release=True) for address in list(self.held)))
        self._services.writer.close()
        self._services.storage.shutdown()
        self._services.engines.shutdown()

    def find(self, token_hash: str | None, address: Address) -> HeldTask | None:
        held = self.held.get(address)
        return held if held and not held.released and held.lease.token_hash == token_hash else None

    def _forget(self, address: Address, held: HeldTask) -> None:
        held.drop()
        if self.held.get(address) is held:
            del self.held[address]

    async def _fault(self, address: Address, error: Exception) -> Exception:
        log.error("Run %s failed at task %s", *address, exc_info=error)
        self.faults += 1
        self._faults_at[address] += 1
        if self._faults_at[address] >= _MOST_FAULTS:
            await off_loop(self._services.storage, self._services.store.void, address.run_id)
            del self._faults_at[address]
        message = "The server failed at this step. Send it again."
        return refusal(503, "platform_fault", message, retry_after=1)
