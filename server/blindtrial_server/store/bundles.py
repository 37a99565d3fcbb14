"""Bundles as files. Anyone may ask for one, so each is written once, and one at a time."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryDirectory

from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush

# Shorter than a proxy or a client waits for a reply.
_WAIT_SECONDS = 25

Writer = Callable[[], Iterable[bytes]]


class Bundles:
    """Used only on the event loop. The files are a cache, which servers may share."""

    def __init__(self) -> None:
        self._under_way: dict[Path, asyncio.Future[None]] = {}
        self._turn = threading.Lock()

    async def ensure(self, path: Path, write: Writer) -> None:
        """Wait for the file, holding no thread. It replaces the other zips in its folder."""
        if path.exists():
            return
        if path not in self._under_way:
            done: Future[None] = Future()
            # A daemon, so that a large bundle does not keep the server from stopping.
            threading.Thread(target=self._write, args=(path, write, done), daemon=True).start()
            self._under_way[path] = asyncio.wrap_future(done)
            self._under_way[path].add_done_callback(lambda _: self._under_way.pop(path))
        try:
            await asyncio.wait_for(asyncio.shield(self._under_way[path]), _WAIT_SECONDS)
        except TimeoutError:
            message = "The bundle is still being written. Ask again in a moment."
            raise refusal(503, "busy", message, retry_after=1) from None

    def _write(self, path: Path, write: Writer, done: Future[None]) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._turn, TemporaryDirectory(dir=path.parent) as scratch:
                with (draft := Path(scratch, "draft")).open("wb") as file:
                    file.writelines(write())
                flush(draft, draft.parent)
                draft.replace(path)
                for older in set(path.parent.glob("*.zip")) - {path}:
                    older.unlink(missing_ok=True)
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)
