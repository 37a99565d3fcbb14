"""Chooses each team's entry and ranks them."""

import gzip
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pydantic_core
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.board import rank_competition
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.competitions.schedule import is_sealed
from blindtrial_server.runs.quota import CHARGED
from blindtrial_server.runs.results import trial_scores_of
from blindtrial_server.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow

_BOARDS_KEPT = 16


def entry_runs(session: Session, competition: CompetitionRow, stage: Stage) -> list[RunRow]:
    """Each team's latest charged run that has ended, however it ended. Ignores the seal."""
    order = RunRow.charged_at.desc(), RunRow.id
    recency = func.row_number().over(partition_by=RunRow.team_id, order_by=order).label("recency")
    candidates = (
        select(RunRow.id, recency)
        .where(RunRow.stage == stage, CHARGED, RunRow.ended_at.is_not(None))
        .join(TeamRow)
        .filter_by(competition_id=competition.id, disqualified=False)
        .subquery()
    )
    latest = select(RunRow).join(candidates, RunRow.id == candidates.c.id)
    tasks = selectinload(RunRow.tasks).undefer(RunTaskRow.trial_scores)
    query = latest.where(candidates.c.recency == 1).options(tasks, selectinload(RunRow.team))
    return sorted(session.scalars(query), key=lambda run: run.team.folded_name)


@dataclass(frozen=True)
class Board:
    """A ranking, with `competition`, `stage` and `sealed` added, and `play` on each entry."""

    ranking: dict[str, Any]

    @cached_property
    def json(self) -> bytes:
        return pydantic_core.to_json(self.ranking)

    @cached_property
    def gzipped_json(self) -> bytes:
        return gzip.compress(self.json, compresslevel=4, mtime=0)


def _compute(session: Session, competition: CompetitionRow, stage: Stage, sealed: bool) -> Board:
    runs = {
        run.team.name: run for run in ([] if sealed else entry_runs(session, competition, stage))
    }
    scores = {name: {t.name: trial_scores_of(t) for t in run.tasks} for name, run in runs.items()}
    ranking: dict[str, Any] = dict(
        rank_competition(
            competition.spec,
            scores,
            baselines=[name for name, run in runs.items() if run.team.baseline],
            # Validation lanes are reused, which voids any test of significance.
            claims=stage == "test",
        )
    )
    for entry in ranking["entries"]:
        entry["play"] = runs[entry["name"]].play
    if sealed:
        ranking["summary"] = "The test board is sealed until the competition has closed."
    return Board({"competition": competition.slug, "stage": stage, "sealed": sealed, **ranking})


class BoardCache:
    """Keeps recent boards until their competition's revision moves on."""

    def __init__(self) -> None:
        self._boards: OrderedDict[tuple[int, Stage, bool], tuple[int, Board]] = OrderedDict()
        # One thread computes; the others that poll wait for it instead of repeating it.
        self._computing = threading.Lock()

    def board(self, session: Session, competition: CompetitionRow, stage: Stage | None) -> Board:
        """With no stage, the current board: the test's once unsealed, until then validation's."""
        sealed = stage != "validation" and is_sealed(session, competition)
        stage = stage or ("validation" if sealed else "test")
        key = competition.id, stage, sealed and stage == "test"
        if board := self._fresh(key, competition):
            return board
        with self._computing:
            board = self._fresh(key, competition) or _compute(session, competition, *key[1:])
            self._boards[key] = competition.revision, board
            self._boards.move_to_end(key)
            if len(self._boards) > _BOARDS_KEPT:
                self._boards.popitem(last=False)
        return board

    def _fresh(self, key: tuple[int, Stage, bool], competition: CompetitionRow) -> Board | None:
        revision, board = self._boards.get(key, (None, None))
        return board if revision == competition.revision else None
