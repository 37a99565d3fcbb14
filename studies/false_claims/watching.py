"""What comes of looking after every lane? README.md beside this file has the results.

Run: python studies/false_claims/watching.py [--competitions N] [--seed N]
"""

import argparse
from functools import cache

import numpy as np

from blindtrial_eval.stats.power import lanes_needed, level_for
from blindtrial_eval.stats.sequential import e_value
from blindtrial_eval.stats.signs import chance_of_at_least


@cache
def wins_needed(entries: int, lanes: int, sequential: bool) -> np.ndarray:
    """After each number of untied lanes, the fewest wins that pass Holm's first step."""
    played = np.arange(1, lanes + 1)
    too_few, enough = played // 2, played + 1
    while (enough - too_few > 1).any():
        wins = (too_few + enough) // 2
        p = (
            1 / e_value(wins, played - wins)
            if sequential
            else chance_of_at_least(wins, played - wins)
        )
        passes = p <= level_for(entries)
        too_few, enough = np.where(passes, too_few, wins), np.where(passes, wins, enough)
    return enough


def lanes_used(results: np.ndarray, entries: int, sequential: bool = True) -> np.ndarray:
    """For each row of wins (1) and losses (-1), when its win is first claimed; else infinity."""
    claimed = np.cumsum(results > 0, axis=1) >= wins_needed(entries, results.shape[1], sequential)
    return np.where(claimed.any(axis=1), claimed.argmax(axis=1) + 1, np.inf)


def false_claims(entries: int, lanes: int, competitions: int, seed: int = 0) -> list[float]:
    """How often equal agents ever see a claim: by the sequential test, and by the fixed one."""
    random, (a, b) = np.random.default_rng(seed), np.triu_indices(entries, 1)
    needed = np.array([wins_needed(entries, lanes, own) for own in (True, False)])
    played, claims = np.arange(1, lanes + 1), []
    for _ in range(competitions):
        scores = random.random((entries, lanes))
        wins = np.cumsum(scores[a] > scores[b], axis=1)
        claims.append((np.maximum(wins, played - wins).max(axis=0) >= needed).any(axis=1))
    return np.mean(claims, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--competitions", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Entries | Lanes | Sequential test | Fixed test, misused |\n|--:|--:|--:|--:|")
    for entries, lanes in (2, 100), (2, 500), (2, 5000), (10, 100), (10, 500):
        watched, fixed = false_claims(entries, lanes, options.competitions, options.seed)
        print(f"| {entries} | {lanes:,} | {watched:.1%} | {fixed:.1%} |")
    print(
        "\n| Entries | Better wins | Fixed test, 80% | Sequential: median | Mean | 80% of runs |",
        end="",
    )
    print(" Decided by the fixed number |\n" + "|--:" * 7 + "|")
    random = np.random.default_rng(options.seed)
    for entries in 2, 10:
        for chance in 0.55, 0.6, 0.7, 0.8, 0.9:
            fixed = lanes_needed(entries, chance)
            draws = (random.random((1, 15 * fixed)) for _ in range(options.competitions))
            used = np.hstack([lanes_used(np.sign(chance - own), entries) for own in draws])
            median, most = np.quantile(used, [0.5, 0.8], method="higher")
            cells = " | ".join(f"{own:,.0f}" for own in (fixed, median, used.mean(), most))
            print(f"| {entries} | {chance:.0%} | {cells} | {(used <= fixed).mean():.0%} |")


if __name__ == "__main__":
    main()
