"""The transactions behind stepping: taking a task's lease, and its first and last saves."""

import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, select, tuple_, update
from sqlalchemy.orm import Session, joinedload, undefer

from blindtrial_envs.domain import Domain
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server import clock
from blindtrial_server.contest.callers import VISITOR, Caller, identify, identify_all, teams_in
from blindtrial_server.contest.run_endings import REASONS, end_run, finish_if_played
from blindtrial_server.contest.runs import Admissions, find_runs, find_task, lock_run
from blindtrial_server.errors import refusal
from blindtrial_server.store.batches import Batches, each
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow, DigestRow, RunRow, RunTaskRow, TeamRow

LEASE = timedelta(seconds=4)
COVERED_DIGESTS = delete(DigestRow).where(
    DigestRow.run_task_id == bindparam("task"), DigestRow.seq <= bindparam("saved")
)
# In the order of their ids, as the writer locks them.
_LOCKING = select(RunTaskRow).order_by(RunTaskRow.id).with_for_update()
_LOCK_TASKS = _LOCKING.where(RunTaskRow.id.in_(bindparam("tasks")))
_LOCK_SAVED_TASKS = _LOCKING.where(
    RunTaskRow.run_id.in_(bindparam("runs")),
    tuple_(RunTaskRow.run_id, RunTaskRow.name).in_(bindparam("names")),
).options(undefer(RunTaskRow.saved_reply), undefer(RunTaskRow.snapshot))
_DIGESTS = select(DigestRow.run_task_id, DigestRow.seq, DigestRow.digest).where(
    DigestRow.run_task_id.in_(bindparam("tasks"))
)
_RUNS = (
    select(RunRow)
    .where(RunRow.id.in_(bindparam("runs")))
    .options(joinedload(RunRow.team).joinedload(TeamRow.extensions))
)


class FencedError(Exception):
    """The lanes changed hands, or their run was ended. Nothing was written."""


@dataclass(frozen=True)
class Lease:
    """The right to step one task of a run."""

    competition_id: int
    run_id: str
    task_id: int
    fence: int
    series_team_id: int
    token_hash: str | None
    draw: Draw
    task: TaskSpec
    lanes: int

    @cached_property
    def domain(self) -> Domain:
        """Every step asks, and a model's private attribute is slow to read."""
        return self.task.dynamics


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


class _Asked(NamedTuple):
    token_hash: str | None
    run_id: str
    task: str


class TaskLeases:
    """Each method that is not a coroutine is one transaction, so call it off the event loop.

    The coroutines work `in_thread`, in transactions that a crowd of teams shares.
    """

    def __init__(self, database: Database, in_thread: Callable[..., Awaitable[Any]]) -> None:
        self._database = database
        self._name = secrets.token_hex(8)
        self._batches = Batches(in_thread)

    async def take(self, token_hash: str | None, run_id: str, task: str) -> tuple[Lease, Saved]:
        """Check the caller, and take the task's lease unless it has finished."""
        asked = _Asked(token_hash, run_id, task)
        # A stranger is turned away without taking the lock that every scored step needs.
        competition: int = await self._batches.run("find", self._find_competitions, asked)
        take = partial(self._take, competition)
        return await self._batches.run(("take", competition), take, asked, (run_id, task))

    async def begin(self, lease: Lease, columns: dict[str, Any]) -> None:
        """Save step 0, and charge the run if this is its first."""
        key = "begin", lease.competition_id, lease.draw.stage
        await self._batches.run(key, self._begin, (lease, columns), lease.series_team_id)

    def _find_competitions(self, asked: list[_Asked]) -> list[int | Exception]:
        with self._database.read() as session:
            callers = identify_all(session, [own.token_hash for own in asked])
            runs = find_runs(session, [own.run_id for own in asked], callers)
            return each(lambda run: run.team.competition_id, runs)

    def _take(
        self, competition_id: int, asked: list[_Asked]
    ) -> list[tuple[Lease, Saved] | Exception]:
        with self._database.write(durable=False) as session:
            competition = session.get_one(CompetitionRow, competition_id, with_for_update=True)
            callers = identify_all(session, [own.token_hash for own in asked])
            known = [own if isinstance(own, Caller) else VISITOR for own in callers]
            teams = teams_in(session, competition, known)
            runs = find_runs(session, [own.run_id for own in asked], callers)
            tasks = _lock_tasks(session, asked)
            digests = _digests_of(session, tasks.values())

            def take(
                own: _Asked, caller: Caller, run: RunRow, team: TeamRow | None
            ) -> tuple[Lease, Saved]:
                if team is None:
                    raise caller.lacks_team(competition)
                if run.play != "remote":
                    message = "The server plays this run, so it takes no steps."
                    raise refusal(409, "not_remote", message)
                task = tasks.get((run.id, own.task)) or find_task(run, own.task)
                draw, spec = run.draw, run.spec.task(task.name)
                if not task.finished:
                    self._claim(run, task)
                assert caller.series_team_id
                lease = Lease(
                    competition_id=competition.id,
                    run_id=run.id,
                    task_id=task.id,
                    fence=task.fence,
                    series_team_id=caller.series_team_id,
                    token_hash=own.token_hash,
                    draw=draw,
                    task=spec,
                    lanes=run.lanes,
                )
                return lease, _saved(task, digests[task.id])

            return each(take, asked, callers, runs, teams)

    def _begin(self, asked: list[tuple[Lease, dict[str, Any]]]) -> list[Exception | None]:
        leases, columns = zip(*asked, strict=True)
        with self._database.write() as session:
            session.get_one(CompetitionRow, leases[0].competition_id, with_for_update=True)
            rows = session.scalars(_LOCK_TASKS, {"tasks": [lease.task_id for lease in leases]})
            tasks = {task.id: task for task in rows}
            found = session.scalars(_RUNS, {"runs": [lease.run_id for lease in leases]})
            runs = {run.id: run for run in found.unique()}
            teams = [run.team for run in runs.values()]
            admissions = Admissions(session, teams, leases[0].draw.stage)

            def begin(lease: Lease, own: dict[str, Any]) -> Exception | None:
                if (task := tasks.get(lease.task_id)) is None or task.fence != lease.fence:
                    return FencedError()
                admissions.begin_run(runs[lease.run_id])
                for name, value in (renewal() | own).items():
                    setattr(task, name, value)
                return None

            return each(begin, leases, columns)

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


def _lock_tasks(session: Session, asked: list[_Asked]) -> dict[tuple[str, str], RunTaskRow]:
    """By their run and name."""
    # PostgreSQL refuses to look for text with a NUL in it.
    names = [(own.run_id, own.task) for own in asked if own.task.isprintable()]
    rows = session.scalars(_LOCK_SAVED_TASKS, {"runs": [run for run, _ in names], "names": names})
    return {(task.run_id, task.name): task for task in rows}


def _digests_of(session: Session, tasks: Iterable[RunTaskRow]) -> dict[int, dict[int, bytes]]:
    digests: dict[int, dict[int, bytes]] = {task.id: {} for task in tasks}
    for task_id, seq, digest in session.execute(_DIGESTS, {"tasks": list(digests)}):
        digests[task_id][seq] = digest
    return digests


def _saved(task: RunTaskRow, digests: dict[int, bytes]) -> Saved:
    return Saved(
        seq=task.saved_seq,
        digest=task.saved_digest,
        reply=task.saved_reply,
        snapshot=task.snapshot,
        progress=task.progress,
        finished=task.finished,
        log_parts=task.log_parts,
        log_capped=task.log_capped,
        digests=digests,
    )


def free_all_leases(session: Session) -> None:
    """For a server that starts alone on its database. Fences keep even a wrong guess safe."""
    session.execute(update(RunTaskRow).where(RunTaskRow.holder.is_not(None)).values(holder=None))
