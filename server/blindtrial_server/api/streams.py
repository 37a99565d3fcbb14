"""Steps over a WebSocket: a binary frame for each request and reply, JSON text for a refusal."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from blindtrial_eval.protocol.frames import FrameError, Reply, Request
from blindtrial_server.errors import refusal
from blindtrial_server.remote.leases import Lease
from blindtrial_server.remote.live_tasks import Address, LiveTasks
from blindtrial_server.remote.messages import FrameStep
from blindtrial_server.replies import as_refusal, error_json

Stepping = Callable[[Callable[[Lease], Request]], Awaitable[Reply]]

_POLICY_VIOLATION = 1008
_CLOSING_SECONDS = 2
# uvicorn raises RuntimeError at a send once it has itself closed the socket, as for a bad frame.
_SOCKET_ENDS = (TimeoutError, WebSocketDisconnect, RuntimeError)
# At most this many streams are stepped before the event loop gets a turn.
_STREAMS_PER_PASS = 8
# Yielding costs a pass of the event loop, so a quick stream yields only this often.
_TURN_SECONDS = 0.004


class Streams:
    """A task has one stream. A new one takes over with its first accepted step.

    So a frozen client blocks nobody, and a second client started by mistake harms nobody.
    """

    def __init__(self, tasks: LiveTasks) -> None:
        self._tasks = tasks
        self.open: dict[Address, _Stream] = {}
        self._waiting: dict[Address, _Stream] = {}
        self._turns = asyncio.Semaphore(_STREAMS_PER_PASS)

    async def serve(self, socket: WebSocket, token_hash: str | None, address: Address) -> None:
        # In a task of its own, a step does not resume and suspend every middleware.
        await asyncio.create_task(self._serve(socket, token_hash, address))

    async def _serve(self, socket: WebSocket, token_hash: str | None, address: Address) -> None:
        # Accepted even if it will be refused, so a client can tell our refusal from a proxy's.
        try:
            await socket.accept()
        except OSError:  # the client has gone; further out this would pass for a storage fault
            return
        try:
            await self._tasks.load(token_hash, address)
        except Exception as error:
            return await _refuse_and_close(socket, error)
        stream = _Stream(socket)
        _replace(self._waiting, address, stream)
        if address not in self.open:
            self.open[address] = self._waiting.pop(address)

        async def step(read: Callable[[Lease], Request]) -> Reply:
            reply = await self._tasks.step(token_hash, address, read)
            if self._waiting.get(address) is stream:
                _replace(self.open, address, self._waiting.pop(address))
            return reply

        try:
            # Others can `stop` a stream only while it answers, so nothing else may be awaited here.
            await stream.answer(step, self._turns)
        finally:
            for streams in (self.open, self._waiting):
                if streams.get(address) is stream:
                    del streams[address]
        if stream.superseded:
            await _refuse_and_close(
                socket, refusal(409, "superseded", "Another connection took this task.")
            )
        await self._tasks.save(address)

    async def tidy(self) -> None:
        """Close the streams of tasks that have left memory. A client that wakes connects again."""
        for address, stream in (*self.open.items(), *self._waiting.items()):
            if address not in self._tasks.loaded:
                stream.stop()


def _replace(streams: dict[Address, "_Stream"], address: Address, newer: "_Stream") -> None:
    if older := streams.get(address):
        older.superseded = True
        older.stop()
    streams[address] = newer


class _Stream:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self.superseded = False
        self._stepping = False
        self._deadline = asyncio.timeout(None)

    def stop(self) -> None:
        """Stop waiting on the socket. A step that is under way runs to its end."""
        if not self._stepping and self._deadline.when() is None:
            self._deadline.reschedule(0)

    async def answer(self, step: Stepping, turns: asyncio.Semaphore) -> None:
        turn_ends = 0.0
        with suppress(*_SOCKET_ENDS):
            async with self._deadline:
                while await self._answer_one(step):
                    # Frames that are already waiting would otherwise starve everyone else, and
                    # a request would wait for a step of every stream at each of its own stages.
                    if time.monotonic() > turn_ends:
                        async with turns:
                            await asyncio.sleep(0)
                        turn_ends = time.monotonic() + _TURN_SECONDS

    async def _answer_one(self, step: Stepping) -> bool:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect" or self.superseded:
            return False
        self._stepping = True
        if self._deadline.when() is not None:
            self._deadline.reschedule(None)
        answer: dict[str, bytes | str]
        try:
            if (frame := message.get("bytes")) is None:
                raise FrameError("A stream takes binary frames; send JSON to the steps route.")
            asked = FrameStep(frame)
            answer = {"bytes": await asked.answer(await step(asked.read))}
        except Exception as error:
            answer = {"text": _refusal_text(error)}
        self._stepping = False
        if self.superseded:
            return False
        await self._socket.send({"type": "websocket.send", **answer})
        return True


def _refusal_text(error: Exception) -> str:
    refused = as_refusal(error)
    return error_json(refused, status=refused.status)


async def _refuse_and_close(socket: WebSocket, why: Exception) -> None:
    # The peer may be gone, or may have stopped reading.
    with suppress(*_SOCKET_ENDS):
        async with asyncio.timeout(_CLOSING_SECONDS):
            await socket.send_text(_refusal_text(why))
            await socket.close(_POLICY_VIOLATION)
