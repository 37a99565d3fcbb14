"""What scripts/pin runs."""

import argparse
import sys

from tests.release.making import make
from tests.release.pinning import UnannouncedBreak, pin
from tests.release.surfaces import SURFACES


def main():
    parser = argparse.ArgumentParser(
        "scripts/pin",
        description="Pin the public surface anew. A break needs its entry in CHANGELOG.md.",
    )
    parser.add_argument("--stored", action="store_true", help="make this version's fixtures too")
    parser.add_argument(
        "--force",
        action="store_true",
        help="with --stored, replace this version's fixtures: only if it was never released",
    )
    options = parser.parse_args()
    if options.force and not options.stored:
        parser.error("--force only replaces fixtures. For a break, write its entry in CHANGELOG.md")
    found = {name: set(surface()) for name, surface in SURFACES.items()}
    try:
        changed = pin(found)
    except UnannouncedBreak as error:
        sys.exit(str(error))
    for name, (breaks, additions) in changed.items():
        print(f"{name}: {len(found[name])} facts, {len(additions)} additions, {len(breaks)} breaks")
    if options.stored:
        print(f"Made {make(replace=options.force)}")


if __name__ == "__main__":
    main()
