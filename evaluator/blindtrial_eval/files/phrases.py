"""Counts and lists in words, for messages about files and for reports."""

from collections.abc import Sequence


def listing(names: Sequence[str], total: int | None = None) -> str:
    """Name a few and count the rest.

    >>> listing(["a", "b", "c"]), listing(list("abcdefgh"))
    ('a, b and c', 'a, b, c, d, e and 3 others')
    """
    total = total or len(names)
    words = list(names) if total <= 6 else [*names[:5], f"{total - 5:,} others"]
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
