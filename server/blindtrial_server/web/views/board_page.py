"""What the public pages of a competition start from: one board, and what its viewer may see."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any, NamedTuple, TypeVar, cast
from urllib.parse import urlencode

import pydantic

from blindtrial_eval.reports.grids import metric_columns
from blindtrial_eval.reports.wording import lane_rule
from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.pairs import pair_at, pairs_at
from blindtrial_server.contest.boards import Board
from blindtrial_server.contest.states import State, board_state
from blindtrial_server.errors import refusal
from blindtrial_server.usecases.boards import BoardReader, EntryTask
from blindtrial_server.usecases.views import CompetitionView
from blindtrial_server.web.views.names import short_names

T = TypeVar("T")

Index = Annotated[int, pydantic.Field(ge=0, le=10**12)]


class HeadToHead(NamedTuple):
    """A pair's result for one of its entries: the pair's `b` if `swapped`, or else its `a`."""

    wins: int
    ties: int
    losses: int
    pair: dict[str, Any]
    swapped: bool

    @classmethod
    def of(cls, name: str, pair: Any) -> "HeadToHead":
        if pair["a"] == name:
            return cls(pair["wins"], pair["ties"], pair["losses"], pair, False)
        return cls(pair["losses"], pair["ties"], pair["wins"], pair, True)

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
    """One ranking, indexed for pages."""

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
    def rule(self) -> str:
        """How a lane is decided, where the ranking has `criteria`."""
        return lane_rule(self.ranking["criteria"])

    def columns(self, field: str) -> dict[str, str]:
        return metric_columns(self.ranking, field)

    @cached_property
    def short_names(self) -> dict[str, str]:
        return short_names(list(self.competitors))

    @property
    def has_pairs(self) -> bool:
        return bool(self.ranking["pairs"] or self.ranking["baseline_pairs"])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.competitors)}

    def competitor(self, name: str | None) -> dict[str, Any]:
        if name not in self.competitors:
            raise refusal(404, "entry_not_found", f"This board has no entry {name or ''!r:.120}.")
        return self.competitors[name]

    def head_to_head(self, a: str, b: str) -> HeadToHead | None:
        if a == b or not self.has_pairs or not {a, b} <= self._positions.keys():
            return None
        positions = sorted((self._positions[a], self._positions[b]))
        return HeadToHead.of(a, pair_at(self.ranking, *positions))

    def verdicts(self, names: list[str]) -> dict[tuple[str, str], str]:
        """For every two of these, which are in the board's order, either way round."""
        pairs = pairs_at(self.ranking, combinations(map(self._positions.__getitem__, names), 2))
        return {
            (name, rival): HeadToHead.of(name, pair).verdict
            for pair in pairs
            for name, rival in ((pair["a"], pair["b"]), (pair["b"], pair["a"]))
        }


def standings_of(board: Board, task: str | None) -> Standings:
    ranking = board.ranking["tasks"].get(task, board.ranking)
    return cast(Standings, board.derived.setdefault(task, Standings(ranking)))


class PageQuery(pydantic.BaseModel, frozen=True):
    """One page of a competition. All but `view` is the query of its address."""

    view: str = "board"
    stage: ScoredStage | None = None
    task: str | None = None
    entry: str | None = None
    rival: str | None = None
    row: Index | None = None
    column: Index | None = None
    lane: Index | None = None
    # Counted from 1, as is `episode`.
    trial: Annotated[int, pydantic.Field(ge=1, le=10**12)] | None = None
    # A film that has a button of its own. An exported site holds only these.
    featured: bool = pydantic.Field(default=False, exclude=True)
    episode: Annotated[int, pydantic.Field(ge=1, le=10**12)] | None = None


# A page's address, or None where an exported site leaves that page out.
Links = Callable[[PageQuery], str | None]


def server_links(slug: str) -> Links:
    def link(query: PageQuery) -> str:
        path = f"/competitions/{slug}" + ("" if query.view == "board" else f"/{query.view}")
        fields = urlencode(query.model_dump(exclude={"view"}, exclude_none=True))
        return f"{path}?{fields}" if fields else path

    return link


@dataclass(frozen=True)
class BoardPage:
    """`reader` is open for as long as the page is being made."""

    reader: BoardReader
    query: PageQuery
    links: Links
    exported: bool = False

    @property
    def about(self) -> CompetitionView:
        return self.reader.about

    @cached_property
    def board(self) -> Board:
        return self.reader.board(self.query.stage)

    @property
    def stage(self) -> ScoredStage:
        return "test" if self.board.ranking["stage"] == "test" else "validation"

    @cached_property
    def task(self) -> str | None:
        """The task whose own ranking is shown; None for the whole."""
        spec, named = self.reader.spec, self.query.task
        return spec.task(named).name if named and len(spec.tasks) > 1 else None

    @property
    def tasks(self) -> list[TaskSpec]:
        return [task for task in self.reader.spec.tasks if self.task in (None, task.name)]

    @property
    def counted_tasks(self) -> list[TaskSpec]:
        """Without any whose every lane is void."""
        lanes = self.reader.spec.lanes(self.stage)
        return [task for task in self.tasks if len(self.void_lanes(task)) < lanes]

    @cached_property
    def standings(self) -> Standings:
        return standings_of(self.board, self.task)

    @property
    def paired_standings(self) -> Standings:
        """A large union lists its pairs for the whole only."""
        return self.standings if self.standings.has_pairs else standings_of(self.board, None)

    @property
    def state(self) -> State:
        ranking = self.board.ranking
        return board_state(self.stage, ranking["sealed"], ranking["waiting_for"])

    @property
    def shows_lanes(self) -> bool:
        return self.reader.shows_lanes

    @property
    def revealed(self) -> bool:
        return self.about.revealed_at is not None

    def require_revealed(self) -> None:
        if not self.revealed:
            message = "This page opens when the organizer reveals the competition, after its close."
            raise refusal(404, "not_revealed", message)

    def entry_task(self, name: str | None, task: TaskSpec) -> EntryTask:
        """Found through the board, which lists nobody while it is sealed."""
        name = self.standings.competitor(name)["name"]
        run_ids = self.standings.once("runs", lambda: self.reader.run_ids(self.stage))
        return self.reader.entry_task(run_ids[name], task.name)

    def void_lanes(self, task: TaskSpec) -> list[int]:
        return list(self.board.ranking["void_lanes"].get(task.name, ()))

    def link(self, view: str, **changes: Any) -> str | None:
        """Another page of the same stage and task, unless `changes` names others."""
        return self.links(
            PageQuery(view=view, **{"stage": self.stage, "task": self.task, **changes})
        )
