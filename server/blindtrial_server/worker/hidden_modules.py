"""The modules that a server allows, written down in its home for its workers.

A worker that was started without `--allow-module` still plays agents, on a machine where the
module may be installed. It imports nothing from this list, and only hides what the list names.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path

_NAME = "hidden-modules"


def record_modules(home: Path, modules: Iterable[str]) -> None:
    """Names are only added, since several servers may share a home."""
    known = recorded_modules(home)
    if not known.issuperset(modules := set(modules)):
        draft = home / f".{_NAME}-{secrets.token_hex(8)}"
        draft.write_text("".join(f"{name}\n" for name in sorted(known | modules)), "utf-8")
        draft.replace(home / _NAME)


def recorded_modules(home: Path) -> set[str]:
    try:
        return set((home / _NAME).read_text("utf-8").split())
    except FileNotFoundError:
        return set()
