"""What the public pages of a competition start from: one board, and what its viewer may see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlencode

import pydantic
from sqlalchemy.orm import Session

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.contest.boards import Board, entry_runs
from blindtrial_server.contest.callers import VISITOR, Caller
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow
from blindtrial_server.usecases.context import Context
from blindtrial_server.usecases.lists import shows_lanes
from blindtrial_server.usecases.views.competitions import CompetitionView, view_competition
from blindtrial_server.web.views.field import Field, field_of

Index = Annotated[int, pydantic.Field(ge=0, le=10**12)]


class Place(pydantic.BaseModel, frozen=True):
    """One page of a competition. All but `view` is the query of its address."""

    view: str = "board"
    stage: ScoredStage | None = None
    task: str | None = None
    entry: str | None = None
    rival: str | None = None
    row: Index | None = None
    column: Index | None = None
    lane: Index | None = None
    # A replay that has a button of its own. An exported site holds only these.
    featured: bool = pydantic.Field(default=False, exclude=True)
    episode: Annotated[int, pydantic.Field(ge=1, le=10**12)] | None = None


# A place's address, or None where an exported site leaves that page out.
Links = Callable[[Place], str | None]


def server_links(slug: str) -> Links:
    def link(place: Place) -> str:
        path = f"/competitions/{slug}" + ("" if place.view == "board" else f"/{place.view}")
        query = urlencode(place.model_dump(exclude={"view"}, exclude_none=True))
        return f"{path}?{query}" if query else path

    return link


@dataclass(frozen=True)
class Showing:
    server: Context
    session: Session
    competition: CompetitionRow
    caller: Caller
    place: Place
    links: Links
    exported: bool = False

    @cached_property
    def about(self) -> CompetitionView:
        return view_competition(self.session, self.competition, VISITOR)

    @cached_property
    def board(self) -> Board:
        return self.server.boards.board(self.session, self.competition, self.place.stage)

    @property
    def stage(self) -> ScoredStage:
        return "test" if self.board.ranking["stage"] == "test" else "validation"

    @cached_property
    def task(self) -> str | None:
        """The task whose own ranking is shown; None for the whole."""
        spec, named = self.competition.spec, self.place.task
        return spec.task(named).name if named and len(spec.tasks) > 1 else None

    @property
    def tasks(self) -> list[TaskSpec]:
        return [task for task in self.competition.spec.tasks if self.task in (None, task.name)]

    @cached_property
    def field(self) -> Field:
        return field_of(self.board, self.task)

    @property
    def paired_field(self) -> Field:
        """A large union lists its pairs for the whole only."""
        return self.field if self.field.has_pairs else field_of(self.board, None)

    @property
    def shows_lanes(self) -> bool:
        return shows_lanes(self.about.methodology, self.about.sealed, self.caller)

    @property
    def revealed(self) -> bool:
        return self.competition.revealed_at is not None

    def require_revealed(self) -> None:
        if not self.revealed:
            message = "This page opens when the organizer reveals the competition, after its close."
            raise refusal(404, "not_revealed", message)

    def run_of(self, name: str | None) -> RunRow:
        """Found through the board, which lists nobody while it is sealed."""
        name = self.field.competitor(name)["name"]
        return self.session.get_one(RunRow, self.field.once("runs", self._run_ids)[name])

    def _run_ids(self) -> dict[str | None, str]:
        runs = entry_runs(self.session, self.competition, self.stage)
        return {run.team.name: run.id for run in runs}

    def void_lanes(self, task: TaskSpec) -> list[int]:
        return list(self.board.ranking["void_lanes"].get(task.name, ()))

    def link(self, view: str, **query: Any) -> str | None:
        """Another page of the same stage and task, unless `query` names others."""
        return self.links(Place(view=view, **{"stage": self.stage, "task": self.task, **query}))
