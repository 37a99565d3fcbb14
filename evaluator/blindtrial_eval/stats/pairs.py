"""A ranking's pairs. They grow with the square of the field, so many are kept as arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast, overload

from blindtrial_eval.stats.result import Pair

# Up to this many pairs, which is 200 entries, are a plain list from the start.
MOST_LISTED = 20_000
_BLOCK = 10_000
_NEIGHBOURS = 32

# Makes the pairs at these indices.
_Make = Callable[[slice | list[int]], list[Pair]]


class Pairs(Sequence[Pair]):
    """Makes each pair's dictionary when it is asked for, and keeps few."""

    def __init__(self, length: int, make: _Make) -> None:
        self._length, self._make = length, make
        self._neighbours = lru_cache(256)(
            lambda block: make(slice(block * _NEIGHBOURS, (block + 1) * _NEIGHBOURS))
        )

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Pair: ...

    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...

    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        if isinstance(index, slice):
            return self._make(index)
        # A page asks for its pairs one by one, but they are mostly neighbours.
        block, offset = divmod(range(self._length)[index], _NEIGHBOURS)
        return self._neighbours(block)[offset]

    def __iter__(self) -> Iterator[Pair]:
        for block in self.blocks():
            yield from block

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pairs | list) or len(other) != len(self):
            return False
        return all(own == theirs for own, theirs in zip(self, other, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{self._length:,} pairs>"

    def blocks(self) -> Iterator[list[Pair]]:
        return (self[start : start + _BLOCK] for start in range(0, self._length, _BLOCK))

    def at(self, indices: list[int]) -> list[Pair]:
        return self._make(indices)

    def renamed(self, names: Mapping[str, str]) -> "Pairs":
        def make(indices: slice | list[int]) -> list[Pair]:
            pairs = self._make(indices)
            for pair in pairs:
                pair["a"], pair["b"] = (names.get(name, name) for name in (pair["a"], pair["b"]))
            return pairs

        return Pairs(self._length, make)


def listed_or_not(length: int, make: _Make) -> list[Pair]:
    """The type is that of a ranking's JSON. Whoever reads it may only take it for a sequence."""
    return make(slice(None)) if length <= MOST_LISTED else cast(list[Pair], Pairs(length, make))


def pair_at(board: Mapping[str, Any], above: int, below: int) -> Pair:
    """The pair at these positions among the entries, which the baselines follow."""
    key, index = _place_of(board, above, below)
    return cast(Pair, board[key][index])


def pairs_at(board: Mapping[str, Any], positions: Iterable[Sequence[int]]) -> list[Pair]:
    """As `pair_at` for each two positions, but quick for many that lie far apart."""
    places = [_place_of(board, *own) for own in positions]
    found = {}
    for key in ("pairs", "baseline_pairs"):
        pairs, indices = board[key], [index for own, index in places if own == key]
        lazy = isinstance(pairs, Pairs) and indices
        found[key] = iter(pairs.at(indices) if lazy else [pairs[index] for index in indices])
    return [next(found[key]) for key, _ in places]


def neighbour_pairs(board: Mapping[str, Any], most: int | None = None) -> list[Pair]:
    """Each entry against the next. A server's large board lists only these."""
    if "pairs" not in board:
        return list(board["neighbour_pairs"][:most])
    return pairs_at(board, ((i, i + 1) for i in range(len(board["entries"]) - 1)[:most]))


def pair_count(board: Mapping[str, Any]) -> int:
    return len(board["pairs"]) if "pairs" in board else int(board["pair_count"])


def pairs_of(board: Mapping[str, Any], position: int, top: int | None = None) -> list[Pair]:
    """The entry at this position against each entry below it, or each among the first `top`."""
    entries = len(board["entries"])
    start = _pairs_above(entries, position)
    below = min(top or entries, entries) - position - 1
    return list(board["pairs"][start : start + max(below, 0)])


def pairs_among(board: Mapping[str, Any], top: int) -> list[Pair]:
    """The pairs of the first `top` entries."""
    positions = range(min(top, len(board["entries"])))
    return [pair for position in positions for pair in pairs_of(board, position, top)]


def _place_of(board: Mapping[str, Any], above: int, below: int) -> tuple[str, int]:
    entries, baselines = len(board["entries"]), len(board["baselines"])
    among_entries = _pairs_above(entries, min(above, entries))
    if below < entries:
        return "pairs", among_entries + below - above - 1
    start = _pairs_above(entries + baselines, above) - among_entries
    return "baseline_pairs", start + below - max(entries, above + 1)


def _pairs_above(field: int, position: int) -> int:
    return position * (2 * field - position - 1) // 2
