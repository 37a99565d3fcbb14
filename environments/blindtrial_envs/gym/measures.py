"""Reads the numbers of a task's metrics out of `info`, where the environment runs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from time import monotonic
from typing import Any

import numpy as np

from blindtrial_envs.errors import InputError, suggest

# What a tryout asks of a path: that it stays to an episode's end, that it turns up, or nothing.
STEADY, SEEN, UNCHECKED = "steady", "seen", "unchecked"

_MISSING = object()
# Only the search for a key that is not there takes this long.
_MOST_STEPS, _MOST_SECONDS = 100_000, 10.0
_ENOUGH_EPISODES, _ENOUGH_STEPS = 20, 1000
# How far an episode is followed, once every key has turned up.
_FOLLOWED_STEPS, _FOLLOWED_SECONDS = 200, 0.5


def read_measure(info: Any, path: str) -> float:
    """NaN if there is no number at the path.

    >>> info = {"a": {"b": [0, True]}, "c.d": np.array([2.5])}
    >>> [read_measure(info, path) for path in ("a.b.1", "c.d", "a.b", "e")]
    [1.0, 2.5, nan, nan]
    """
    return _as_number(_follow(info, path))


def _follow(holder: Any, path: str) -> Any:
    """A key may have dots of its own."""
    step, dot, rest = path.partition(".")
    if isinstance(holder, Mapping):
        if path in holder:
            return holder[path]
        found = holder.get(step, _MISSING)
    elif isinstance(holder, list | tuple) or (isinstance(holder, np.ndarray) and holder.ndim):
        found = holder[int(step)] if step.isdecimal() and int(step) < len(holder) else _MISSING
    else:
        found = _MISSING if step[:1] == "_" else getattr(holder, step, _MISSING)
    return _follow(found, rest) if dot and found is not _MISSING else found


def _as_number(value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return math.nan
    return float(array.item()) if array.size == 1 and array.dtype.kind in "biuf" else math.nan


def check_measures(wanted: Mapping[str, str], steps: Iterable[tuple[Any, bool]]) -> None:
    """Raise `InputError` unless random play gives each path as the engine will need it.

    `steps` has each step's info, and whether it ended an episode.
    """
    unseen = {path for path, need in wanted.items() if need != UNCHECKED}
    if not unseen:
        return
    steady = {path for path in unseen if wanted[path] == STEADY}
    began, episodes = monotonic(), 0
    given: set[str] = set()  # in this episode
    absent: set[str] = set()  # as some episode ended
    names: set[str] = set()
    for count, (info, ends) in enumerate(islice(steps, _MOST_STEPS), 1):
        for path in wanted:
            value = _follow(info, path)
            if math.isfinite(_as_number(value)):
                unseen.discard(path)
                given.add(path)
            elif path in unseen and not _is_blank(value):
                raise InputError(f"its info has {value!r:.60} at {path!r}, which is not one number")
            elif ends or path in given:
                absent.add(path)
        if unsteady := steady & absent - unseen:
            raise InputError(
                f"its info gives {min(unsteady)!r} at some steps, but not up to the end of every "
                "episode; say what a step without it counts as, such as default = 0"
            )
        episodes, seconds = episodes + ends, monotonic() - began
        if ends:
            given.clear()
        if not unseen and (ends or count >= _FOLLOWED_STEPS or seconds > _FOLLOWED_SECONDS):
            return
        if unseen:
            names.update(_paths_in(info))
        if seconds > _MOST_SECONDS or (episodes >= _ENOUGH_EPISODES and count >= _ENOUGH_STEPS):
            break
    if unseen:
        path = min(unseen)
        hint = suggest(path, sorted(names)) if names else "it was always empty"
        raise InputError(
            f"its info never had {path!r} in {count:,} random steps; {hint} (if the key is too "
            "rare for random play, give the metric a default and name it in unchecked)"
        )


def _is_blank(value: Any) -> bool:
    return value is _MISSING or value is None or (isinstance(value, float) and math.isnan(value))


def _paths_in(info: Any, depth: int = 3) -> Iterator[str]:
    for key, value in islice(info.items(), 200) if isinstance(info, Mapping) else ():
        if isinstance(value, Mapping) and depth:
            yield from (f"{key}.{inner}" for inner in _paths_in(value, depth - 1))
        else:
            yield str(key)
