"""What one server process shares between requests."""

from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import Depends
from starlette.requests import HTTPConnection

from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.remote.live_tasks import Holder
from blindtrial_server.remote.streams import Streams
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.worker.worker import Worker


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    holder: Holder
    streams: Streams
    boards: BoardCache
    worker: Worker | None


def context_of(connection: HTTPConnection) -> Context:
    return cast(Context, connection.app.state.context)


async def _context(connection: HTTPConnection) -> Context:
    return context_of(connection)


Server = Annotated[Context, Depends(_context)]
