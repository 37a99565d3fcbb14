"""Holds a public surface against its pin, and tells an addition from a break.

A pin is a text file with one fact a line, written `subject | fact`. Most facts are promises, so
losing one is a break. A fact that begins with `needs` is a demand on the caller, so gaining one is
a break, unless its subject is new as well.

>>> changes({"f | takes a"}, {"f | takes a", "f | takes b", "f | needs b"})
Changes(breaks=['+ f | needs b'], additions=['+ f | takes b'])
"""

from pathlib import Path
from typing import NamedTuple

PINS = Path(__file__).with_name("pins")
BREAK = (
    "A BREAK: what worked with an earlier release would now fail. Keep the old form working "
    "beside the new one."
)
ADDITION = "An ADDITION. If it should be public for ever, run scripts/pin and commit the pins."


class Changes(NamedTuple):
    breaks: list[str]
    additions: list[str]

    def __str__(self):
        parts = zip((BREAK, ADDITION), self, strict=True)
        return "\n\n".join("\n  ".join([verdict, *lines]) for verdict, lines in parts if lines)


def changes(pinned, found):
    subjects = {_subject(line) for line in pinned}
    result = Changes([], [])
    for line in sorted(pinned ^ found):
        demand = " | needs " in line
        if line in pinned:
            broken, sign = not demand, "-"
        else:
            broken, sign = demand and _subject(line) in subjects, "+"
        (result.breaks if broken else result.additions).append(f"{sign} {line}")
    return result


def read_pin(name):
    path = PINS / f"{name}.txt"
    return set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()


def write_pin(name, facts):
    text = "".join(f"{fact}\n" for fact in sorted(facts))
    (PINS / f"{name}.txt").write_text(text, encoding="utf-8")


def _subject(line):
    return line.partition(" | ")[0]
