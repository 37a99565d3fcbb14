"""Serves under a path, such as /rl, while routes and pages are written as if at the root."""

import re

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ORIGIN = re.compile(rb"https?://[^/]*")


class UnderPrefix:
    """Takes a request with the prefix or without it, since a proxy may have removed it.

    Redirects and cookies gain it here, and a page's links in `Html.reply`.
    """

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if f"{scope['path']}/".startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
            scope["raw_path"] = scope["raw_path"].removeprefix(self._prefix.encode()) or b"/"
        scope["app_root_path"] = self._prefix  # the path of Starlette's `base_url`

        async def send_moved(message: Message) -> None:
            if message["type"] == "http.response.start":
                status, headers = message["status"], message.get("headers", ())
                message["headers"] = [(key, self._moved(status, key, own)) for key, own in headers]
            await send(message)

        await self._app(scope, receive, send_moved if scope["type"] == "http" else send)

    def _moved(self, status: int, header: bytes, value: bytes) -> bytes:
        prefix = self._prefix.encode()
        if header == b"set-cookie":
            return re.sub(rb"; Path=(/(?=;|$))?", b"; Path=" + prefix, value)
        if header == b"location":
            # The router drops a final slash with a whole address. Other such lead to a provider.
            path = _ORIGIN.sub(b"", value, count=1) if status == 307 else value
            return prefix + path if path.startswith(b"/") else value
        return value
