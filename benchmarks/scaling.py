"""What ten times the lanes, steps, teams or stored runs cost, and whether long runs grow.

    python -m benchmarks.scaling [CHECK…] [--rounds N]

Each size gets a new server. Its memory is how far its peak rose after a first small run. Exits
with status 1 if a target is missed.
"""

import argparse
import os
import sys
import time

import numpy as np

from benchmarks.load import crowd_plays
from benchmarks.work import GENERALIZED, Push, competition, loopback_server, megabytes
from tests.support.boards import crowd, enter

ABOUT_TEN = 12
# Less than this is the allocator's whim: a smaller rise counts as this much, and is flat.
NOISE_MB = 5
LONG_STEPS = 100_000


def one_run(server, lanes, steps, agent=Push):
    team = server.team(server.create(competition(lanes, steps, theta=GENERALIZED)))
    return lambda: team.run(agent, "test", progress=False)


def many_teams(server, count):
    slug = server.create(competition(100, 200, theta=GENERALIZED))
    teams = [server.team(slug) for _ in range(count)]
    return lambda: crowd_plays(server, slug, teams)[0]


def stored_runs(server, count):
    """Fifty teams share the stored runs. One plays again, and reads the board and its runs."""
    slug, entries = server.create(competition(100, 10)), crowd(50, 100)
    team, *_ = [server.team(slug, name) for name in entries]
    with server.session() as session:
        for _ in range(count // len(entries)):
            enter(session, slug, "validation", entries)

    def play_and_read():
        for _ in range(10):
            team.run(Push, progress=False)
            server.board(slug, "validation")
            team.http.get(f"/competitions/{slug}/runs").raise_for_status()

    return play_and_read


# Each check's smaller size, and what prepares its work.
CHECKS = {
    "lanes": (1000, lambda server, lanes: one_run(server, lanes, 1000)),
    "steps": (2000, lambda server, steps: one_run(server, 100, steps)),
    "teams": (20, many_teams),
    "stored-runs": (500, stored_runs),
}


def cost(prepare, size):
    with loopback_server() as server:
        one_run(server, 1, 10)()
        before, work = megabytes(server.process.pid), prepare(server, size)
        began = time.perf_counter()
        done = work()
        seconds = time.perf_counter() - began
        if isinstance(done, dict):  # teams time themselves, without the start of their processes
            seconds = max(played.seconds for played in done.values())
        return seconds, megabytes(server.process.pid) - before


def ten_times(name, rounds):
    size, prepare = CHECKS[name]
    # The smaller size comes before and after each larger one, because a machine's speed drifts.
    costs = np.array([cost(prepare, n * size) for n in (1, *(10, 1) * rounds)])
    small, large = (costs[:-1:2] + costs[2::2]) / 2, costs[1::2]
    ratios = np.maximum(large, [0, NOISE_MB]) / np.maximum(small, [0, NOISE_MB])
    (seconds, memory), (more_seconds, more_memory), (slower, larger) = (
        np.median(figures, axis=0) for figures in (small, large, ratios)
    )
    return max(slower, larger) <= ABOUT_TEN, (
        f"{name}, {size:,} to {10 * size:,}: {seconds:.2f} to {more_seconds:.2f} s "
        f"({slower:.1f}×, {ratios[:, 0].min():.1f}–{ratios[:, 0].max():.1f}), "
        f"{memory:.0f} to {more_memory:.0f} MB ({larger:.1f}×)"
    )


def long_run():
    """Resident memory at each tenth of a test run. The first two may still be settling."""
    with loopback_server() as server:
        samples = []

        class Watching(Push):
            steps = 0

            def act(self, step):
                self.steps += 1
                if self.steps % (LONG_STEPS // 10) == 0:
                    pids = server.process.pid, os.getpid()
                    samples.append([megabytes(pid, "VmRSS") for pid in pids])
                return super().act(step)

        one_run(server, 100, LONG_STEPS, Watching)()
    sides = dict(zip(("server", "client"), zip(*samples[2:], strict=True), strict=True))
    shown = (f"{side} {sizes[0]:.0f} to {sizes[-1]:.0f} MB" for side, sizes in sides.items())
    flat = all(sizes[-1] - sizes[0] < NOISE_MB for sizes in sides.values())
    return flat, f"long-run, step {3 * LONG_STEPS // 10:,} to {LONG_STEPS:,}: {', '.join(shown)}"


def main():
    names = [*CHECKS, "long-run"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.checks) - set(names):
        parser.error(f"there is no check {unknown.pop()}")
    missed = False
    for name in options.checks or names:
        met, line = ten_times(name, options.rounds) if name in CHECKS else long_run()
        print(f"{line}: {'met' if met else 'MISSED'}", flush=True)
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
