"""Carries one task's frames: over a WebSocket where one can be had, and otherwise by POST."""

import json
import time
from contextlib import suppress

from blindtrial._client.api import Api, DroppedError, read_refusal, route
from blindtrial._client.websocket import WebSocket
from blindtrial_eval.protocol.frames import MEDIA_TYPE


class Channel:
    """Every `send` is followed by one `receive`, which raises whatever went wrong in either."""

    def __init__(self, api: Api, run_id: str, task: str, *, websocket: bool) -> None:
        self._api = api
        self._path = route("runs", run_id, "tasks", task)
        self._socket: WebSocket | None = None
        self._posted = b""
        self._next_try = 0.0 if websocket else float("inf")
        self._pause = 1.0

    def send(self, frame: bytes) -> None:
        if self._socket is None and time.monotonic() >= self._next_try:
            self._connect()
        if self._socket is not None:
            try:
                return self._socket.send(frame)
            except DroppedError:
                pass  # `receive` reads the server's parting words, or finds the socket closed
        else:
            self._posted = frame

    def receive(self) -> bytes:
        if self._socket is None:
            return self.post(self._posted)
        try:
            answer = self._socket.receive()
        except DroppedError:
            self.close()
            raise
        if isinstance(answer, str):
            refusal = json.loads(answer)
            raise read_refusal(refusal["status"], refusal)
        self._next_try, self._pause = 0.0, 1.0
        return answer

    def post(self, frame: bytes) -> bytes:
        headers = {"Content-Type": MEDIA_TYPE}
        return self._api.send("POST", f"{self._path}/steps", content=frame, headers=headers).content

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None

    def _connect(self) -> None:
        # Until a WebSocket has carried a reply, assume that it will not, and try ever less often.
        self._pause *= 2
        with suppress(DroppedError):
            url = f"{self._api.url}/api/v1{self._path}/stream"
            self._socket = WebSocket(url, self._api.headers)
        self._next_try = time.monotonic() + self._pause
