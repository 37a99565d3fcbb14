"""A competition's results as files: a table, a static site, or the bundle that `verify` checks."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from anyio import to_thread
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError
from blindtrial_envs.numerics import fingerprint
from blindtrial_eval.bundle.layout import Entry, Manifest, Ruling
from blindtrial_eval.bundle.writing import Played, write_bundle
from blindtrial_eval.files.sheets import csv_text
from blindtrial_eval.play.result import with_metrics
from blindtrial_eval.reports.board import VoidLanes
from blindtrial_eval.reports.documents import standings_csv
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.boards import BoardCache, entry_runs
from blindtrial_server.contest.results import (
    criteria_of,
    faulted_lanes,
    trial_metrics_of,
    trial_scores_of,
    void_lanes,
)
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.seal import require_unsealed
from blindtrial_server.contest.teams import teams_of
from blindtrial_server.settings import Settings
from blindtrial_server.store.action_logs import log_files, open_log
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow
from blindtrial_server.usecases.boards import BoardReader
from blindtrial_server.usecases.gradebook import (
    PLAIN,
    Layout,
    points_gradebook,
    standings_gradebook,
)
from blindtrial_server.usecases.user import User
from blindtrial_server.usecases.views import revelation_of

Table = Literal["standings", "scores", "baselines", "gradebook"]

_VERSION = version("blindtrial")


class Download(NamedTuple):
    name: str
    media_type: str
    content: bytes | Path


def export_table(
    user: User, slug: str, stage: Stage, table: Table, layout: Layout = PLAIN
) -> Download:
    """Marked as UTF-8, so that Excel shows every name rightly. A sealed board is refused,
    except in the gradebook of a series, where its grades are pending.
    """
    with user.as_organizer().reading(slug) as (session, competition):
        boards, name = user.server.boards, f"{slug}-{stage}-{table}"
        if table != "gradebook" and layout != PLAIN:
            raise InputError("Only the gradebook takes a form or a series.")
        if stage == "test" and not layout.series:
            require_unsealed(session, competition)
        if layout != PLAIN:
            text = points_gradebook(session, boards, competition, stage, layout)
            covered = competition.series.name if layout.series else None
            name = f"{covered or slug}-gradebook-{layout.form}"
        elif table in ("scores", "baselines"):
            # Baselines do not vote, and in one table with the entries they would.
            runs = entry_runs(session, competition, stage)
            listed = [run for run in runs if run.team.baseline == (table == "baselines")]
            text = _scores_csv(competition.spec, listed, void_lanes(runs))
        elif table == "standings":
            text = standings_csv(BoardReader(user, session, competition).board(stage).ranking)
        else:
            board = BoardReader(user, session, competition).board(stage)
            text = standings_gradebook(session, boards, competition, stage, board.ranking)
    return Download(f"{name}.csv", "text/csv", text.encode("utf-8-sig"))


def export_site(user: User, slug: str, write_site: Callable[[BoardReader], bytes]) -> Download:
    """The pages are written for a visitor, so that the site can be published."""
    with user.as_organizer().reading(slug) as (session, competition):
        require_unsealed(session, competition)
        content = write_site(BoardReader(User(server=user.server), session, competition))
    return Download(f"{slug}-site.zip", "application/zip", content)


async def export_bundle(user: User, slug: str) -> Download:
    """For anyone, after the reveal. Only the first to ask makes the server work."""
    server = user.server

    def place() -> Path:
        with user.reading(slug) as (_, competition):
            commitment = revelation_of(competition).commitment
            name = f"{competition.revision}-{_VERSION}.zip"
            return server.settings.home / "bundles" / commitment / name

    def write() -> Iterator[bytes]:
        with user.reading(slug) as (session, competition):
            return _bundle(session, server.boards, competition, server.settings)

    await server.bundles.ensure(path := await to_thread.run_sync(place), write)
    return Download(f"{slug}-bundle.zip", "application/zip", path)


def _bundle(
    session: Session, boards: BoardCache, competition: CompetitionRow, settings: Settings
) -> Iterator[bytes]:
    """Reads the database at once. The bytes can then be taken after the session has ended."""
    revelation, runs = revelation_of(competition), entry_runs(session, competition, "test")
    teams = teams_of(competition)
    refunded = select(RunRow.team_id).where(RunRow.stage == "test", RunRow.refunded_at.is_not(None))
    ruled = runs_in(competition).where(RunRow.stage == "test", RunRow.ruling.is_not(None))
    ruled = ruled.where(RunRow.edition_id.is_(None)).order_by(RunRow.created_at)
    manifest = Manifest(
        format=2,
        competition=revelation.file,
        secret=revelation.secret,
        commitment=revelation.commitment,
        public_key=competition.public_key,
        earlier_commitments=[edition.commitment for edition in competition.editions],
        numerics=fingerprint(),
        disqualified=_public_names(session, teams.where(TeamRow.disqualified)),
        refunded=_public_names(session, teams.where(TeamRow.id.in_(refunded))),
        rulings=[_ruling(run) for run in session.scalars(ruled)],
        entries=[_entry(run) for run in runs],
        files={},
    )
    logs = settings.action_logs
    played = [{task.name: _played(task, logs) for task in run.tasks} for run in runs]
    draw = Draw(competition.spec, competition.secret, "test")
    board = boards.board(session, competition, "test").json
    return write_bundle(manifest, draw, played, board, competition.signing_key, settings.home)


def _public_names(session: Session, teams: Select[TeamRow]) -> list[str]:
    """Not in the roster's order, which would give pseudonyms away."""
    return sorted(team.public_name for team in session.scalars(teams))


def _ruling(run: RunRow) -> Ruling:
    about = {"name": run.team.public_name, "run": run.id, "fault": run.fault, "ruling": run.ruling}
    return Ruling.model_validate({**about, "lanes": faulted_lanes(run)})


def _entry(run: RunRow) -> Entry:
    return run.view(
        Entry, name=run.team.public_name, baseline=run.team.baseline, run=run.id, logs={}
    )


def _played(task: RunTaskRow, action_logs: Path) -> Played:
    files = log_files(action_logs, task.run_id, task.id, task.log_parts)
    return Played(
        trial_scores_of(task), partial(open_log, files), task.log_capped, trial_metrics_of(task)
    )


def _scores_csv(spec: Competition, runs: list[RunRow], void: VoidLanes) -> str:
    """Each agent's first row of a task says how it is ranked, if a bare table would not do."""
    metrics = list(dict.fromkeys(name for task in spec.tasks for name in task.measured))
    header = ["task", "lane", "trial", "agent", "score", "play", "own_lanes", *metrics]
    rows = (row for run in runs for row in _lane_rows(run, metrics, void))
    return csv_text(header + ["criteria"] * bool(spec.criteria()), rows)


def _lane_rows(run: RunRow, metrics: list[str], void: VoidLanes) -> Iterator[list[object]]:
    criteria, route = criteria_of(run), (run.play, bool(run.own_lanes))
    for task in run.tasks:
        left_out, measured = set(void.get(task.name, ())), trial_metrics_of(task)
        last: list[object] = [json.dumps(criteria[task.name].to_json())] if criteria else []
        for lane, trials in enumerate(with_metrics(trial_scores_of(task), measured).tolist()):
            if lane in left_out:
                continue
            for trial, numbers in enumerate(trials):
                score, *others = ("failed" if math.isnan(x) else x for x in numbers)
                cells = map(dict(zip(measured, others, strict=True)).get, metrics)
                yield [task.name, lane, trial, run.team.name, score, *route, *cells, *last]
                last = [None] * len(last)
