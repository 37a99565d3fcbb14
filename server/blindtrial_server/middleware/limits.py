"""Limits on the size and the rate of requests."""

import re
import time
from collections import OrderedDict

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blindtrial_eval.protocol.frames import MAX_FRAME_BYTES
from blindtrial_server.contest.callers import bearer_hash
from blindtrial_server.errors import refusal
from blindtrial_server.remote.live_tasks import Address
from blindtrial_server.replies import error_response
from blindtrial_server.usecases.user import Context
from blindtrial_server.web.page_request import over_limit

MAX_BODY_BYTES = MAX_FRAME_BYTES
_TOO_LARGE = f"A request's body may have at most {MAX_BODY_BYTES // 2**20} MiB."
# A caller that has been quiet may use this many seconds' worth of requests at once.
_BURST_SECONDS = 10
_CALLERS_TRACKED = 100_000
_STEPS = re.compile(r"/api/v1/runs/([^/]+)/tasks/([^/]+)/steps$")
_UPLOAD = re.compile(
    r"POST ((/api/v1/competitions/[^/]+|/competitions/[^/]+/team)/submissions"
    r"|/api/v1/runtime-files)$"
)


class Rates:
    """A token bucket for each caller."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def __contains__(self, caller: str) -> bool:
        return caller in self._buckets

    def admit(self, caller: str) -> bool:
        now, full = time.monotonic(), max(1.0, self._per_second * _BURST_SECONDS)
        left, then = self._buckets.pop(caller, (full, now))
        left = min(full, left + (now - then) * self._per_second)
        self._buckets[caller] = (left - 1 if left >= 1 else left), now
        if len(self._buckets) > _CALLERS_TRACKED:
            self._buckets.popitem(last=False)
        return left >= 1


class Limits:
    """Counts each token's requests, or a visitor's by address. Steps of a live task are free."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._live_tasks = context.live_tasks
        self._per_second = context.settings.requests_per_second
        self._rates = Rates(self._per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/api/v1/health":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        if not self._admit(scope, headers):
            message = f"Too many requests; the limit is {self._per_second:g} a second."
            wait = max(1, 1 / self._per_second)
            refused = refusal(429, "rate_limited", message, retry_after=wait)
            return await _refuse(scope, refused)(scope, receive, send)
        # An upload has a limit of its own.
        if scope["type"] == "http" and not _UPLOAD.match(f"{scope['method']} {scope['path']}"):
            if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                return await _refuse(scope, _too_large())(scope, receive, send)
            receive = _bounded(receive)
        await self._app(scope, receive, send)

    def _admit(self, scope: Scope, headers: Headers) -> bool:
        token_hash = bearer_hash(headers.get("authorization"))
        step = _STEPS.search(scope["path"])
        if step and self._live_tasks.find(token_hash, Address(*step.groups())):
            return True
        # A token's first request counts against its address, or made-up tokens would be unlimited.
        known = token_hash is not None and token_hash in self._rates
        if not known and not self._rates.admit((scope.get("client") or [""])[0]):
            return False
        return token_hash is None or self._rates.admit(token_hash)


def _refuse(scope: Scope, error: Exception) -> ASGIApp:
    return over_limit(Request(scope), error) if scope["type"] == "http" else error_response(error)


def _too_large() -> HTTPException:
    # FastAPI lets no other exception out of reading a body.
    return HTTPException(413, _TOO_LARGE)


def _bounded(receive: Receive) -> Receive:
    """For a body that is sent in chunks, without a length."""
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise _too_large()
        return message

    return receive_within_limit
