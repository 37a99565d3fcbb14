"""A WebSocket for one question and answer at a time, read by the thread that asks.

The `websockets` library's own client reads in a second thread, whose hand-over costs more than a
small step, and it can wait for ever to send. So httpx opens the connection, with the proxies and
certificates of every other request, and the library only makes and parses frames. Pings are
answered late, which the server allows.
"""

import logging
import time
from collections import deque
from contextlib import ExitStack, suppress

import httpcore
import httpx
from websockets.exceptions import WebSocketException
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key, generate_key

from blindtrial._client.address import http_client
from blindtrial._client.api import REPLY_SECONDS, DroppedError
from blindtrial_eval.protocol.frames import MAX_REPLY_BYTES

_OPEN_SECONDS = 10.0
_READ_BYTES = 2**16
_FAULTS = (httpcore.NetworkError, httpcore.TimeoutException, WebSocketException)
# A dropped connection is handled by the caller, so the library need not report it.
_SILENT = logging.Logger("blindtrial.websocket", logging.CRITICAL)


class WebSocket:
    """Raises `DroppedError` if it cannot be opened, and once it is of no more use."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        key = generate_key()
        upgrade = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Key": key,
            "Sec-WebSocket-Version": "13",
        }
        with ExitStack() as stack:
            http = stack.enter_context(http_client(url, timeout=_OPEN_SECONDS))
            try:
                reply = stack.enter_context(http.stream("GET", url, headers=headers | upgrade))
            except httpx.RequestError as error:
                raise DroppedError(str(error)) from error
            accepted = reply.headers.get("Sec-WebSocket-Accept") == accept_key(key)
            if reply.status_code != 101 or not accepted:
                raise DroppedError(f"the upgrade was answered with {reply.status_code}")
            self._closing = stack.pop_all()
        self._stream: httpcore.NetworkStream = reply.extensions["network_stream"]
        self._protocol = Protocol(Side.CLIENT, max_size=MAX_REPLY_BYTES, logger=_SILENT)
        self._frames: deque[Frame] = deque()

    def send(self, message: bytes) -> None:
        try:
            self._protocol.send_binary(message)
            self._flush(REPLY_SECONDS)
        except _FAULTS as error:
            raise DroppedError(str(error)) from error

    def receive(self) -> bytes | str:
        # Pings must not put off the deadline.
        deadline = time.monotonic() + REPLY_SECONDS
        parts, text = [], False
        while True:
            while not self._frames:
                self._read(deadline - time.monotonic())
            frame = self._frames.popleft()
            if frame.opcode in (Opcode.BINARY, Opcode.TEXT, Opcode.CONT):
                parts.append(frame.data)
                text |= frame.opcode is Opcode.TEXT
                if frame.fin:
                    message = b"".join(parts)
                    return message.decode(errors="replace") if text else message

    def close(self) -> None:
        """Say goodbye, without waiting a round trip for the answer."""
        with self._closing, suppress(*_FAULTS):
            self._protocol.send_close(1000)
            self._flush(0.1)

    def _read(self, seconds: float) -> None:
        protocol = self._protocol
        if seconds <= 0:
            raise DroppedError("no reply came")
        if protocol.state is not State.OPEN:
            raise DroppedError(f"the stream closed: {protocol.close_rcvd or protocol.parser_exc}")
        try:
            data = self._stream.read(_READ_BYTES, seconds)
        except _FAULTS as error:
            raise DroppedError(str(error)) from error
        if not data:
            raise DroppedError("the connection ended")
        protocol.receive_data(data)
        self._frames += protocol.events_received()  # type: ignore[arg-type]

    def _flush(self, seconds: float) -> None:
        """Write the frames that are waiting, answers to pings among them."""
        self._stream.write(b"".join(self._protocol.data_to_send()), seconds)
