"""Times `blindtrial tune` on one worker and on two, from the command's start to its end.

    python benchmarks/tuning.py [--episodes N] [--repeats N]

Starting up, and the winner's held-out lanes, take one core whatever the number of workers. Run it
on an idle machine: the ratio cannot be above the number of cores that were free.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMPETITION = """
slug = "bench"
methodology = "open"

[[tasks]]
name = "car"
domain = "mountain-car"
episodes = {episodes}
max_episode_steps = 500

[tasks.theta]
force = {{ uniform = [0.0008, 0.0012] }}
"""
SEARCH = ["--grid", "alpha=0.05,0.1,0.2,0.3,0.4,0.5", "--grid", "epsilon=0,0.05,0.1,0.3"]


def tune(episodes: int, workers: int) -> tuple[float, str]:
    """Return the seconds taken and the result. Each search has a folder with no journal in it."""
    command = [
        Path(sys.executable).with_name("blindtrial"),
        "tune",
        "bench.toml",
        "sarsa",
        "--json",
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.toml").write_text(COMPETITION.format(episodes=episodes))
        began = time.perf_counter()
        printed = subprocess.check_output([*command, *SEARCH, f"--workers={workers}"], cwd=folder)
        return time.perf_counter() - began, printed.decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    tune(1, 1)  # compiles, if the cache is cold
    ratios = []
    for _ in range(options.repeats):
        (one, expected), (two, result) = (tune(options.episodes, workers) for workers in (1, 2))
        if result != expected:
            sys.exit("One worker and two gave different results.")
        ratios.append(one / two)
        print(f"one worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f}×", flush=True)
    candidates = len(json.loads(result)["candidates"])
    print(f"{candidates} candidates, 30 lanes of {options.episodes:,} episodes each")
    print(f"median {statistics.median(ratios):.2f}×")


if __name__ == "__main__":
    main()
