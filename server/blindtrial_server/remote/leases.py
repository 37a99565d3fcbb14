"""The transactions behind stepping: taking a task's lease, and its first and last saves."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from blindtrial_envs.spaces import Layout
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server import clock
from blindtrial_server.contest.callers import identify
from blindtrial_server.contest.run_endings import REASONS, end_run, finish_if_played
from blindtrial_server.contest.runs import begin_run, find_run, find_task, lock_run
from blindtrial_server.contest.teams import series_team_of
from blindtrial_server.errors import refusal
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import DigestRow, RunRow, RunTaskRow

LEASE = timedelta(seconds=4)
COVERED_DIGESTS = delete(DigestRow).where(
    DigestRow.run_task_id == bindparam("task"), DigestRow.seq <= bindparam("saved")
)


class FencedError(Exception):
    """The lanes changed hands, or their run was ended. Nothing was written."""


@dataclass(frozen=True)
class Lease:
    """The right to step one task of a run."""

    run_id: str
    task_id: int
    fence: int
    series_team_id: int
    token_hash: str | None
    draw: Draw
    task: TaskSpec
    lanes: int

    @cached_property
    def action_layout(self) -> Layout:
        return self.task.dynamics.action_layout


@dataclass(frozen=True)
class Saved:
    """A task as it was last saved. `digests` are of the later steps that were already answered."""

    seq: int | None
    digest: bytes | None
    reply: bytes | None
    snapshot: bytes | None
    progress: float
    finished: bool
    log_parts: list[list[int]]
    log_capped: bool
    digests: dict[int, bytes]


def renewal() -> dict[str, Any]:
    """The column that every save sets."""
    return {"lease_ends": clock.now() + LEASE}


class TaskLeases:
    """Each method is one transaction, so call it off the event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._name = secrets.token_hex(8)

    def take(self, token_hash: str | None, run_id: str, task_name: str) -> tuple[Lease, Saved]:
        """Check the caller, and take the task's lease unless it has finished."""
        # A stranger is turned away without taking the lock that every scored step needs.
        with self._database.read() as session:
            find_run(session, run_id, identify(session, token_hash))
        with self._database.write(durable=False) as session:
            caller = identify(session, token_hash)
            run = find_run(session, run_id, caller, lock=True)
            competition = run.team.competition
            team = series_team_of(caller.require_team(session, competition)).id
            if run.play != "remote":
                raise refusal(409, "not_remote", "The server plays this run, so it takes no steps.")
            task = find_task(run, task_name)
            session.refresh(task, with_for_update=True)
            if not task.finished:
                self._claim(run, task)
            spec = run.spec.task(task.name)
            lease = Lease(run.id, task.id, task.fence, team, token_hash, run.draw, spec, run.lanes)
            digests = select(DigestRow.seq, DigestRow.digest).filter_by(run_task_id=task.id)
            return lease, Saved(
                seq=task.saved_seq,
                digest=task.saved_digest,
                reply=task.saved_reply,
                snapshot=task.snapshot,
                progress=task.progress,
                finished=task.finished,
                log_parts=task.log_parts,
                log_capped=task.log_capped,
                digests={row.seq: row.digest for row in session.execute(digests)},
            )

    def team_of(self, token_hash: str | None) -> int | None:
        with self._database.read() as session:
            return identify(session, token_hash).series_team_id

    def _claim(self, run: RunRow, task: RunTaskRow) -> None:
        if run.reason:
            message = f"The run has ended: {REASONS[run.reason]}."
            raise refusal(409, "run_ended", message, reason=run.reason)
        leased_elsewhere = task.holder not in (None, self._name)
        if leased_elsewhere and task.lease_ends and task.lease_ends > clock.now():
            message = "Another server holds this run for a moment more. Send the step again."
            raise refusal(503, "run_held_elsewhere", message, retry_after=1)
        task.fence += 1
        task.holder, task.lease_ends = self._name, clock.now() + LEASE
        task.active_at = clock.now()

    def begin(self, lease: Lease, columns: dict[str, Any]) -> None:
        """Save step 0, and charge the run if this is its first."""
        with self._database.write() as session:
            run = self._locked_run(session, lease.run_id)
            self._write(session, lease, columns)
            begin_run(session, run)

    def finish(self, lease: Lease, columns: dict[str, Any]) -> None:
        """Save a task's last step, and settle the run if no other task is left."""
        with self._database.write() as session:
            run = self._locked_run(session, lease.run_id)
            self._write(session, lease, columns)
            covered = {"task": lease.task_id, "saved": columns["saved_seq"]}
            session.connection().execute(COVERED_DIGESTS, covered)
            finish_if_played(session, run)

    def give_up(self, run_id: str) -> None:
        """Give up on a run that the server cannot play. It is not scored and not charged."""
        with self._database.write() as session:
            end_run(session, self._locked_run(session, run_id), "platform_fault")

    def _locked_run(self, session: Session, run_id: str) -> RunRow:
        run = session.get_one(RunRow, run_id)
        lock_run(session, run)
        return run

    def _write(self, session: Session, lease: Lease, columns: dict[str, Any]) -> None:
        ours = update(RunTaskRow).filter_by(id=lease.task_id, fence=lease.fence)
        if session.connection().execute(ours.values(renewal() | columns)).rowcount != 1:
            raise FencedError


def free_all_leases(session: Session) -> None:
    """For a server that starts alone on its database. Fences keep even a wrong guess safe."""
    session.execute(update(RunTaskRow).where(RunTaskRow.holder.is_not(None)).values(holder=None))
