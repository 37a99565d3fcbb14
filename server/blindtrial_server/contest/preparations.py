"""The slow part of creating or amending a competition, done away from the threads of requests.

Building a runtime and trying its environments may take minutes, which no client or proxy waits for.
So a request may be told what is being done, and be sent again. Nothing is stored until a request
takes the result, so one that is given up leaves no competition behind.
"""

import asyncio
import hashlib
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from blindtrial_eval.isolation.runtimes import Show
from blindtrial_eval.spec.competition import Competition
from blindtrial_server.errors import refusal

_MOST_AT_ONCE = 16
# An old result may be out of date, such as a failure to reach the package index.
_KEPT_SECONDS = 60

Work = Callable[[Show], Competition]


class Preparing(BaseModel):
    """Send the same request again, until the reply is another."""

    doing: str = Field(description="What the server is doing meanwhile.")


class _Preparation:
    def __init__(self, work: Work) -> None:
        self.doing = "Reading the competition"
        self.ended = asyncio.Event()
        self.ended_at = float("inf")
        self.result: Future[Competition] = Future()
        loop = asyncio.get_running_loop()
        # A daemon, so that a build does not keep the server from stopping.
        threading.Thread(target=self._run, args=(work, loop), daemon=True).start()

    def _run(self, work: Work, loop: asyncio.AbstractEventLoop) -> None:
        try:
            self.result.set_result(work(lambda doing: setattr(self, "doing", doing)))
        except BaseException as error:
            self.result.set_exception(error)
        self.ended_at = time.monotonic()
        with suppress(RuntimeError):  # the server has stopped
            loop.call_soon_threadsafe(self.ended.set)


class Preparations:
    """Used only on the event loop."""

    def __init__(self) -> None:
        self._by_request: dict[bytes, _Preparation] = {}

    async def take(self, request: Any, work: Work, wait: float | None) -> Competition | Preparing:
        """Do `work` once for equal requests, and wait for it: for `wait` seconds, or to its end."""
        oldest = time.monotonic() - _KEPT_SECONDS
        known = {key: own for key, own in self._by_request.items() if own.ended_at > oldest}
        self._by_request = known
        key = hashlib.sha256(json.dumps(request, default=str).encode()).digest()
        if key not in known:
            if sum(not own.result.done() for own in known.values()) >= _MOST_AT_ONCE:
                message = f"{_MOST_AT_ONCE} competitions are being prepared; try again shortly."
                raise refusal(503, "busy", message, retry_after=5)
            known[key] = _Preparation(work)
        preparation = known[key]
        try:
            await asyncio.wait_for(preparation.ended.wait(), wait)
        except TimeoutError:
            if not preparation.ended.is_set():
                return Preparing(doing=preparation.doing)
        self._by_request.pop(key, None)
        return preparation.result.result()
