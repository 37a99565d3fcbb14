"""Random kills and cut connections in the middle of test runs, with real processes.

    python -m benchmarks.faults [--faults 100] [--seed 0]

Stops with an error at the first changed score, lost run or double charge. The seed fixes the order
of the faults and how many replies pass between them; where each lands is up to the scheduler.
"""

import argparse
import tempfile
from pathlib import Path

from tests.support.chaos import withstand


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tally = withstand(Path(folder), options.faults, seed=options.seed, teams=3)
    runs = tally.pop("runs")
    for fault, count in sorted(tally.items()):
        print(f"{count:4} × {fault}")
    print(f"All {runs} runs finished with their undisturbed scores and one charge.")


if __name__ == "__main__":
    main()
