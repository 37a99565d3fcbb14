"""Times Blindtrial beside OpenEnv and EnvPool, each at the best setting that a search finds.

    python -m benchmarks.peers [ROW…] [--rounds N]

The first call installs the peers into benchmarks/peers/.venv. The sides of a row take turns, and a
ratio is the median of each round's own. Exits with status 1 if a target is missed.
"""

import argparse
import statistics
import sys

from benchmarks.peers.rows import ROWS


def spread(values):
    form = ",.0f" if min(values) >= 100 else "#.3g"
    return f"{statistics.median(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def compare(pairs, rounds):
    """Print a row, and return whether it met its targets."""
    figures = {side: [] for pair in pairs for side in (pair.ours, pair.theirs)}
    for _ in range(rounds):
        for side, values in figures.items():
            values.append(side.measure())
    for side, values in figures.items():
        print(f"  {side.name:38}{spread(values)} {side.unit}  {side.setting}".rstrip())
    verdicts = []
    for ours, theirs, target in pairs:
        ratios = [a / b for a, b in zip(figures[ours], figures[theirs], strict=True)]
        line = f"  {ours.name} ÷ {theirs.name}: {spread(ratios)}"
        if target:
            median, timed = statistics.median(ratios), ours.unit == "s"
            verdicts.append(median <= target if timed else median >= target)
            line += f"; target {'≤' if timed else '≥'} {target}: "
            line += "met" if verdicts[-1] else "MISSED"
        print(line, flush=True)
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    met = True
    for name in options.rows or ROWS:
        print(f"{name}: median (least–most)", flush=True)
        row, rounds = ROWS[name]
        with row() as pairs:
            met &= compare(pairs, options.rounds or rounds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
