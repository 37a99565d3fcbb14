"""What every request passes through."""

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import Receive, Scope, Send

from blindtrial_server.middleware.limits import Limits
from blindtrial_server.middleware.metrics import Observe, new_registry
from blindtrial_server.middleware.prefix import UnderPrefix


class _Compress(GZipMiddleware):
    """Only replies to GET: compressing a step takes longer than sending it."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] == "GET":
            return await super().__call__(scope, receive, send)
        await self.app(scope, receive, send)


def add_middleware(app: FastAPI) -> None:
    """From the innermost to the outermost."""
    app.state.metrics = new_registry(app.state.context, app.state.streams)
    app.add_middleware(_Compress, minimum_size=4096, compresslevel=1)
    app.add_middleware(Limits, app.state.context)
    app.add_middleware(Observe, app.state.metrics)
    if prefix := app.state.context.settings.path_prefix:
        app.add_middleware(UnderPrefix, prefix)
