"""A TCP proxy on loopback, in a process of its own, that delays whatever passes through it."""

import asyncio
import multiprocessing
import socket
import time
from contextlib import contextmanager, suppress


async def _pump(source, sink, seconds):
    under_way = asyncio.Queue()

    async def deliver():
        while True:
            due, data = await under_way.get()
            await asyncio.sleep(due - time.perf_counter())
            if not data:
                return sink.close()
            sink.write(data)

    delivering = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while data := await source.read(2**20):
            under_way.put_nowait((time.perf_counter() + seconds, data))
    under_way.put_nowait((time.perf_counter() + seconds, b""))
    await delivering


async def _serve(listener, port, round_trip):
    async def join(from_client, to_client):
        to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.sleep(round_trip)  # TCP's handshake
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            _pump(from_client, to_server, round_trip / 2),
            _pump(from_server, to_client, round_trip / 2),
        )

    await (await asyncio.start_server(join, sock=listener)).serve_forever()


def _run(*arguments):
    asyncio.run(_serve(*arguments))


@contextmanager
def delayed(port, round_trip):
    """Yield a URL for this loopback port that adds `round_trip` seconds, or a little more."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("fork").Process(
            target=_run, args=(listener, port, round_trip)
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()
