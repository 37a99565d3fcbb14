"""A WebSocket for one question and answer at a time, read by the thread that asks.

The `websockets` library's own client reads in a second thread, whose hand-over costs more than a
small step, and it can wait for ever to send. So httpx opens the connection, with the proxies and
certificates of every other request, and the library only makes frames. Its parser would take a
tenth of a small step, so they are read here, as RFC 6455 lays them out. Pings are answered late,
which the server allows.
"""

import time
from contextlib import ExitStack, suppress

import httpcore
import httpx
from websockets.frames import Close, Frame, Opcode
from websockets.utils import accept_key, generate_key

from blindtrial._client.address import http_client
from blindtrial._client.api import REPLY_SECONDS, DroppedError
from blindtrial_eval.protocol.frames import MAX_REPLY_BYTES

_OPEN_SECONDS = 10.0
_READ_BYTES = 2**16
_FAULTS = (httpcore.NetworkError, httpcore.TimeoutException)
# A frame's first byte is its opcode, with this bit if it ends a message.
_LAST = 0x80
_PING, _PONG, _CLOSE = (_LAST | code for code in (Opcode.PING, Opcode.PONG, Opcode.CLOSE))
_TEXT, _BINARY = Opcode.TEXT.value, Opcode.BINARY.value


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
        self._unread = b""
        self._deadline = 0.0

    def send(self, message: bytes) -> None:
        self._write(Opcode.BINARY, message, REPLY_SECONDS)

    def receive(self) -> bytes | str:
        # Pings must not put off the deadline.
        self._deadline = time.monotonic() + REPLY_SECONDS
        parts, size, text = [], 0, False
        while True:
            first, data = self._read_frame(MAX_REPLY_BYTES - size)
            if first & ~_LAST <= _BINARY:  # it begins or continues a message
                parts.append(data)
                size, text = size + len(data), text or first & ~_LAST == _TEXT
                if first & _LAST:
                    message = b"".join(parts)
                    return message.decode(errors="replace") if text else message
            elif first == _PING and len(data) < 126:
                self._write(Opcode.PONG, data, REPLY_SECONDS)
            elif first == _CLOSE:
                raise DroppedError(f"the stream closed with code {int.from_bytes(data[:2])}")
            elif first != _PONG:
                raise DroppedError("the stream holds something other than WebSocket frames")

    def close(self) -> None:
        """Say goodbye, without waiting a round trip for the answer."""
        with self._closing, suppress(DroppedError):
            self._write(Opcode.CLOSE, Close(1000, "").serialize(), 0.1)

    def _read_frame(self, most: int) -> tuple[int, bytes]:
        """The next frame's first byte, and its data."""
        first, length = self._read(2)
        if length > 127:
            raise DroppedError("the server masked a frame")
        if length > 125:
            length = int.from_bytes(self._read(2 if length == 126 else 8))
        if length > most:
            raise DroppedError(f"the reply exceeds the limit of {MAX_REPLY_BYTES} bytes")
        return first, self._read(length)

    def _read(self, count: int) -> bytes:
        data = self._unread
        if (size := len(data)) < count:
            pieces = [data] if data else []
            while size < count:
                if (seconds := self._deadline - time.monotonic()) <= 0:
                    raise DroppedError("no reply came")
                try:
                    piece = self._stream.read(_READ_BYTES, seconds)
                except _FAULTS as error:
                    raise DroppedError(str(error)) from error
                if not piece:
                    raise DroppedError("the connection ended")
                pieces.append(piece)
                size += len(piece)
            data = b"".join(pieces)
        self._unread = data[count:]
        return data[:count]

    def _write(self, opcode: Opcode, data: bytes, seconds: float) -> None:
        try:
            self._stream.write(Frame(opcode, data).serialize(mask=True), seconds)
        except _FAULTS as error:
            raise DroppedError(str(error)) from error
