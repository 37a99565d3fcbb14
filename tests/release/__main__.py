"""What scripts/pin runs."""

import argparse
import sys

from tests.release.making import make
from tests.release.pinning import changes, read_pin, write_pin
from tests.release.surfaces import SURFACES


def main():
    parser = argparse.ArgumentParser("scripts/pin", description="Pin the public surface anew.")
    parser.add_argument("--stored", action="store_true", help="make this version's fixtures too")
    parser.add_argument(
        "--force",
        action="store_true",
        help="accept breaks, and replace this version's fixtures: only for what was never released",
    )
    options = parser.parse_args()
    found = {name: set(surface()) for name, surface in SURFACES.items()}
    changed = {name: changes(read_pin(name), facts) for name, facts in found.items()}
    if breaks := [line for own in changed.values() for line in own.breaks]:
        print("Breaks:", *breaks, sep="\n  ")
        if not options.force:
            sys.exit("Nothing was pinned. If these were never released, add --force.")
    for name, facts in found.items():
        write_pin(name, facts)
        print(f"{name}: {len(facts)} facts, {len(changed[name].additions)} of them additions")
    if options.stored:
        print(f"Made {make(replace=options.force)}")


if __name__ == "__main__":
    main()
