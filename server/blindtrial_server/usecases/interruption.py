"""Lets an organizer's change reach the lanes that this process holds in memory."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from anyio import from_thread
from sqlalchemy.orm import Session

from blindtrial_server.usecases.context import Context


@contextmanager
def interrupting(server: Context, team_ids: Collection[int]) -> Iterator[Session]:
    """A transaction that ends or fences off these teams' runs. Use it in a request's thread.

    Their lanes are saved before it, so that finished ones keep their scores, and let go after it,
    so that the very next step reads the database. Fences alone stop a scored step at once, on any
    server, but a practice step only at its next save.
    """
    from_thread.run(_save, server, team_ids, False)
    with server.database.write() as session:
        yield session
    from_thread.run(_save, server, team_ids, True)


async def _save(server: Context, team_ids: Collection[int], release: bool) -> None:
    for address, held in list(server.holder.held.items()):
        if held.lease.team_id in team_ids:
            await server.holder.save(address, release=release)
