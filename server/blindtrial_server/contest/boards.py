"""Chooses each team's entry and ranks them."""

import gzip
import hashlib
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pydantic_core
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.board import BoardEntry, board_json, rank_board
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.stats.pairs import Pairs
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest import pseudonyms
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.contest.results import trial_metrics_of, trial_scores_of, void_lanes
from blindtrial_server.contest.seal import (
    UNRULED,
    is_sealed,
    open_faults,
    require_unsealed,
    waiting_for,
)
from blindtrial_server.contest.states import board_state
from blindtrial_server.errors import refusal
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow

_BOARDS_KEPT = 16
# Ranking takes time quadratic in the entries, and every run that ends makes the board stale.
_LARGE_BOARD = 100
_REFRESH_SECONDS = 1.0
_MOST_LAG_SECONDS = 5.0


def entry_runs(session: Session, competition: CompetitionRow, stage: Stage) -> list[RunRow]:
    """Each team's latest charged run that has ended and awaits no ruling. Ignores the seal."""
    order = RunRow.charged_at.desc(), RunRow.id
    recency = func.row_number().over(partition_by=RunRow.team_id, order_by=order).label("recency")
    candidates = (
        select(RunRow.id, recency)
        .where(RunRow.stage == stage, CHARGED, RunRow.ended_at.is_not(None), ~UNRULED)
        .join(TeamRow)
        .filter_by(competition_id=competition.id, disqualified=False)
        .subquery()
    )
    latest = select(RunRow).join(candidates, RunRow.id == candidates.c.id)
    tasks = selectinload(RunRow.tasks).undefer(RunTaskRow.trial_scores)
    query = latest.where(candidates.c.recency == 1).options(tasks, selectinload(RunRow.team))
    # An order by real names would give pseudonyms away.
    return sorted(session.scalars(query), key=lambda run: fold(run.team.public_name))


def shown_entries(session: Session, competition: CompetitionRow, stage: Stage) -> list[RunRow]:
    """The runs on a stage's board. A sealed one is refused, to organizers too."""
    if stage == "test":
        require_unsealed(session, competition)
    return entry_runs(session, competition, stage)


def known_names(session: Session, competition: CompetitionRow, caller: Caller) -> dict[str, str]:
    """The real names that the caller may know, by pseudonym."""
    if not competition.spec.pseudonyms or caller.is_visitor:
        return {}
    query = select(TeamRow.pseudonym, TeamRow.name).filter_by(competition_id=competition.id)
    if not caller.is_staff_of(competition):
        query = query.filter_by(series_team_id=caller.series_team_id)
    return {pseudonym: name for pseudonym, name in session.execute(query) if pseudonym}


@dataclass(frozen=True)
class Board:
    """What `rank_board` gives, with `competition`, `stage`, `sealed` and `waiting_for` added.

    It is ranked and cached as a visitor sees it, so everyone gets the same numbers and order.
    """

    ranking: dict[str, Any]
    # What pages work out from the ranking, kept for as long as the board is.
    derived: dict[str | None, Any] = field(default_factory=dict, compare=False)

    def with_names(self, names: Mapping[str, str]) -> "Board":
        """A copy in which these pseudonyms are replaced, in its sentences too."""
        if not names:
            return self
        quoted = {old.encode(): pydantic_core.to_json(new)[1:-1] for old, new in names.items()}
        text = re.sub(pseudonyms.PATTERN, lambda found: quoted.get(found[0], found[0]), self.json)
        ranking = pydantic_core.from_json(text)
        if isinstance(pairs := self.ranking["pairs"], Pairs):
            ranking["pairs"] = pairs.renamed(names)
        return Board(ranking)

    def position_of(self, name: str | None) -> int:
        """Among the entries, which the baselines follow."""
        for position, own in enumerate((*self.ranking["entries"], *self.ranking["baselines"])):
            if own["name"] == name:
                return position
        raise refusal(404, "entry_not_found", f"This board has no entry {name or ''!r:.120}.")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.json).hexdigest()[:16]

    @cached_property
    def json(self) -> bytes:
        return board_json(self.ranking)

    @cached_property
    def gzipped_json(self) -> bytes:
        return gzip.compress(self.json, compresslevel=4, mtime=0)


class _Key(NamedTuple):
    """What a board depends on, besides its competition's revision."""

    competition_id: int
    stage: Stage
    sealed: bool
    waiting_for: tuple[str, ...]
    # A board may lag, but never with names that have since been hidden.
    pseudonyms: bool


def _compute(session: Session, competition: CompetitionRow, key: _Key) -> Board:
    runs = [] if key.sealed else entry_runs(session, competition, key.stage)
    entries = {
        run.team.public_name: BoardEntry(
            {task.name: trial_scores_of(task) for task in run.tasks},
            run.play,
            bool(run.own_lanes),
            {task.name: trial_metrics_of(task) for task in run.tasks},
        )
        for run in runs
    }
    # Validation lanes are reused, which voids any test of significance.
    claims = key.stage == "test"
    board = rank_board(
        competition.spec, entries, void_lanes(runs), competition.public_key, claims=claims
    )
    state = board_state(key.stage, key.sealed, key.waiting_for)
    said = f"is {state.words}. {state.note.capitalize()}."
    if key.sealed:
        board["summary"] = f"The test board {said}"
    elif key.waiting_for:
        board["notes"].insert(0, f"This board {said}")
    elif unruled := session.scalars(
        open_faults(competition).where(RunRow.stage == key.stage)
    ).all():
        board["notes"].append(
            f"Not shown: {count(len(unruled), 'run')} with a fault that no organizer has ruled on."
        )
    about = {"competition": competition.slug, "stage": key.stage, "sealed": key.sealed}
    return Board({**about, "waiting_for": list(key.waiting_for), **board})


@dataclass
class _CachedBoard:
    """`current_at` is the last moment at which the board is known to have been up to date."""

    revision: int
    board: Board
    current_at: float


class BoardCache:
    """Keeps recent boards until their competition's revision moves on."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._boards: OrderedDict[_Key, _CachedBoard] = OrderedDict()
        # One thread computes; the others that poll wait for it instead of repeating it.
        self._computing = threading.Lock()
        self._refreshing = threading.Lock()
        self.readers = ThreadPoolExecutor(8, "board readers")
        self._background = ThreadPoolExecutor(1, "boards")

    def board(self, session: Session, competition: CompetitionRow, stage: Stage | None) -> Board:
        """With no stage, the current board: the test's once unsealed, until then validation's."""
        return self._current(session, competition, _key(session, competition, stage))

    def polled(self, session: Session, competition: CompetitionRow, stage: Stage | None) -> Board:
        """As `board`, but a large validation board may lag while the next is being ranked."""
        key = _key(session, competition, stage)
        kept = self._boards.get(key)
        if (
            kept
            and key.stage == "validation"
            and kept.revision != competition.revision
            and len(kept.board.ranking["entries"]) >= _LARGE_BOARD
            and (lag := time.monotonic() - kept.current_at) < _MOST_LAG_SECONDS
        ):
            if lag > _REFRESH_SECONDS and self._refreshing.acquire(blocking=False):
                self._background.submit(self._refresh, key)
            return kept.board
        return self._current(session, competition, key)

    def close(self) -> None:
        self.readers.shutdown()
        self._background.shutdown()

    def _refresh(self, key: _Key) -> None:
        """If this fails, the request that finds the board too old meets the error."""
        try:
            with self._database.read() as session:
                competition = session.get_one(CompetitionRow, key.competition_id)
                self._current(session, competition, key, pack=True)
        finally:
            self._refreshing.release()

    def _current(
        self, session: Session, competition: CompetitionRow, key: _Key, *, pack: bool = False
    ) -> Board:
        began = time.monotonic()
        if board := self._fresh(key, competition):
            return board
        with self._computing:
            if board := self._fresh(key, competition):
                return board
            board = _compute(session, competition, key)
            if pack:
                _ = board.gzipped_json
            # A stage's earlier states do not come back, and a large board holds many megabytes.
            for old in [own for own in self._boards if own[:2] == key[:2] and own != key]:
                del self._boards[old]
            self._boards[key] = _CachedBoard(competition.revision, board, began)
            self._boards.move_to_end(key)
            if len(self._boards) > _BOARDS_KEPT:
                self._boards.popitem(last=False)
        return board

    def _fresh(self, key: _Key, competition: CompetitionRow) -> Board | None:
        kept = self._boards.get(key)
        if kept is None or kept.revision != competition.revision:
            return None
        kept.current_at = time.monotonic()
        return kept.board


def _key(session: Session, competition: CompetitionRow, stage: Stage | None) -> _Key:
    sealed = stage != "validation" and is_sealed(session, competition)
    stage = stage or ("validation" if sealed else "test")
    hidden = bool(competition.spec.pseudonyms)
    if stage != "test":
        return _Key(competition.id, stage, False, (), hidden)
    return _Key(competition.id, stage, sealed, tuple(waiting_for(session, competition)), hidden)
