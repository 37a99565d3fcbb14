"""Times Gymnasium environments beside the better of Gymnasium's two vector environments.

    python -m benchmarks.environments [--scale 1.0] [ROW ...]

Every side plays 32 lanes with the same random agent, and is timed from its start to its end, with
its environments' building. Run it on an idle machine with two cores. It takes about three minutes,
and exits with status 1 if a target is missed.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

import gymnasium
import numpy as np
import psutil

import blindtrial
from benchmarks.work import loopback_server

LANES, ATARI_LANES = 32, 100
HOPPER, BREAKOUT, CART_POLE = "Hopper-v5", "ale_py:ALE/Breakout-v5", "CartPole-v1"
STEPS = {HOPPER: 4000, BREAKOUT: 1200, CART_POLE: 10_000}


class Random:
    """Each lane has a generator of its own, and draws many steps' actions at once."""

    def __init__(self, task, seeds):
        space, generators = task.action_space, map(np.random.default_rng, seeds)
        if isinstance(space, gymnasium.spaces.Discrete):
            drawn = [own.integers(space.n, size=1009) for own in generators]
        else:
            drawn = [own.uniform(-1, 1, (1009, *space.shape)).astype("f4") for own in generators]
        self.actions, self.turn = np.stack(drawn, axis=1), 0

    def act(self, step):
        self.turn += 1
        return self.actions[self.turn % len(self.actions)]


def competition(name, steps, lanes=LANES):
    return {
        "slug": "speed",
        "methodology": "open",
        "tasks": [{"name": "task", "domain": f"gym:{name}", "steps": steps}],
        "validation": {"lanes": lanes},
        "test": {"lanes": lanes},
    }


def vector_rate(kind, name, steps):
    """A call that only resets an environment is not one of its steps, here or in our budgets."""
    began, played = time.perf_counter(), 0
    envs = kind([partial(gymnasium.make, name)] * LANES)
    agent = Random(argparse.Namespace(action_space=envs.single_action_space), range(LANES))
    envs.reset(seed=0)
    while played < steps * LANES:
        _, _, terminated, truncated, _ = envs.step(agent.act(None))
        played += LANES - np.count_nonzero(terminated | truncated)
    envs.close()
    return played / (time.perf_counter() - began)


@cache
def best_vector_rate(name, steps):
    sync = vector_rate(gymnasium.vector.SyncVectorEnv, name, steps)
    # On CartPole it is several times slower, which a few steps show.
    share = 10 if name == CART_POLE else 1
    apart = vector_rate(gymnasium.vector.AsyncVectorEnv, name, steps // share)
    print(f"{name}: SyncVectorEnv {sync:,.0f} steps a second, AsyncVectorEnv {apart:,.0f}")
    return max(sync, apart)


def compare(title, name, steps, play, target):
    peer = best_vector_rate(name, steps)
    began = time.perf_counter()
    result = play()
    rate = steps * LANES / (time.perf_counter() - began)
    assert not result.failures["task"], result.failures
    print(f"{title}: {rate:,.0f} steps a second, {rate / peer:.2f}× (at least {target}×)")
    return rate / peer >= target


def local(name, target, scale):
    steps = int(STEPS[name] * scale)
    play = partial(blindtrial.evaluate, competition(name, steps), Random, progress=False)
    return compare(f"evaluate, {name}", name, steps, play, target)


def remote(scale):
    steps = int(STEPS[HOPPER] * scale)
    with loopback_server() as server:
        team = server.team(server.create(competition(HOPPER, steps)))
        play = partial(team.run, Random, progress=False)
        return compare(f"a scored remote run, {HOPPER}", HOPPER, steps, play, 0.7)


def memory(scale):
    """The sum of resident memory, which counts shared pages once for each process."""
    with loopback_server("--allow-module", "ale_py") as server:
        team = server.team(server.create(competition(BREAKOUT, int(300 * scale), ATARI_LANES)))
        first, most = psutil.Process(server.process.pid), 0
        with ThreadPoolExecutor(1) as thread:
            run = thread.submit(team.run, Random, progress=False)
            while not run.done():
                with suppress(psutil.NoSuchProcess):
                    family = first, *first.children(recursive=True)
                    most = max(most, sum(process.memory_info().rss for process in family))
                time.sleep(0.1)
        assert not run.result().failures["task"]
    print(f"{ATARI_LANES} Atari lanes on a server: {most / 1e9:.2f} GB (under 1.5 GB)")
    return most < 1.5e9


ROWS = {
    "hopper": partial(local, HOPPER, 1.2),
    "breakout": partial(local, BREAKOUT, 1.2),
    "cart-pole": partial(local, CART_POLE, 1),
    "remote": remote,
    "memory": memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"by default all of: {', '.join(ROWS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the steps")
    options = parser.parse_args()
    blindtrial.evaluate(competition(CART_POLE, 2), Random, progress=False)  # loads the loops
    met = [ROWS[row](options.scale) for row in options.rows or ROWS]
    sys.exit(not all(met))
