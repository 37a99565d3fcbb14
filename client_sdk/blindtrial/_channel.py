"""Carries one task's frames: over a WebSocket where one can be had, and otherwise by POST."""

import json
import logging
import time
from contextlib import ExitStack

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from blindtrial._api import REPLY_SECONDS, Api, DroppedError, read_refusal, route
from blindtrial_eval.play.frames import MAX_FRAME_BYTES, MEDIA_TYPE

_SOCKET_FAULTS = (WebSocketException, OSError, EOFError)
# A dropped connection is handled here, so the library need not report it.
_SILENT = logging.Logger("blindtrial.websocket", logging.CRITICAL)


class Channel:
    """Every `send` is followed by one `receive`, which raises whatever went wrong in either."""

    def __init__(self, api: Api, run_id: str, task: str, *, websocket: bool) -> None:
        self._api = api
        self._path = route("runs", run_id, "tasks", task)
        self._socket: ClientConnection | None = None
        self._closing = ExitStack()
        self._posted = b""
        self._next_try = 0.0 if websocket else float("inf")
        self._pause = 1.0

    def send(self, frame: bytes) -> None:
        if self._socket is None and time.monotonic() >= self._next_try:
            self._connect()
        if self._socket is not None:
            try:
                return self._socket.send(frame)
            except _SOCKET_FAULTS:
                pass  # `receive` reads the server's parting words, or finds the socket closed
        else:
            self._posted = frame

    def receive(self) -> bytes:
        if self._socket is None:
            return self.post(self._posted)
        try:
            answer = self._socket.recv(REPLY_SECONDS)
        except _SOCKET_FAULTS as error:
            self.close()
            raise DroppedError(str(error) or "no reply came") from error
        if isinstance(answer, str):
            refusal = json.loads(answer)
            raise read_refusal(refusal["status"], refusal)
        self._next_try, self._pause = 0.0, 1.0
        return answer

    def post(self, frame: bytes) -> bytes:
        headers = {"Content-Type": MEDIA_TYPE}
        return self._api.send("POST", f"{self._path}/steps", content=frame, headers=headers).content

    def close(self) -> None:
        self._socket = None
        self._closing.close()

    def _connect(self) -> None:
        # Until a WebSocket has carried a reply, assume that it will not, and try ever less often.
        self._pause *= 2
        self._next_try = time.monotonic() + self._pause
        try:
            self._socket = self._closing.enter_context(
                connect(
                    f"ws{self._api.url.removeprefix('http')}/api/v1{self._path}/stream",
                    additional_headers=self._api.headers,
                    compression=None,
                    max_size=MAX_FRAME_BYTES,
                    ping_interval=None,
                    close_timeout=1,
                    logger=_SILENT,
                )
            )
        except (*_SOCKET_FAULTS, ImportError):  # a SOCKS proxy needs another package
            self._next_try = time.monotonic() + self._pause
