"""A ranking's pairs. They grow with the square of the field, so many are kept as arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast, overload

from blindtrial_eval.stats.result import Pair

# Up to this many pairs, which is 200 entries, are a plain list from the start.
MOST_LISTED = 20_000
_BLOCK = 10_000


class Pairs(Sequence[Pair]):
    """Makes each pair's dictionary when it is asked for, and keeps none."""

    def __init__(self, length: int, make: Callable[[slice], list[Pair]]) -> None:
        self._length, self._make = length, make

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Pair: ...

    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...

    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        if isinstance(index, slice):
            return self._make(index)
        position = range(self._length)[index]
        return self._make(slice(position, position + 1))[0]

    def __iter__(self) -> Iterator[Pair]:
        for block in self.blocks():
            yield from block

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pairs | list) or len(other) != len(self):
            return False
        return all(own == theirs for own, theirs in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{self._length:,} pairs>"

    def blocks(self) -> Iterator[list[Pair]]:
        return (self[start : start + _BLOCK] for start in range(0, self._length, _BLOCK))


def listed_or_not(length: int, make: Callable[[slice], list[Pair]]) -> list[Pair]:
    """The type is that of a ranking's JSON. Whoever reads it may only take it for a sequence."""
    return make(slice(None)) if length <= MOST_LISTED else cast(list[Pair], Pairs(length, make))


def pairs_of(board: Mapping[str, Any], position: int, top: int | None = None) -> list[Pair]:
    """The entry at this position against each entry below it, or each among the first `top`."""
    entries = len(board["entries"])
    start = position * (2 * entries - position - 1) // 2
    below = min(top or entries, entries) - position - 1
    return list(board["pairs"][start : start + max(below, 0)])


def pairs_among(board: Mapping[str, Any], top: int) -> list[Pair]:
    """The pairs of the first `top` entries."""
    positions = range(min(top, len(board["entries"])))
    return [pair for position in positions for pair in pairs_of(board, position, top)]
