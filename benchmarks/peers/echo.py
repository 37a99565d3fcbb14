"""A round trip with no work in it: our WebSocket, and a uvicorn that does nothing but echo."""

import multiprocessing
import socket
import time
from contextlib import closing, contextmanager

import uvicorn

from blindtrial._client.websocket import WebSocket


async def _echo(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    while frame := (await receive()).get("bytes"):
        await send({"type": "websocket.send", "bytes": frame})


@contextmanager
def echo_server():
    """Yield its port."""
    config = uvicorn.Config(_echo, ws="websockets-sansio", lifespan="off", log_level="error")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("fork").Process(
            target=uvicorn.Server(config).run, args=([listener],)
        )
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.kill()
            server.join()


def echoes_a_second(url, seconds):
    with closing(WebSocket(url, {})) as stream:
        count, began = 0, time.perf_counter()
        while (took := time.perf_counter() - began) < seconds:
            stream.send(bytes(20))
            stream.receive()
            count += 1
        return count / took
