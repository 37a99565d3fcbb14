"""IQM, median, mean, optimality gap and probability of improvement, beside rliable.

Times are CPU seconds. rliable takes hours at the full size, so `--peer-resamples` gives it fewer
and scales its time up. Run: python benchmarks/aggregates.py --peer-resamples 1000
"""

import argparse
import resource
import sys
import time
from itertools import combinations

import numpy as np
from peers.rliable_side import ask

from blindtrial_eval.stats.bootstrap import Sample, aggregates, improvements


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"agents": 6, "games": 26, "runs": 100, "resamples": 50_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--peer-resamples", type=int, help="by default, as many as ours")
    options = parser.parse_args()
    resamples, fewer = options.resamples, options.peer_resamples or options.resamples
    random = np.random.default_rng(0)
    difficulty = random.normal(-1, 1, options.games)
    scores = {
        str(i): random.lognormal(difficulty + i / 10, 0.7, (options.runs, options.games))
        for i in range(options.agents)
    }
    start = time.process_time()
    samples = [Sample(list(own.T)) for own in scores.values()]
    ours = {"aggregates": (aggregates(samples, resamples, 0), time.process_time() - start)}
    start = time.process_time()
    chances = improvements(list(combinations(samples, 2)), resamples, 0)
    ours["improvements"] = [[own] for own in chances], time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 2**20 if sys.platform == "darwin" else 2**10
    theirs = ask(scores, fewer, fewer)
    shape = f"{options.agents} agents × {options.games} games × {options.runs} runs"
    print(f"{shape}, {resamples:,} resamples; our peak is {peak:.0f} MB")
    if fewer != resamples:
        print(f"rliable ran {fewer:,} resamples: its times are multiplied by {resamples / fewer:g}")
    for part, (found, seconds) in ours.items():
        found, expected = np.array(found), np.array(list(theirs[part]["rows"].values()))
        np.testing.assert_allclose(found[..., 0], expected[..., 0], rtol=1e-9)
        apart = (np.abs(found - expected)[..., 1:] / np.diff(found[..., 1:])).max()
        peer = theirs[part]["seconds"] * resamples / fewer
        print(
            f"{part:13}{seconds:6.1f} s, rliable {peer:7.0f} s: {peer / seconds:.0f}× as fast. "
            f"Values agree; bounds differ by at most {apart:.0%} of an interval"
        )


if __name__ == "__main__":
    main()
