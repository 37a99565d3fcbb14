"""Boards, and what their entries scored and learned."""

import asyncio
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from blindtrial_eval.play.result import Curve, Outcome, nulls_for_nan, scores_to_json
from blindtrial_eval.reports.board import VoidLanes
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.stats.pairs import pairs_at
from blindtrial_eval.stats.result import Pair
from blindtrial_server.contest.boards import Board, known_names, shown_entries
from blindtrial_server.contest.callers import VISITOR, identify
from blindtrial_server.contest.results import (
    criteria_of,
    outcome_of,
    trial_metrics_of,
    trial_scores_of,
    void_lanes,
)
from blindtrial_server.contest.runs import find_task
from blindtrial_server.contest.seal import Hold, holds, is_sealed, require_unsealed
from blindtrial_server.store.action_logs import logged_frames
from blindtrial_server.store.paging import Page, Span
from blindtrial_server.store.tables import CompetitionRow, RunRow
from blindtrial_server.usecases import views
from blindtrial_server.usecases.user import Context, User, find_competition

T = TypeVar("T")

# A page of entries is cut short to stay near this many scores and metrics.
_SCORES_IN_A_PAGE = 200_000
_STAMP = select(
    CompetitionRow.revision, CompetitionRow.closed_at, CompetitionRow.revealed_at
).filter_by(slug=bindparam("slug"))


class EntryScores(BaseModel):
    name: str
    baseline: bool
    play: str
    own_lanes: bool
    scores: dict[str, list[float | None]] = Field(description="By task; null for a failed lane.")
    metrics: dict[str, dict[str, list[float | None]]] = Field(description="By task and name.")
    trials: dict[str, dict[str, list[list[float | None]]]] = Field(
        description="Under `meta`, by task: the `score` and each metric, by lane and trial."
    )
    criteria: dict[str, dict[str, Any]] = Field(
        description="How each task is ranked, unless all are by Copeland on the score alone."
    )
    void_lanes: dict[str, list[int]] = Field(description="They count for nobody.")


class MeanCurve(BaseModel):
    """`x` is the budget spent; `y` is the mean return over the `lanes` that have one there."""

    x: list[int]
    y: list[float | None]
    lanes: list[int]


class EntryCurves(BaseModel):
    name: str
    baseline: bool
    curves: dict[str, MeanCurve] = Field(description="By task.")


class PairPage(Page[Pair]):
    stage: str
    board: str = Field(description="Pages belong together only while this stays the same.")


class EntryTask(NamedTuple):
    """How an entry played one task. `frames` reads its recorded steps, if it has any."""

    identity: tuple[str, int]
    lanes: int
    draw: Draw
    outcome: Outcome
    frames: Callable[[], Iterator[bytes]] | None


class BoardReader:
    """A competition's boards and their entries, all read in one transaction."""

    def __init__(self, user: User, session: Session, competition: CompetitionRow) -> None:
        self.user, self._session, self._competition = user, session, competition
        self.spec = competition.spec

    @cached_property
    def about(self) -> views.CompetitionView:
        return views.view_competition(self._session, self._competition, VISITOR)

    @cached_property
    def shows_lanes(self) -> bool:
        """Under `secret`, rivals' scores by lane say how G varies, so they wait for the close."""
        hidden = self.spec.methodology == "secret" and not self.user.is_staff_of(self._competition)
        return not (hidden and is_sealed(self._session, self._competition))

    def holds(self) -> list[Hold]:
        is_staff = self.user.is_staff_of(self._competition)
        return holds(self._session, self._competition) if is_staff else []

    def revelation(self) -> views.Revelation:
        return views.revelation_of(self._competition)

    def board(self, stage: Stage | None) -> Board:
        board = self.user.server.boards.board(self._session, self._competition, stage)
        return board.with_names(known_names(self._session, self._competition, self.user))

    def run_ids(self, stage: Stage) -> dict[str, str]:
        """The run of each entry, by its name."""
        runs = shown_entries(self._session, self._competition, stage)
        return {self.user.name_of(run.team): run.id for run in runs}

    def entry_task(self, run_id: str, task: str) -> EntryTask:
        run = self._session.get_one(RunRow, run_id)
        row, folder = find_task(run, task), self.user.server.settings.action_logs
        frames = partial(logged_frames, folder, run.id, row.id, row.log_parts)
        recorded = frames if row.log_parts else None
        return EntryTask((run.id, row.id), run.lanes, run.draw, outcome_of(row), recorded)


def read_boards(user: User, slug: str, show: Callable[[BoardReader], T]) -> T:
    """For pages, which read only as much of a board as they show."""
    with user.reading(slug) as (session, competition):
        return show(BoardReader(user, session, competition))


def get_stamp(server: Context, slug: str) -> object:
    """Changes whenever a board may have. Never show it: it counts sealed test runs too."""
    with server.database.engine.connect() as connection:
        return connection.execute(_STAMP, {"slug": slug}).first() if slug.isprintable() else None


async def get_leaderboard(
    server: Context, token_hash: str | None, slug: str, stage: Stage | None, *, gzipped: bool
) -> bytes:
    """As JSON. It checks the token itself, so as to need none of the threads for requests."""

    def read() -> bytes:
        with server.database.read() as session:
            caller, competition = identify(session, token_hash), find_competition(session, slug)
            board = server.boards.polled(session, competition, stage)
            names = known_names(session, competition, caller)
        board = board.with_names(names)
        return board.gzipped_json if gzipped else board.json

    # Threads of its own, or the board would queue behind a crowd that starts or ends its runs.
    return await asyncio.get_running_loop().run_in_executor(server.boards.readers, read)


def list_pairs(
    user: User, slug: str, stage: Stage | None, entry: str | None, span: Span
) -> PairPage:
    """The board's `pairs`, or those of the one that it calls `entry` with each other entry."""
    with user.reading(slug) as (session, competition):
        if stage == "test":
            require_unsealed(session, competition)
        public = user.server.boards.polled(session, competition, stage)
        board = public.with_names(known_names(session, competition, user))
    ranking, shown = board.ranking, slice(span.offset, span.offset + span.limit)
    if entry is None:
        items, total = ranking["pairs"][shown], len(ranking["pairs"])
    else:
        own = board.position_of(entry)
        met = [sorted((own, rival)) for rival in range(len(ranking["entries"])) if rival != own]
        items, total = pairs_at(ranking, met[shown]), len(met)
    about = {"stage": ranking["stage"], "board": public.digest}
    return PairPage(items=items, total=total, **vars(span), **about)


def list_scores(user: User, slug: str, stage: Stage, span: Span) -> Page[EntryScores]:
    def view(run: RunRow, void: VoidLanes) -> EntryScores:
        numbers = scores_to_json(
            {task.name: trial_scores_of(task) for task in run.tasks},
            {task.name: trial_metrics_of(task) for task in run.tasks},
            criteria_of(run),
        )
        return run.team.view(
            EntryScores,
            name=user.name_of(run.team),
            play=run.play,
            own_lanes=bool(run.own_lanes),
            void_lanes=void,
            **numbers,
        )

    return _page_of_entries(user, slug, stage, span, view)


def list_curves(user: User, slug: str, stage: Stage, span: Span) -> Page[EntryCurves]:
    def view(run: RunRow, void: VoidLanes) -> EntryCurves:
        curves = {task.name: _mean_curve(outcome_of(task).curve) for task in run.tasks}
        return run.team.view(EntryCurves, name=user.name_of(run.team), curves=curves)

    return _page_of_entries(user, slug, stage, span, view)


def _page_of_entries(
    user: User, slug: str, stage: Stage, span: Span, view: Callable[[RunRow, VoidLanes], T]
) -> Page[T]:
    with user.reading(slug) as (session, competition):
        runs, spec = shown_entries(session, competition, stage), competition.spec
        if not BoardReader(user, session, competition).shows_lanes:
            raise user.lacks("an organizer's token until the close")
        size = sum((task.trials_per_lane or 1) * (1 + len(task.measured)) for task in spec.tasks)
        limit = min(span.limit, max(1, _SCORES_IN_A_PAGE // (spec.lanes(stage) * size)))
        void = void_lanes(runs)
        items = [view(run, void) for run in runs[span.offset : span.offset + limit]]
        return Page(items=items, total=len(runs), offset=span.offset, limit=limit)


def _mean_curve(curve: Curve) -> MeanCurve:
    lanes = np.isfinite(curve.y).sum(axis=0)
    totals = np.where(np.isfinite(curve.y), curve.y, 0).sum(axis=0, dtype=np.float64)
    means = totals / np.where(lanes, lanes, np.nan)
    return MeanCurve(x=curve.x.tolist(), y=nulls_for_nan(means), lanes=lanes.tolist())
