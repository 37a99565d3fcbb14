"""What the making of fixtures and their tests share."""

import csv
import io
import math
import runpy
from pathlib import Path

from tests.support.server import JsonRun

STORED = Path(__file__).with_name("stored")
AGENT = "agent.py:push"
# Sentences for people may be reworded.
_PROSE = {"summary", "notes", "warnings", "duration", "message"}


def versions():
    """Each version's folder, oldest first."""
    return sorted(STORED.glob("[0-9]*"), key=lambda path: [*map(int, path.name.split("."))])


def find_policy():
    """`AGENT` as a function, from the version whose files are in the working folder."""
    file, name = AGENT.split(":")
    return runpy.run_path(file)[name]


def remote_tasks(team, view):
    """Each task of a run by its name, to be stepped as JSON."""
    return {task["name"]: JsonRun(team.http, view | {"tasks": [task]}) for task in view["tasks"]}


def ask(host, tokens, request):
    """Send a request such as `admin GET /audit`. A table comes back as its rows."""
    caller, method, path = request.split()
    reply = host.visitor.request(
        method, path, headers={"Authorization": f"Bearer {tokens[caller]}"}
    )
    assert reply.is_success, f"{request}: {reply.text}"
    if path.endswith(".csv"):
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    return reply.json()


def lost(then, now, place="", *, exactly=False):
    """Yield what a later reply no longer says. It may say more.

    >>> list(lost({"a": [1, 2.0], "b": 3}, {"a": [1, 2.5], "c": 3}))
    ['.a[1] was 2.0, and is 2.5', '.b is gone']
    """
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{place}.{key} is gone"
            elif key not in _PROSE:
                yield from lost(value, now[key], f"{place}.{key}", exactly=exactly)
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for i, pair in enumerate(zip(then, now, strict=True)):
            yield from lost(*pair, f"{place}[{i}]", exactly=exactly)
    elif not exactly and _number(then) is not None and _number(now) is not None:
        if not math.isclose(_number(then), _number(now), rel_tol=1e-9, abs_tol=1e-12):
            yield f"{place} was {then}, and is {now}"
    elif then != now:
        yield f"{place} was {then!r:.200}, and is {now!r:.200}"


def _number(value):
    """A fraction's last digits depend on the machine, in a table's text too."""
    try:
        return float(value) if isinstance(value, float) or "." in str(value) else None
    except (TypeError, ValueError):
        return None
