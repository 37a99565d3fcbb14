"""Each row sets up its sides, which are then timed in turn, and names the pairs to compare."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import blindtrial
from benchmarks.domains import gymnasium_rate
from benchmarks.peers.bare_car import bare_steps_a_second
from benchmarks.peers.delay import delayed
from benchmarks.peers.echo import echo_server, echoes_a_second
from benchmarks.peers.peer import best_setting, timer
from benchmarks.work import GENERALIZED, Push, competition, loopback_server, megabytes
from tests.support.commands import BIN

LANES = 1024
PEER_SECONDS = 1.0
ROUND_TRIP = 0.030


class Side(NamedTuple):
    name: str
    measure: Callable[[], float]
    unit: str = "steps/s"
    setting: str = ""


class Pair(NamedTuple):
    """The ratio is ours over theirs: at least `target` for rates, and at most for seconds."""

    ours: Side
    theirs: Side
    target: float | None = None


def seconds_of(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def steps_a_second(steps, play):
    """Count only the lanes that spent their whole budget of `steps`, and no step of reset."""
    began = time.perf_counter()
    (scores,) = play().scores.values()
    return np.isfinite(scores).sum() * steps / (time.perf_counter() - began)


def peer_side(name, rate, choices):
    best = best_setting(rate, choices)
    found = ", ".join(f"{key}={best[key]}" for key, values in choices.items() if len(values) > 1)
    return Side(name, partial(rate, PEER_SECONDS, **best), setting=found)


def envpool_side(rate, task):
    choices = {
        "task": [task],
        "lanes": [LANES],
        "threads": sorted({1, 2, os.cpu_count(), 2 * os.cpu_count()}),
        "batch": [LANES, LANES // 2, LANES // 4, LANES // 8],
        "pinned": [False, True],
        "api": ["gymnasium", "dm"],
    }
    return peer_side(f"EnvPool, {task}", rate, choices)


def openenv_side(name, rate, **choices):
    server = {
        "inline": [True, False],
        "ws": ["websockets-sansio", "websockets"],
        "deflate": [False, True],
    }
    return peer_side(name, rate, {"client": ["uvloop", "asyncio"]} | choices | server)


def remote_side(name, server, stage, lanes, steps):
    """Whole calls of `Client.run`, after one that loads the engine into the server."""
    server.team(server.create(competition(lanes, 10))).run(Push, progress=False)
    slug = server.create(competition(lanes, steps))

    def rate():
        team = server.team(slug)
        return steps_a_second(steps, lambda: team.run(Push, stage, progress=False))

    return Side(name, rate)


def local_side(domain, steps):
    """Whole calls of `evaluate`."""
    play = partial(blindtrial.evaluate, agent=Push, progress=False)
    play(competition(LANES, 1000, domain=domain))  # long enough to load all its compiled code
    long = competition(LANES, steps, domain=domain)
    return Side(f"evaluate, {domain}", partial(steps_a_second, steps, lambda: play(long)))


@contextmanager
def remote():
    with loopback_server() as server, timer("openenv") as openenv, timer("envpool") as envpool:
        ours = remote_side("Test stage, 1,024 lanes", server, "test", LANES, 10_000)
        practice = remote_side("Practice, 1,024 lanes", server, "practice", LANES, 10_000)
        apart = openenv_side("OpenEnv, a car a connection", openenv, connections=[32, 8, 128])
        together = openenv_side(
            "OpenEnv, 1,024 cars a message", openenv, connections=[1], cars=[LANES]
        )
        yield [
            Pair(ours, together),
            Pair(ours, envpool_side(envpool, "MountainCar-v0"), 3),
            Pair(ours, apart),
            Pair(practice, together),
        ]


@contextmanager
def one_lane():
    with echo_server() as port, loopback_server() as server, timer("openenv") as openenv:
        theirs = openenv_side(
            "OpenEnv, one connection",
            openenv,
            connections=[1],
            client=["uvloop", "asyncio", "sync"],
        )
        defaults = {"client": "sync", "inline": False, "ws": "auto", "deflate": True}
        plain = Side("OpenEnv, its defaults", partial(openenv, 1.0, connections=1, **defaults))
        practice = remote_side("Practice, one lane", server, "practice", 1, 10_000)
        scored = remote_side("Test stage, one lane", server, "test", 1, 5_000)
        echo = Side("A bare echo", partial(echoes_a_second, f"http://127.0.0.1:{port}", 1.0))
        yield [
            Pair(practice, theirs, 1.3),
            Pair(scored, theirs, 1),
            Pair(practice, plain),
            Pair(echo, theirs),
        ]


@contextmanager
def local():
    with timer("envpool") as envpool:
        car = envpool_side(envpool, "MountainCar-v0")
        bare = Side("A bare loop of cars", partial(bare_steps_a_second, LANES, PEER_SECONDS))
        yield [
            Pair(local_side("mountain-car", 40_000), car, 25),
            Pair(bare, car),
            Pair(local_side("acrobot", 5_000), envpool_side(envpool, "Acrobot-v1"), 8),
        ]


@contextmanager
def beside_gymnasium():
    theirs = Side("Gymnasium, in process", partial(gymnasium_rate, "MountainCar-v0", PEER_SECONDS))
    with loopback_server() as server:
        yield [
            Pair(remote_side("Test stage, 1,024 lanes", server, "test", LANES, 10_000), theirs, 15),
            Pair(local_side("mountain-car", 40_000), theirs, 100),
        ]
        print(f"  The server's peak memory: {megabytes(server.process.pid):.0f} MB")


class Counting(Push):
    """Keeps in `most` the steps that the longest lane of any task has been asked for."""

    most = 0

    def __init__(self, task, seeds):
        self.steps = -1

    def act(self, step):
        self.steps += 1
        Counting.most = max(Counting.most, self.steps)
        return super().act(step)


@contextmanager
def delay():
    with (
        echo_server() as port,
        delayed(port, ROUND_TRIP) as echo_url,
        loopback_server() as server,
        delayed(server.port, ROUND_TRIP) as url,
    ):
        slug = server.create(competition(100, 800, theta=GENERALIZED, tasks=3))
        server.team(slug).run(Counting, "test", progress=False)

        def seconds():
            team = server.team(slug)
            return seconds_of(lambda: team.run(Push, "test", url=url, progress=False))

        def limit():
            return Counting.most / echoes_a_second(echo_url, 2.0)

        ours = Side("Three tasks of 100 lanes, 30 ms away", seconds, "s")
        yield [Pair(ours, Side(f"{Counting.most} bare round trips", limit, "s"), 1.1)]


@contextmanager
def start():
    def command(name, *words):
        run = partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)
        run()  # fills the caches
        return Side(name, partial(seconds_of, run), "s")

    theirs = command("import gymnasium", sys.executable, "-c", "import gymnasium")
    here = Path(__file__).parent
    first_step = "evaluate", here.parents[1] / "examples" / "car.toml", f"{here}/quitter.py:act"
    yield [
        Pair(command("blindtrial --help", BIN / "blindtrial", "--help"), theirs, 1),
        Pair(command("evaluate, to its first step", BIN / "blindtrial", *first_step), theirs, 5),
    ]


# Each row, and how many rounds it is timed for.
ROWS = {
    "remote": (remote, 5),
    "one-lane": (one_lane, 5),
    "local": (local, 5),
    "gymnasium": (beside_gymnasium, 5),
    "delay": (delay, 3),
    "start": (start, 9),
}
