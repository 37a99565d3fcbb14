"""Commits what stepping writes all the time: digests of scored steps, and saves of lanes.

A transaction costs far more than a row, so whatever arrives during one commit shares the next.
A save waits for the disk, because clients forget the steps that `saved_seq` covers. A digest does
not, or every step would: on SQLite it reaches the disk with the next save.
"""

import asyncio
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select, text, update

from blindtrial_server.remote.leases import COVERED_DIGESTS, FencedError, Lease, renewal
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import RunTaskRow

# A commit that was reported as failed may have happened, hence the update.
_DIGEST = text("""
    INSERT INTO step_digests (run_task_id, seq, digest)
    SELECT id, :seq, :digest FROM run_tasks WHERE id = :task AND fence = :fence
    ON CONFLICT (run_task_id, seq) DO UPDATE SET digest = excluded.digest
""")
_SAVE = update(RunTaskRow).where(RunTaskRow.id == bindparam("task"))
_LOCK_FENCES = (
    select(RunTaskRow.id, RunTaskRow.fence)
    .where(RunTaskRow.id.in_(bindparam("tasks")))
    .order_by(RunTaskRow.id)
    .with_for_update(key_share=True)
)

_Values = dict[str, Any]


class _Change(NamedTuple):
    lease: Lease
    digest: _Values | None = None
    columns: _Values | None = None


class Writer:
    """Each call returns once its change is committed, or raises `FencedError`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: list[tuple[_Change, asyncio.Future[bool]]] = []
        self._writing: asyncio.Task[None] | None = None

    async def commit_digest(self, lease: Lease, seq: int, digest: bytes) -> None:
        values = {"task": lease.task_id, "fence": lease.fence, "seq": seq, "digest": digest}
        count = None if self._writing else self._database.write_at_once(_DIGEST.text, values)
        if count is None:
            await self._commit(_Change(lease, digest=values))
        elif count == 0:
            raise FencedError

    async def save(self, lease: Lease, columns: _Values) -> None:
        """Write the columns, renew the lease and delete the digests that the save covers."""
        await self._commit(_Change(lease, columns=columns))

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit(self, change: _Change) -> None:
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append((change, committed))
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_waiting())
        if not await committed:
            raise FencedError

    async def _write_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            writing = loop.run_in_executor(self._thread, self._write, [one for one, _ in batch])
            await asyncio.wait([writing])
            for i, (_, committed) in enumerate(batch):
                if committed.cancelled():
                    continue
                if error := writing.exception():
                    committed.set_exception(error)
                else:
                    committed.set_result(writing.result()[i])
        self._writing = None

    def _write(self, batch: list[_Change]) -> list[bool]:
        """Return, for each change, whether its lease still held."""
        durable = any("saved_seq" in (change.columns or ()) for change in batch)
        with self._database.write_connection(durable=durable) as connection:
            tasks = [change.lease.task_id for change in batch]
            fences = {
                row.id: row.fence for row in connection.execute(_LOCK_FENCES, {"tasks": tasks})
            }
            leased = [fences.get(change.lease.task_id) == change.lease.fence for change in batch]
            digests, covered = [], []
            # One statement takes many rows only if they set the same columns.
            saves: defaultdict[frozenset[str], list[_Values]] = defaultdict(list)
            for lease, digest, columns in compress(batch, leased):
                if digest:
                    digests.append(digest)
                if columns is not None:
                    saves[frozenset(columns)].append(
                        {"task": lease.task_id, **renewal(), **columns}
                    )
                    if "saved_seq" in columns:
                        covered.append({"task": lease.task_id, "saved": columns["saved_seq"]})
            if digests:
                connection.execute(_DIGEST, digests)
            for rows in saves.values():
                connection.execute(_SAVE, rows)
            if covered:
                connection.execute(COVERED_DIGESTS, covered)
        return leased
