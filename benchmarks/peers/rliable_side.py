"""rliable's answers, and its CPU seconds, for the JSON on standard input.

`ask` runs this file in rliable's own environment, which uv builds once.
"""

import json
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path


def ask(scores, resamples, pair_resamples, thresholds=()):
    """`scores` maps each agent to its runs × tasks."""
    from uv import find_uv_bin

    here = Path(__file__)
    command = [find_uv_bin(), "run", "--quiet", "--no-project", "--isolated"]
    command += ["--python", sys.executable, "--with-requirements", here.with_name("rliable.txt")]
    scores = {name: own.tolist() for name, own in scores.items()}
    asked = json.dumps([scores, resamples, pair_resamples, list(thresholds)])
    done = subprocess.run(
        [*command, "python", "-P", here], input=asked, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def answer(scores, resamples, pair_resamples, thresholds):
    import numpy as np
    from rliable import library, metrics

    def four(own):
        middles = metrics.aggregate_iqm, metrics.aggregate_median, metrics.aggregate_mean
        return np.array([f(own) for f in (*middles, metrics.aggregate_optimality_gap)])

    def timed(estimate, *arguments, reps):
        """Each key's rows of (value, low, high)."""
        start = time.process_time()
        values, intervals = estimate(*arguments, reps=reps)
        rows = {key: np.vstack([own, intervals[key]]).T.tolist() for key, own in values.items()}
        return {"seconds": time.process_time() - start, "rows": rows}

    np.random.seed(0)  # rliable draws from the global generator
    scores = {name: np.array(own) for name, own in scores.items()}
    pairs = {f"{a},{b}": (scores[a], scores[b]) for a, b in combinations(scores, 2)}
    estimate, improvement = library.get_interval_estimates, metrics.probability_of_improvement
    found = {
        "aggregates": timed(estimate, scores, four, reps=resamples),
        "improvements": timed(estimate, pairs, improvement, reps=pair_resamples),
    }
    if thresholds:
        profile = library.create_performance_profile
        found["profiles"] = timed(profile, scores, np.array(thresholds), reps=resamples)
    return found


if __name__ == "__main__":
    json.dump(answer(*json.load(sys.stdin)), sys.stdout)
