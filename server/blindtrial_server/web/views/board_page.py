"""What the public pages of a competition start from: one board, and what its viewer may see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlencode

import pydantic

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.contest.boards import Board
from blindtrial_server.errors import refusal
from blindtrial_server.usecases.boards import BoardReader, EntryTask
from blindtrial_server.usecases.views.competitions import CompetitionView
from blindtrial_server.web.views.standings import Standings, standings_of

Index = Annotated[int, pydantic.Field(ge=0, le=10**12)]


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

    @cached_property
    def standings(self) -> Standings:
        return standings_of(self.board, self.task)

    @property
    def paired_standings(self) -> Standings:
        """A large union lists its pairs for the whole only."""
        return self.standings if self.standings.has_pairs else standings_of(self.board, None)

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
