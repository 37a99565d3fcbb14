"""Gathers a revealed competition's test stage for its bundle."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.numerics import fingerprint
from blindtrial_eval.bundle.layout import Entry, Manifest, Ruling
from blindtrial_eval.bundle.writing import Played, write_bundle
from blindtrial_eval.spec.draws import Draw
from blindtrial_server.contest.boards import BoardCache, entry_runs
from blindtrial_server.contest.results import faulted_lanes, trial_scores_of
from blindtrial_server.store.action_logs import log_files, open_log
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow
from blindtrial_server.usecases.reveal import revelation_of


def export_bundle(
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
