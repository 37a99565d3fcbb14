"""Ranking a large field, against a loop over scipy.stats.binomtest on the same scores.

The loop gives only each pair's counts and p-value; the ranking also corrects them and adds places,
means and intervals. Times are CPU seconds. Run: python benchmarks/ranking.py
"""

import argparse
import json
import resource
import sys
import time
from itertools import combinations

import numpy as np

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
    return float(np.median(times)), p, len(json.dumps(board, separators=(",", ":")))


def time_loop(scores: np.ndarray) -> tuple[float, dict[tuple[int, ...], float]]:
    from scipy.stats import binomtest  # Imported late, to keep it out of the ranking's memory.

    start, p = time.process_time(), {}
    for a, b in combinations(range(len(scores)), 2):
        wins, losses = int((scores[a] > scores[b]).sum()), int((scores[a] < scores[b]).sum())
        p[a, b] = binomtest(wins, wins + losses).pvalue
    return time.process_time() - start, p


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=1000)
    options = parser.parse_args()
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


if __name__ == "__main__":
    main()
