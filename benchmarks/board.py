"""How fast a 200-entry board's page is served from its cache, against /health in the same run.

The server is a process of its own. The client asks as a browser does, with gzip, over bare sockets
so that it is not the bottleneck. Rounds alternate between the targets, and the median is shown.
Then a new server ranks 1,000 teams, and is asked for all that shows their board.
Run from the project's root: python -m benchmarks.board
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from benchmarks.work import loopback_server, megabytes
from tests.support.boards import crowd, enter
from tests.support.server import ServerProcess, car_competition

CONNECTIONS = 8


async def ask_for(port: int, request: bytes, status: int, seconds: float) -> int:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    replies, deadline = 0, time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 %d" % status), head
        if length := re.search(rb"content-length: (\d+)", head):
            await reader.readexactly(int(length[1]))
        replies += 1
    writer.close()
    return replies


async def measure(
    server: ServerProcess, path: str, headers: str, status: int, seconds: float
) -> tuple[float, float]:
    """Replies for each second, and for each second of the server's CPU."""
    request = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n{headers}\r\n".encode()
    process = psutil.Process(server.process.pid)
    start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    askers = (ask_for(server.port, request, status, seconds) for _ in range(CONNECTIONS))
    replies = sum(await asyncio.gather(*askers))
    return replies / (time.perf_counter() - start), replies / (sum(process.cpu_times()[:2]) - cpu)


def large_board(teams: int) -> None:
    with loopback_server() as server:
        slug = server.create(car_competition(test={"lanes": 100}))
        with server.session() as session:
            enter(session, slug, "test", crowd(teams, 100))
        server.close_competition(slug)
        api, pages = f"/api/v1/competitions/{slug}", f"/competitions/{slug}"
        paths = {
            "the board's JSON": f"{api}/leaderboard",
            "1,000 pairs": f"{api}/pairs?limit=1000",
            "one entry's pairs": f"{api}/pairs?limit=1000&entry=team {teams}",
            "the board's page": pages,
            "the matrix": f"{pages}/matrix",
            "an entry's page": f"{pages}/entry?entry=team {teams}",
            "standings.csv": f"{api}/exports/standings.csv",
            "site.zip": f"{api}/exports/site.zip",
        }
        process = psutil.Process(server.process.pid)
        print(f"\n{f'{teams:,} teams':<18} {'MB':>6} {'CPU seconds':>12} {'peak MB so far':>15}")
        for name, path in paths.items():
            before = sum(process.cpu_times()[:2])
            size = len(server.admin.get(server.url + path).raise_for_status().content) / 1e6
            seconds = sum(process.cpu_times()[:2]) - before
            print(f"{name:<18} {size:>6.2f} {seconds:>12.2f} {megabytes(process.pid):>15.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=200)
    parser.add_argument("--teams", type=int, default=1000, help="for the large board")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0)
    options = parser.parse_args()
    unlimited = {"BLINDTRIAL_REQUESTS_PER_SECOND": "1e9"}
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder, "home"), env=unlimited) as server,
    ):
        slug = server.create(car_competition(test={"lanes": 100}))
        with server.session() as session:
            enter(session, slug, "test", crowd(options.entries, 100))
        server.close_competition(slug)
        path, gzip = f"/competitions/{slug}", "Accept-Encoding: gzip\r\n"
        page = httpx.get(server.url + path)
        print(
            f"The first page took {page.elapsed.total_seconds():.2f} s, ranking included. It has "
            f"{len(page.content) / 1e3:.0f} kB, or {page.num_bytes_downloaded / 1e3:.0f} kB sent."
        )
        targets = {
            "/health": ("/api/v1/health", gzip, 200),
            "board page": (path, gzip, 200),
            "unchanged (304)": (path, f"{gzip}If-None-Match: {page.headers['etag']}\r\n", 304),
        }
        rounds = [
            [asyncio.run(measure(server, *target, options.seconds)) for target in targets.values()]
            for _ in range(options.rounds)
        ]
    print(f"{'':<16} {'a second':>9} {'of /health':>11} {'by CPU time':>12}")
    for i, name in enumerate(targets):
        rate = statistics.median(one[i][0] for one in rounds)
        wall, cpu = (statistics.median(one[i][k] / one[0][k] for one in rounds) for k in (0, 1))
        print(f"{name:<16} {rate:>9,.0f} {wall:>11.2f} {cpu:>12.2f}")
    large_board(options.teams)


if __name__ == "__main__":
    main()
