"""Plans an experiment from a pilot."""

from typing import Any

from blindtrial._local.compare import compare
from blindtrial_envs.errors import InputError
from blindtrial_eval.stats.pairs import pairs_among
from blindtrial_eval.stats.pilot import need_of

# Of a larger pilot, only the pairs among the first so many are planned for.
_MOST_ENTRIES = 8


def power(
    *pilot: Any, entries: int | None = None, power: float = 0.8, **reading: Any
) -> dict[str, Any]:
    """Say how many lanes would separate each pair of a pilot, with a chance of `power`.

    The pilot is whatever `compare` takes, and further keywords say how to read it. `entries` is
    the size of the real field, by default the pilot's. It returns what
    `blindtrial power PILOT --json` prints. The real experiment must play new lanes.

    >>> [pair] = power({"new": [1] * 27 + [0] * 11, "old": [0.5] * 38})["pairs"]
    >>> pair["win_chance"], pair["lanes_needed"]
    (0.7, 54)
    """
    ranking = compare(*pilot, **reading).unlisted()  # type: ignore[attr-defined]
    runs = {own["name"]: own["lanes"] for own in ranking["entries"]}
    if len(runs) < 2:
        raise InputError("A pilot takes at least two agents.")
    entries, matched = len(runs) if entries is None else entries, ranking["test"] == "sign"
    needs = [
        need_of(pair, entries, power, None if matched else min(runs[pair["a"]], runs[pair["b"]]))
        for pair in pairs_among(ranking, _MOST_ENTRIES)
    ]
    asked = {"entries": entries, "power": power}
    return {"reading": ranking["reading"], "test": ranking["test"], **asked, "pairs": needs}
