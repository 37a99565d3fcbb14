"""A WebSocket for one question and answer at a time, read by the thread that asks.

The `websockets` library's own client reads in a second thread, whose hand-over costs more than a
small step, and it can wait for ever to send. Even its parser takes a tenth of a step. So httpx
opens the connection, with the proxies and certificates of every other request, and the frames of
RFC 6455, section 5, are made and read here. Pings are answered late, which the server allows.
"""

import os
import ssl
import struct
import time
from contextlib import ExitStack, suppress
from functools import cache

import httpcore
import httpx
from websockets.frames import apply_mask  # type: ignore[attr-defined]
from websockets.utils import accept_key, generate_key

from blindtrial._client.address import http_client
from blindtrial._client.api import REPLY_SECONDS, DroppedError
from blindtrial_eval.protocol.frames import MAX_FRAME_BYTES

_OPEN_SECONDS = 10.0
_READ_BYTES = 2**16
_FAULTS = (httpcore.NetworkError, httpcore.TimeoutException)
# In a frame's first byte: whether it ends a message, and its kind.
_FINAL = 0x80
_CONTINUATION, _TEXT, _BINARY, _CLOSE, _PING, _PONG = 0, 1, 2, 8, 9, 10
# In its second: whether it is masked, and its length or that 2 or 8 bytes of length follow.
_MASKED, _TWO_MORE, _EIGHT_MORE = 0x80, 126, 127
_NORMAL_CLOSURE = struct.pack("!H", 1000)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # slow to load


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
            # Redirects are not followed, so plain HTTP never meets a certificate.
            verify = _certificates() if url.startswith("https:") else False
            http = stack.enter_context(http_client(url, verify, timeout=_OPEN_SECONDS))
            try:
                reply = stack.enter_context(http.stream("GET", url, headers=headers | upgrade))
            except httpx.RequestError as error:
                raise DroppedError(str(error)) from error
            accepted = reply.headers.get("Sec-WebSocket-Accept") == accept_key(key)
            if reply.status_code != 101 or not accepted:
                raise DroppedError(f"the upgrade was answered with {reply.status_code}")
            self._closing = stack.pop_all()
        self._stream: httpcore.NetworkStream = reply.extensions["network_stream"]
        self._unread = bytearray()
        self._pong = b""

    def send(self, message: bytes) -> None:
        frames, self._pong = self._pong + _frame(_BINARY, message), b""
        try:
            self._stream.write(frames, REPLY_SECONDS)
        except _FAULTS as error:
            raise DroppedError(str(error)) from error

    def receive(self) -> bytes | str:
        # Pings must not put off the deadline.
        deadline = time.monotonic() + REPLY_SECONDS
        message, text = b"", False
        while True:
            first, data = self._read_frame(MAX_FRAME_BYTES - len(message), deadline)
            if (kind := first & ~_FINAL) in (_BINARY, _TEXT, _CONTINUATION):
                message += data
                text |= kind == _TEXT
                if first & _FINAL:
                    return message.decode(errors="replace") if text else message
            elif kind == _PING:
                self._pong = _frame(_PONG, data)  # answering the latest is enough
            elif kind == _CLOSE:
                code, reason = int.from_bytes(data[:2]), data[2:].decode(errors="replace")
                raise DroppedError(f"the stream closed: {code} {reason}".rstrip())
            elif kind != _PONG:
                raise DroppedError(f"the stream sent a frame of the unknown kind {kind}")

    def close(self) -> None:
        """Say goodbye, without waiting a round trip for the answer."""
        with self._closing, suppress(*_FAULTS):
            self._stream.write(_frame(_CLOSE, _NORMAL_CLOSURE), 0.1)

    def _read_frame(self, most: int, deadline: float) -> tuple[int, bytes]:
        """The frame's first byte, and its payload."""
        unread = self._fill(2, deadline)
        first, length, start = unread[0], unread[1], 2
        if length & _MASKED:
            raise DroppedError("the stream sent a masked frame")
        if length >= _TWO_MORE:
            start = 4 if length == _TWO_MORE else 10
            length = int.from_bytes(self._fill(start, deadline)[2:start])
        if length > most:
            raise DroppedError(f"a message exceeds limit of {MAX_FRAME_BYTES} bytes")
        data = bytes(memoryview(self._fill(start + length, deadline))[start : start + length])
        del unread[: start + length]
        return first, data

    def _fill(self, size: int, deadline: float) -> bytearray:
        while len(self._unread) < size:
            if (seconds := deadline - time.monotonic()) <= 0:
                raise DroppedError("no reply came")
            try:
                data = self._stream.read(_READ_BYTES, seconds)
            except _FAULTS as error:
                raise DroppedError(str(error)) from error
            if not data:
                raise DroppedError("the connection ended")
            self._unread += data
        return self._unread


def _frame(kind: int, data: bytes) -> bytes:
    if len(data) < _TWO_MORE:
        header = struct.pack("!BB", _FINAL | kind, _MASKED | len(data))
    elif len(data) < 2**16:
        header = struct.pack("!BBH", _FINAL | kind, _MASKED | _TWO_MORE, len(data))
    else:
        header = struct.pack("!BBQ", _FINAL | kind, _MASKED | _EIGHT_MORE, len(data))
    mask = os.urandom(4)
    return b"".join((header, mask, apply_mask(data, mask)))
