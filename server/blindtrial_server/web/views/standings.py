"""One ranking, indexed for pages. It is kept for as long as the board cache keeps its board."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from blindtrial_server.contest.boards import Board
from blindtrial_server.errors import refusal

T = TypeVar("T")


class HeadToHead(NamedTuple):
    """A pair's result for one of its entries: the pair's `b` if `swapped`, or else its `a`."""

    wins: int
    ties: int
    losses: int
    pair: dict[str, Any]
    swapped: bool

    @property
    def verdict(self) -> str:
        """`beats` and `beaten` are claims; `ahead`, `behind` and `level` only count."""
        if self.wins == self.losses:
            return "level"
        if self.pair["significant"]:
            return "beats" if self.wins > self.losses else "beaten"
        return "ahead" if self.wins > self.losses else "behind"


@dataclass(frozen=True)
class Standings:
    ranking: dict[str, Any]
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """For what is slow to make, and the same for every viewer of this ranking."""
        if key not in self._kept:
            self._kept[key] = make()
        return cast(T, self._kept[key])

    @cached_property
    def competitors(self) -> dict[str, dict[str, Any]]:
        """Entries in the board's order, then baselines."""
        return {c["name"]: c for c in (*self.ranking["entries"], *self.ranking["baselines"])}

    @property
    def has_pairs(self) -> bool:
        return bool(self.ranking["pairs"] or self.ranking["baseline_pairs"])

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], dict[str, Any]]:
        pairs = (*self.ranking["pairs"], *self.ranking["baseline_pairs"])
        return {(pair["a"], pair["b"]): pair for pair in pairs}

    def competitor(self, name: str | None) -> dict[str, Any]:
        if name not in self.competitors:
            raise refusal(404, "entry_not_found", f"This board has no entry {name or ''!r:.120}.")
        return self.competitors[name]

    def head_to_head(self, a: str, b: str) -> HeadToHead | None:
        if pair := self._pairs.get((a, b)):
            return HeadToHead(pair["wins"], pair["ties"], pair["losses"], pair, False)
        if pair := self._pairs.get((b, a)):
            return HeadToHead(pair["losses"], pair["ties"], pair["wins"], pair, True)
        return None


_by_board: dict[int, dict[str | None, Standings]] = {}


def standings_of(board: Board, task: str | None) -> Standings:
    if id(board) not in _by_board:
        _by_board[id(board)] = {}
        weakref.finalize(board, _by_board.pop, id(board), None)
    ranking = board.ranking["tasks"].get(task, board.ranking)
    return _by_board[id(board)].setdefault(task, Standings(ranking))
