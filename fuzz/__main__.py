"""Runs each target in a process of its own, and fails if any found a fault."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from fuzz.targets import TARGETS

FOUND = Path(__file__).with_name("found")
SERVER_TARGETS = ("api", "pages")


def main() -> int:
    known = [*TARGETS, *SERVER_TARGETS]
    parser = argparse.ArgumentParser("fuzz/run")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(known))
    parser.add_argument("--seconds", type=int, default=30, help="for each parser")
    parser.add_argument("--examples", type=int, default=10, help="for a plain route and caller")
    parser.add_argument("--replay", metavar="FILE", help="give a parser this one input")
    given = parser.parse_args()
    if unknown := set(given.targets) - set(known):
        parser.error(f"there is no target {unknown.pop()}; choose among {', '.join(known)}")
    failed = False
    for target in given.targets or known:
        folder = FOUND / target
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        if target in SERVER_TARGETS:
            command = ["fuzz.server", target, folder, given.examples]
        else:
            command = ["fuzz.engine", target, folder, given.seconds, *filter(None, [given.replay])]
        with (log := folder / "log").open("w") as output:
            command = [sys.executable, "-m", *map(str, command)]
            status = subprocess.call(command, stdout=output, stderr=output)
        text = log.read_text(errors="replace")
        summary = re.findall(
            r"^(?:Done|Sent|Never|Executed) .*|Test unit written to .*", text, re.M
        )
        print(f"{target}: {f'FAILED, see {log}' if status else 'ok'}", *summary, sep="\n  ")
        failed |= status != 0
    return failed


sys.exit(main())
