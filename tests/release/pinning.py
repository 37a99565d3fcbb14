"""Holds a public surface against its pin, and tells an addition from a break.

A pin is a text file with one fact a line, written `subject | fact`. Most facts are promises, so
losing one is a break. A fact that begins with `needs` is a demand on the caller, so gaining one is
a break, unless its subject is new as well.

>>> changes({"f | takes a"}, {"f | takes a", "f | takes b", "f | needs b"})
Changes(breaks=['+ f | needs b'], additions=['+ f | takes b'])
"""

from pathlib import Path
from typing import NamedTuple

from tests.release.changelog import unannounced, what_to_write

PINS = Path(__file__).with_name("pins")
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
BREAK = (
    "A BREAK: what worked with an earlier release would now fail. Undo it, unless users gain "
    "from it. If they do, give its upgrade step in CHANGELOG.md and run scripts/pin."
)
ADDITION = "An ADDITION. If it should be public, run scripts/pin and commit the pins."


class UnannouncedBreak(Exception):
    """Its text says what to write in the changelog."""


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


def pin(surfaces):
    """Pin the facts of every surface or of none, and return each one's changes."""
    changelog = CHANGELOG.read_text(encoding="utf-8") if CHANGELOG.exists() else ""
    changed, missing = {}, {}
    for name, found in surfaces.items():
        pinned = read_pin(name)
        changed[name] = changes(pinned, found)
        gone = set(map(_subject, pinned)) - set(map(_subject, found))
        for names, lines in unannounced(changed[name].breaks, gone, changelog).items():
            missing.setdefault(names, []).extend(lines)
    if missing:
        raise UnannouncedBreak(
            "Nothing was pinned, because programs that work today would break. Undo each break "
            f"that users do not gain from.\n{what_to_write(missing)}"
        )
    for name, found in surfaces.items():
        write_pin(name, found)
    return changed


def read_pin(name):
    path = PINS / f"{name}.txt"
    return set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()


def write_pin(name, facts):
    text = "".join(f"{fact}\n" for fact in sorted(facts))
    (PINS / f"{name}.txt").write_text(text, encoding="utf-8")


def _subject(line):
    return line.partition(" | ")[0]
