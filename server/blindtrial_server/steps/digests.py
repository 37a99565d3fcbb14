"""Commits a digest of each scored step before its reply leaves, so a crash cannot undo the step."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import text

from blindtrial_server.database import Database
from blindtrial_server.steps.store import FencedError, Lease

# A commit that was reported as failed may have happened, hence the update.
_INSERT = """
    INSERT INTO step_digests (run_task_id, seq, digest)
    SELECT id, :seq, :digest FROM run_tasks WHERE id = :id AND fence = :fence {lock}
    ON CONFLICT (run_task_id, seq) DO UPDATE SET digest = excluded.digest
"""

_Values = dict[str, int | bytes]


class DigestWriter:
    """One writer for all streams: the steps that arrive during a commit share the next one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = text(_INSERT.format(lock="" if database.is_sqlite else "FOR SHARE"))
        self._thread = ThreadPoolExecutor(1, "digests")
        self._waiting: list[tuple[_Values, asyncio.Future[None]]] = []
        self._writing: asyncio.Task[None] | None = None

    def commit(self, lease: Lease, seq: int, digest: bytes) -> asyncio.Future[None]:
        committed = asyncio.get_running_loop().create_future()
        values: _Values = {"id": lease.task_id, "fence": lease.fence, "seq": seq, "digest": digest}
        self._waiting.append((values, committed))
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_waiting())
        return committed

    def close(self) -> None:
        self._thread.shutdown()

    async def _write_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            errors: list[Exception | None]
            try:
                errors = await loop.run_in_executor(
                    self._thread, self._write, [v for v, _ in batch]
                )
            except Exception as error:
                errors = [error] * len(batch)
            for (_, committed), fault in zip(batch, errors, strict=True):
                if committed.cancelled():
                    continue
                if fault:
                    committed.set_exception(fault)
                else:
                    committed.set_result(None)
        self._writing = None

    def _write(self, batch: list[_Values]) -> list[Exception | None]:
        with self._database.write_connection(durable=False) as connection:
            counts = [connection.execute(self._insert, values).rowcount for values in batch]
        return [None if count else FencedError() for count in counts]
