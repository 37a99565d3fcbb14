"""Ranking a large field, against a loop over scipy.stats.binomtest on the same scores.

The loop gives only each pair's counts and p-value; the ranking also corrects them and adds places,
means and intervals. Times are CPU seconds. Then come the memory of `blindtrial compare` on 2,000
agents, and of a server's board of 1,000 teams with its JSON. Run: python benchmarks/ranking.py
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np

from blindtrial_eval.reports.board import board_json
from blindtrial_eval.reports.summaries import rank


def field(entries: int, lanes: int) -> np.ndarray:
    random = np.random.default_rng(0)
    skill, difficulty = random.normal(size=(entries, 1)), random.normal(0, 3, lanes)
    return skill + difficulty + random.normal(size=(entries, lanes))


def time_ranking(scores: np.ndarray) -> tuple[float, dict[tuple[int, ...], float], int]:
    """The median of five times, each pair's p-value, and the bytes of JSON."""
    named = {str(i): {"task": own} for i, own in enumerate(scores)}
    times = []
    for _ in range(5):
        start = time.process_time()
        board = rank(named)
        times.append(time.process_time() - start)
    p = {tuple(sorted((int(pair["a"]), int(pair["b"])))): pair["p"] for pair in board["pairs"]}
    return float(np.median(times)), p, len(board_json(board))


def time_loop(scores: np.ndarray) -> tuple[float, dict[tuple[int, ...], float]]:
    from scipy.stats import binomtest  # Imported late, to keep it out of the ranking's memory.

    start, p = time.process_time(), {}
    for a, b in combinations(range(len(scores)), 2):
        wins, losses = int((scores[a] > scores[b]).sum()), int((scores[a] < scores[b]).sum())
        p[a, b] = binomtest(wins, wins + losses).pvalue
    return time.process_time() - start, p


def peak_megabytes(usage: resource.struct_rusage | None = None) -> float:
    peak = (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def peak_of(*command: str | Path) -> float:
    """The most megabytes that a process of its own takes."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    return peak_megabytes(usage)


def large_fields(agents: int, teams: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "scores.csv")
        rows = (f"a{i},{lane},{score}" for (i, lane), score in np.ndenumerate(field(agents, 100)))
        table.write_text("\n".join(["agent,lane,score", *rows]))
        command = peak_of(Path(sys.executable).with_name("blindtrial"), "compare", table)
    board = peak_of(sys.executable, __file__, "--only-board", str(teams))
    return [
        f"compare, {agents:,} agents × 100 lanes: peak {command:.0f} MB",
        f"a board and its JSON, {teams:,} teams × 100 lanes: peak {board:.0f} MB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=1000)
    parser.add_argument("--agents", type=int, default=2000, help="for the command's memory")
    parser.add_argument("--teams", type=int, default=1000, help="for a board's memory")
    parser.add_argument("--only-board", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if teams := options.only_board:
        board_json(rank({str(i): {"task": own} for i, own in enumerate(field(teams, 100))}))
        return
    # First, since a child's peak starts at its parent's.
    peaks = large_fields(options.agents, options.teams)
    scores = field(options.entries, options.lanes)
    ours, p, size = time_ranking(scores)
    memory = peak_megabytes()
    longer = time_ranking(field(options.entries, 10 * options.lanes))[0]
    longer_memory = peak_megabytes()
    theirs, expected = time_loop(scores)
    np.testing.assert_allclose(
        [p[pair] for pair in expected], list(expected.values()), rtol=1e-8, atol=1e-250
    )
    print(f"{options.entries} entries × {options.lanes:,} lanes; all {len(p):,} p-values agree")
    print(f"loop over binomtest  {theirs:7.3f} s")
    print(f"rank                 {ours:7.3f} s  {theirs / ours:.0f}× faster, peak {memory:.0f} MB")
    growth = f"{longer / ours:.1f}× the time, peak {longer_memory:.0f} MB"
    print(f"rank, 10× the lanes  {longer:7.3f} s  {growth}")
    print(f"the ranking as JSON  {size / 2**20:7.1f} MB")
    print(*peaks, sep="\n")


if __name__ == "__main__":
    main()
