"""Names cut short for the edges of the matrix, and still told apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

_WIDTH, _HEAD, _TAIL = 12, 3, 8


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Where names begin alike, the middle goes, and the words in which they differ stay.

    >>> names = ["Reinforcement Group 1", "Reinforcement Group 2", "Deep Thinkers"]
    >>> list(short_names(names).values())
    ['Rei…Group 1', 'Rei…Group 2', 'Deep Thinke…']
    """
    alike = defaultdict(list)
    for name in names:
        alike[_cut(name, _WIDTH)].append(name)
    short = {}
    for label, group in alike.items():
        if len(group) == 1:
            short[group[0]] = label
            continue
        for name, shared in _shared_starts(group).items():
            short[name] = f"{name[:_HEAD]}…{_tail(name, shared)}"
    uses = Counter(short.values())
    return {name: short[name] if uses[short[name]] == 1 else name for name in names}


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _shared_starts(names: list[str]) -> dict[str, int]:
    """How many of each name's first characters another name has too."""
    shared = dict.fromkeys(names, 0)
    for a, b in pairwise(sorted(names)):
        same = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
        shared[a], shared[b] = max(shared[a], same), same
    return shared


def _tail(name: str, shared: int) -> str:
    """From the start of a word, if one lets the first character that differs be seen."""
    earliest = shared - _TAIL + 1
    start = next((i for i in range(earliest, shared + 1) if name[i - 1] in " _-"), earliest)
    return _cut(name[start:], _TAIL + 2)
