"""Keepaway's speed in cycles a second, beside real time, which is 10.

    python benchmarks/keepaway.py [--hours 2] [--processes 2]
    python benchmarks/keepaway.py --hold-times

Each process plays that many simulated hours through `blindtrial.evaluate`, the agent's work
included and compiling left out. One core is timed by CPU time; all together by the wall clock,
which means little on a busy machine.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import blindtrial
from blindtrial_eval.spec.reading import read_structure

CYCLES_PER_SECOND = 10
# Compiled learners play one lane at a time. The others are stepped, so they get a batch.
CASES = [
    ("keepaway", "random", 200),
    ("keepaway", "keepaway-hand-coded", 200),
    ("keepaway", "keepaway-sarsa", 1),
    ("keepaway", "keepaway-neat", 1),
    ("keepaway-4v3", "keepaway-neat", 1),
    ("keepaway-5v4", "keepaway-neat", 1),
]
VARIANTS = ("keepaway", "keepaway-observable", "keepaway-deterministic")
FIXED = ("keepaway-hold", "random", "keepaway-hand-coded")


def evaluate(agent, lanes, seed=0, **task):
    competition = {"slug": "a", "methodology": "open", "tasks": [{"name": "a", **task}]}
    return blindtrial.evaluate(competition, agent, lanes=lanes, seed=seed, progress=False)


def play(domain, agent, lanes, hours, seed):
    """Return the cycles played, the CPU seconds, and when play began and ended."""
    evaluate(agent, 1, domain=domain, episodes=1)
    seconds = max(round(3600 * hours / lanes), 1)
    began, used = time.time(), time.process_time()
    evaluate(agent, lanes, seed, domain=domain, seconds=seconds, score="per_episode")
    return lanes * seconds * CYCLES_PER_SECOND, time.process_time() - used, began, time.time()


def show_speeds(hours, processes):
    print(f"| Domain | Agent | One core | {processes} processes | Times real time |")
    print("|---|---|--:|--:|--:|")
    for domain, agent, lanes in CASES:
        evaluate(agent, 1, domain=domain, episodes=1)  # compiles it once for all processes
        with ProcessPoolExecutor(processes) as pool:
            jobs = [pool.submit(play, domain, agent, lanes, hours, s) for s in range(processes)]
            cycles, used, began, ended = zip(*(job.result() for job in jobs), strict=True)
        alone, together = sum(cycles) / sum(used), sum(cycles) / (max(ended) - min(began))
        ratio = together / CYCLES_PER_SECOND
        print(
            f"| {domain} | {agent} | {alone:,.0f} | {together:,.0f} | {ratio:,.0f}× |", flush=True
        )


def show_hold_times():
    print(f"| Task | {' | '.join(FIXED)} |\n|---|--:|--:|--:|")
    examples = Path(__file__).parents[1] / "examples"
    tasks = {
        f"{name}.toml": {
            "domain": "keepaway",
            "theta": read_structure(examples / f"{name}.toml")["tasks"][0].get("theta", {}),
        }
        for name in VARIANTS
    }
    tasks |= {domain: {"domain": domain} for domain in ("keepaway-4v3", "keepaway-5v4")}
    for name, task in tasks.items():
        times = [evaluate(agent, 1000, episodes=1, **task).scores["a"] for agent in FIXED]
        cells = [f"{own.mean():.2f} ± {own.std(ddof=1) / len(own) ** 0.5:.2f}" for own in times]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, default=2.0, help="simulated, for each process")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--hold-times", action="store_true", help="of the fixed policies, instead")
    options = parser.parse_args()
    if options.hold_times:
        show_hold_times()
    else:
        show_speeds(options.hours, options.processes)


if __name__ == "__main__":
    main()
