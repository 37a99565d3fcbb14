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
    """Steps that cannot be committed at once wait for one writer, and share its next commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = text(_INSERT.format(lock="" if database.is_sqlite else "FOR SHARE"))
        self._thread = ThreadPoolExecutor(1, "digests")
        self._waiting: list[tuple[_Values, asyncio.Future[int]]] = []
        self._writing: asyncio.Task[None] | None = None

    async def commit(self, lease: Lease, seq: int, digest: bytes) -> None:
        values: _Values = {"id": lease.task_id, "fence": lease.fence, "seq": seq, "digest": digest}
        count = self._database.write_at_once(self._insert.text, values)
        if count is None:
            committed = asyncio.get_running_loop().create_future()
            self._waiting.append((values, committed))
            if self._writing is None:
                self._writing = asyncio.create_task(self._write_waiting())
            count = await committed
        if count == 0:
            raise FencedError

    def close(self) -> None:
        self._thread.shutdown()

    async def _write_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            writing = loop.run_in_executor(self._thread, self._write, [v for v, _ in batch])
            await asyncio.wait([writing])
            for i, (_, committed) in enumerate(batch):
                if committed.cancelled():
                    continue
                if error := writing.exception():
                    committed.set_exception(error)
                else:
                    committed.set_result(writing.result()[i])
        self._writing = None

    def _write(self, batch: list[_Values]) -> list[int]:
        with self._database.write_connection(durable=False) as connection:
            return [connection.execute(self._insert, values).rowcount for values in batch]
