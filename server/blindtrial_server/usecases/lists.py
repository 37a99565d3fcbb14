"""Lists a competition's runs, and what its entries scored and learned."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager, selectinload

from blindtrial_eval.play.result import Curve, lane_scores, nulls_for_nan
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.boards import entry_runs
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.results import outcome_of, trial_scores_of
from blindtrial_server.contest.seal import is_sealed, require_unsealed
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, RunRow, Status, TeamRow
from blindtrial_server.usecases.teams import find_team
from blindtrial_server.usecases.views.runs import RunSummary, summarize_run

T = TypeVar("T")

# A page of entries is cut short to stay near this many lanes.
_LANES_IN_A_PAGE = 200_000


class EntryScores(BaseModel):
    name: str
    baseline: bool
    play: str
    own_lanes: bool
    scores: dict[str, list[float | None]] = Field(description="By task; null for a failed lane.")


class MeanCurve(BaseModel):
    """`x` is the budget spent; `y` is the mean return over the `lanes` that have one there."""

    x: list[int]
    y: list[float | None]
    lanes: list[int]


class EntryCurves(BaseModel):
    name: str
    baseline: bool
    curves: dict[str, MeanCurve] = Field(description="By task.")


def list_runs(
    session: Session,
    competition: CompetitionRow,
    caller: Caller,
    span: Span,
    *,
    stage: Stage | None = None,
    status: Status | None = None,
    team: str | None = None,
) -> Page[RunSummary]:
    """Newest first. A team sees its own; an organizer sees all, or those of the named `team`."""
    runs = select(RunRow).join(TeamRow).where(TeamRow.competition_id == competition.id)
    if not caller.organizer:
        runs = runs.where(RunRow.team_id == caller.require_team(session, competition).id)
    elif team:
        runs = runs.where(RunRow.team_id == find_team(session, competition, team).id)
    if stage:
        runs = runs.where(RunRow.stage == stage)
    if status:
        runs = runs.where(RunRow.status == status)
    runs = runs.options(contains_eager(RunRow.team), selectinload(RunRow.tasks))
    return page_of(session, runs.order_by(RunRow.created_at.desc(), RunRow.id), span, summarize_run)


def shown_entries(session: Session, competition: CompetitionRow, stage: Stage) -> list[RunRow]:
    """The runs on a stage's board. A sealed one is refused, to organizers too."""
    if stage == "test":
        require_unsealed(session, competition)
    return entry_runs(session, competition, stage)


def shows_lanes(methodology: str, sealed: bool, caller: Caller) -> bool:
    """Under `secret`, rivals' scores lane by lane say how G varies, so they wait for the close."""
    return not (methodology == "secret" and sealed) or caller.organizer is not None


def list_scores(
    session: Session, competition: CompetitionRow, caller: Caller, stage: Stage, span: Span
) -> Page[EntryScores]:
    def view(run: RunRow) -> EntryScores:
        scores = {t.name: nulls_for_nan(lane_scores(trial_scores_of(t))) for t in run.tasks}
        return EntryScores(
            name=run.team.name,
            baseline=run.team.baseline,
            play=run.play,
            own_lanes=bool(run.own_lanes),
            scores=scores,
        )

    return _page_of_entries(session, competition, caller, stage, span, view)


def list_curves(
    session: Session, competition: CompetitionRow, caller: Caller, stage: Stage, span: Span
) -> Page[EntryCurves]:
    def view(run: RunRow) -> EntryCurves:
        curves = {task.name: _mean_curve(outcome_of(task).curve) for task in run.tasks}
        return EntryCurves(name=run.team.name, baseline=run.team.baseline, curves=curves)

    return _page_of_entries(session, competition, caller, stage, span, view)


def _page_of_entries(
    session: Session,
    competition: CompetitionRow,
    caller: Caller,
    stage: Stage,
    span: Span,
    view: Callable[[RunRow], T],
) -> Page[T]:
    runs, spec = shown_entries(session, competition, stage), competition.spec
    if not shows_lanes(spec.methodology, is_sealed(session, competition), caller):
        raise caller.lacks("an organizer's token until the close")
    limit = min(span.limit, max(1, _LANES_IN_A_PAGE // (spec.lanes(stage) * len(spec.tasks))))
    items = [view(run) for run in runs[span.offset : span.offset + limit]]
    return Page(items=items, total=len(runs), offset=span.offset, limit=limit)


def _mean_curve(curve: Curve) -> MeanCurve:
    lanes = np.isfinite(curve.y).sum(axis=0)
    totals = np.where(np.isfinite(curve.y), curve.y, 0).sum(axis=0, dtype=np.float64)
    means = totals / np.where(lanes, lanes, np.nan)
    return MeanCurve(x=curve.x.tolist(), y=nulls_for_nan(means), lanes=lanes.tolist())
