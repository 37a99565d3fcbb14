"""Many teams play a scored stage at once, from other processes, while its board is polled.

    python -m benchmarks.load [--teams 200] [--lanes 100] [--steps 300] [--only-opening]

First the teams only open their runs, all in one instant, over bare sockets that cost next to
nothing: that wait is the server's. Then each team is a thread that calls `Client.run`. Its agent
gets no twins: real teams run those on their own machines, and here a thousand processes would take
the server's cores. Every team already has an entry, and every run that ends changes the board.
Exits with status 1 if a target is missed.
"""

import argparse
import asyncio
import json
import re
import statistics
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import psutil

import blindtrial
from benchmarks.bare_teams import open_together
from benchmarks.work import GENERALIZED, competition, loopback_server, megabytes, without_twins
from blindtrial._client.api import Api
from blindtrial._client.channel import Channel
from blindtrial_server.contest.teams import new_team
from blindtrial_server.usecases.user import find_competition
from tests.support.boards import crowd, enter

PROCESSES = 2
POLL_SECONDS = 0.1
BOARD_LAG_SECONDS = 5
OPENING_ROUNDS = 3


class Leaning:
    """Its seeds set where it changes its push, so that no two teams have the same scores."""

    def __init__(self, task, seeds):
        self.thresholds = (np.array(seeds) / 2**31 - 0.5) / 100

    def act(self, step):
        return np.where(step.observations[:, 1] >= self.thresholds, 2, 0)


class Played(NamedTuple):
    """`opening` lasts from the call to the first step's reply; `asking` is its part in requests."""

    seconds: float
    opening: float
    asking: float
    scores: np.ndarray


class Stopwatch(threading.local):
    """Times each thread's requests until its first step is answered."""

    asking, answered_at = 0.0, None

    def watch(self, owner, name):
        method = getattr(owner, name)

        def timed(*arguments, **options):
            if self.answered_at:
                return method(*arguments, **options)
            began = time.perf_counter()
            result = method(*arguments, **options)
            self.asking += time.perf_counter() - began
            if name == "receive":
                self.answered_at = time.perf_counter()
            return result

        setattr(owner, name, timed)


def play_teams(url, slug, tokens):
    """Play a run for each seed's token, all at once. Nothing that fails is tried again."""
    stopwatch = Stopwatch()
    for method in (Api, "send"), (Channel, "send"), (Channel, "receive"):
        stopwatch.watch(*method)
    clients = {seed: blindtrial.Client(url, token, patience=0) for seed, token in tokens.items()}

    def play(seed):
        stopwatch.asking, stopwatch.answered_at, began = 0.0, None, time.perf_counter()
        with clients[seed] as client:
            result = client.run(slug, Leaning, stage="validation", seed=seed, progress=False)
        seconds, opening = time.perf_counter() - began, stopwatch.answered_at - began
        return Played(seconds, opening, stopwatch.asking, result.scores["task-0"])

    with without_twins(), ThreadPoolExecutor(len(clients)) as threads:
        return dict(zip(clients, threads.map(play, clients), strict=True))


def poll(server, slug, going):
    """Ask for the board on a schedule, so that a slow reply cannot hide the requests behind it."""
    path, asked = f"/competitions/{slug}/leaderboard?stage=validation", []

    def ask():
        began = time.perf_counter()
        with server.visitor.stream("GET", path) as reply:
            for _ in reply.raise_for_status().iter_raw():
                pass
        return time.perf_counter() - began

    def count_streams():
        metrics = server.admin.get("/metrics").text
        return int(re.search(r"^blindtrial_streams (\d+)", metrics, re.MULTILINE)[1])

    with ThreadPoolExecutor(64) as threads:
        streams = []
        while going():
            asked.append(threads.submit(ask))
            if len(asked) % 10 == 0:
                streams.append(threads.submit(count_streams))
            time.sleep(POLL_SECONDS)
    return [one.result() for one in asked], max((one.result() for one in streams), default=0)


def complaints(server):
    """What the server logged above the level of information."""
    lines = map(json.loads, server.log.read_text().splitlines())
    return [line for line in lines if line["level"] != "info"]


def crowd_plays(server, slug, teams, watch=lambda going: None):
    """Return what each team played, by its seed, and what `watch` returned meanwhile."""
    tokens = list(enumerate(team.token for team in teams))
    shares = [dict(tokens[i::PROCESSES]) for i in range(PROCESSES)]
    with ProcessPoolExecutor(PROCESSES, get_context("fork")) as processes:
        work = [processes.submit(play_teams, server.url, slug, share) for share in shares]
        watched = watch(lambda: not all(one.done() for one in work))
        return {seed: played for one in work for seed, played in one.result().items()}, watched


def opening(server, spec, teams, steps):
    """The median and the slowest wait of bare teams, and the CPU seconds of each side."""
    slug, process = server.create(spec), psutil.Process(server.process.pid)
    with server.session() as session:
        row = find_competition(session, slug)
        tokens = [new_team(session, row, f"team {i}")[1] for i in range(teams)]
    before = np.array([sum(process.cpu_times()[:2]), time.process_time()])
    waits = asyncio.run(open_together(server.port, slug, tokens, steps))
    spent = np.array([sum(process.cpu_times()[:2]), time.process_time()]) - before
    time.sleep(2)  # for the saves of the streams that were closed
    return np.median(waits), waits.max(), *spent


def opening_checks(options):
    """On a server of its own, so that these runs add nothing to the other's memory."""
    with loopback_server() as server:
        server.team(server.create(competition(1, 10))).run(Leaning, progress=False)
        sizes = options.lanes, options.steps
        rounds = [
            opening(server, competition(*sizes, theta=GENERALIZED), options.teams, options.steps)
            for _ in range(OPENING_ROUNDS)
        ]
        errors = complaints(server)
    for figures in rounds:
        print(
            "Bare teams waited {:.2f} s at the median and {:.2f} s at most, "
            "for {:.2f} CPU seconds of the server and {:.2f} of their own.".format(*figures)
        )
    slowest = statistics.median(figures[1] for figures in rounds)
    return {
        f"The slowest opening, in the median round: {slowest:.2f} s; target < 1": slowest < 1,
        f"Warnings and errors in opening: {len(errors)}": not errors,
    }


def report(checks):
    for line, met in checks.items():
        print(f"{line}: {'met' if met else 'MISSED'}")
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--teams", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=100)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--only-opening", action="store_true")
    options = parser.parse_args()
    opened = report(opening_checks(options))
    if options.only_opening:
        sys.exit(not opened)
    spec = competition(options.lanes, options.steps, theta=GENERALIZED)

    with loopback_server() as server:
        server.team(server.create(competition(1, 10))).run(Leaning, progress=False)
        slug = server.create(spec)
        entries = crowd(options.teams, options.lanes)
        teams = [server.team(slug, name) for name in entries]
        with server.session() as session:
            enter(session, slug, "validation", entries)
        server.board(slug, "validation")
        played, (waits, streams) = crowd_plays(
            server, slug, teams, lambda going: poll(server, slug, going)
        )
        keys = {"stage": "validation", "secret": server.secret(slug), "progress": False}
        local = [
            blindtrial.evaluate(spec, Leaning, seed=i, **keys).scores["task-0"]
            for i in range(len(teams))
        ]
        time.sleep(BOARD_LAG_SECONDS)
        means = {row["name"]: row["mean"] for row in server.board(slug, "validation")["entries"]}
        memory, errors = megabytes(server.process.pid), complaints(server)

    wrong = sum(
        not (np.array_equal(own, played[seed].scores) and np.isclose(own.mean(), means[team.name]))
        for seed, (team, own) in enumerate(zip(teams, local, strict=True))
    )
    seconds = [one.seconds for one in played.values()]
    fairness = statistics.median(seconds) / max(seconds)
    middle, late = np.percentile(waits, [50, 99]) * 1000
    steps = options.teams * options.lanes * options.steps
    print(f"{steps / max(seconds):,.0f} steps a second in all, for {max(seconds):.1f} s.")
    print(f"The board was asked for {len(waits)} times; the median wait was {middle:.0f} ms.")
    whole, asking = np.transpose([(one.opening, one.asking) for one in played.values()])
    print(
        f"From `Client.run` to the first step's reply: {np.median(whole):.1f} s at the median and "
        f"{whole.max():.1f} s at most, of which requests took {np.median(asking):.1f} s and "
        f"{asking.max():.1f} s, with the wait for a core and for the clients' shared interpreter."
    )
    checks = {
        f"Teams stepping at once: {streams} of {options.teams}": streams == options.teams,
        f"Warnings and errors: {len(errors)}": not errors,
        f"Teams whose scores differ from a local evaluation's: {wrong}": not wrong,
        f"The slowest team's speed over the median's: {fairness:.2f}; target ≥ 0.5": fairness
        >= 0.5,
        f"The board's 99th percentile: {late:.0f} ms; target < 250": late < 250,
        f"The server's peak memory: {memory:.0f} MB; target < 1,000": memory < 1000,
    }
    for error in errors[:3]:
        print(error)
    sys.exit(not (report(checks) and opened))


if __name__ == "__main__":
    main()
