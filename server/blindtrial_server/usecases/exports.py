"""A competition's results as files: a table, a static site, or the bundle that `verify` checks."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.numerics import fingerprint
from blindtrial_eval.bundle.layout import Entry, Manifest, Ruling
from blindtrial_eval.bundle.writing import Played, write_bundle
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.boards import BoardCache, entry_runs
from blindtrial_server.contest.results import faulted_lanes, trial_scores_of
from blindtrial_server.contest.seal import require_unsealed
from blindtrial_server.store.action_logs import log_files, open_log
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow
from blindtrial_server.usecases.boards import BoardReader
from blindtrial_server.usecases.user import User
from blindtrial_server.usecases.views.competitions import revelation_of
from blindtrial_server.usecases.views.csv_tables import Table, table_csv


class Download(NamedTuple):
    name: str
    media_type: str
    content: bytes | Iterator[bytes]


def export_table(user: User, slug: str, stage: Stage, table: Table) -> Download:
    with user.as_organizer().reading(slug) as (session, competition):
        content = table_csv(session, user.server.boards, competition, stage, table)
    return Download(f"{slug}-{stage}-{table}.csv", "text/csv", content)


def export_site(user: User, slug: str, write_site: Callable[[BoardReader], bytes]) -> Download:
    """The pages are written for a visitor, so that the site can be published."""
    with user.as_organizer().reading(slug) as (session, competition):
        require_unsealed(session, competition)
        content = write_site(BoardReader(User(server=user.server), session, competition))
    return Download(f"{slug}-site.zip", "application/zip", content)


def export_bundle(user: User, slug: str) -> Download:
    with user.reading(slug) as (session, competition):
        if not user.organizer:
            user.require_team(session, competition)
        chunks = _bundle(session, user.server.boards, competition, user.server.settings.action_logs)
    return Download(f"{slug}-bundle.zip", "application/zip", chunks)


def _bundle(
    session: Session, boards: BoardCache, competition: CompetitionRow, action_logs: Path
) -> Iterator[bytes]:
    """Reads the database at once. The bytes can then be taken after the session has ended."""
    revelation, runs = revelation_of(competition), entry_runs(session, competition, "test")
    teams = select(TeamRow.name).filter_by(competition_id=competition.id, baseline=False)
    teams = teams.order_by(TeamRow.id)
    refunded = select(RunRow.team_id).where(RunRow.stage == "test", RunRow.refunded_at.is_not(None))
    ruled = select(RunRow).where(RunRow.stage == "test", RunRow.ruling.is_not(None))
    ruled = ruled.filter_by(edition_id=None).join(TeamRow).filter_by(competition_id=competition.id)
    manifest = Manifest(
        format=2,
        competition=revelation.file,
        secret=revelation.secret,
        commitment=revelation.commitment,
        public_key=competition.public_key,
        earlier_commitments=[edition.commitment for edition in competition.editions],
        numerics=fingerprint(),
        disqualified=list(session.scalars(teams.where(TeamRow.disqualified))),
        refunded=list(session.scalars(teams.where(TeamRow.id.in_(refunded)))),
        rulings=[_ruling(run) for run in session.scalars(ruled.order_by(RunRow.created_at))],
        entries=[_entry(run) for run in runs],
        files={},
    )
    played = [{task.name: _played(task, action_logs) for task in run.tasks} for run in runs]
    draw = Draw(competition.spec, competition.secret, "test")
    board = boards.board(session, competition, "test").json
    return write_bundle(manifest, draw, played, board, competition.signing_key)


def _ruling(run: RunRow) -> Ruling:
    about = {"name": run.team.name, "run": run.id, "fault": run.fault, "ruling": run.ruling}
    return Ruling.model_validate({**about, "lanes": faulted_lanes(run)})


def _entry(run: RunRow) -> Entry:
    return Entry(
        name=run.team.name,
        baseline=run.team.baseline,
        run=run.id,
        play=run.play,
        reason=run.reason,
        numerics=run.numerics,
        own_lanes=run.own_lanes,
        logs={},
    )


def _played(task: RunTaskRow, action_logs: Path) -> Played:
    files = log_files(action_logs, task.run_id, task.id, task.log_parts)
    return Played(trial_scores_of(task), partial(open_log, files), task.log_capped)
