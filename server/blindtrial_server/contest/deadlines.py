"""Ends remote runs that are idle or out of grace. Time in which no server was up does not count."""

import time
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.spec.stages import SCORED_STAGES
from blindtrial_server import clock
from blindtrial_server.contest.run_endings import Reason, end_run
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.schedule import run_deadline, run_window, window
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow

# During a run's grace, the server notes this often that it is up.
_STAMP_INTERVAL = timedelta(seconds=2)
# A longer pause between two sweeps means that the process, its machine or its database was away.
_OUTAGE_SECONDS = 10
# Not a test run that has begun, whose `active_at` says how late it is.
_CAN_IDLE = RunTaskRow.run_id.in_(
    select(RunRow.id)
    .filter_by(ended_at=None, play="remote")
    .where((RunRow.stage != "test") | (RunRow.status == "open"))
)


class Sweeper:
    """Ends overdue runs each time that it is called."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The wall clock, because the monotonic one stops while a machine sleeps.
        self._swept_at = time.time()

    def sweep(self) -> None:
        with self._database.read() as session:
            due = [row.id for row in _busy_competitions(session) if _needs_sweep(session, row)]
        if time.time() - self._swept_at > _OUTAGE_SECONDS:
            with self._database.write() as session:
                forgive_downtime(session)
        self._swept_at = time.time()
        for competition_id in due:
            with self._database.write() as session:
                competition = session.get_one(CompetitionRow, competition_id, with_for_update=True)
                if time.time() - self._swept_at > _OUTAGE_SECONDS:
                    return  # the next sweep forgives this wait first
                for run in _open_remote_runs(session, competition):
                    if _grace_counted_to(run):
                        run.served_at = clock.now()
                end_overdue_runs(session, competition)


def end_overdue_runs(session: Session, competition: CompetitionRow) -> None:
    """The caller holds the competition's lock."""
    for run in _open_remote_runs(session, competition):
        if reason := _overdue(run):
            end_run(session, run, reason)


def forgive_downtime(session: Session) -> None:
    """Restart the idle clocks, and give back the grace that has passed unserved."""
    now = clock.now()
    for competition in _busy_competitions(session):
        session.refresh(competition, with_for_update=True)
        for run in _open_remote_runs(session, competition):
            if since := _grace_counted_to(run):
                run.downtime_seconds += max(0.0, (now - since).total_seconds())
                run.served_at = now
    session.execute(update(RunTaskRow).where(_CAN_IDLE).values(active_at=now))


def _grace_counted_to(run: RunRow) -> datetime | None:
    """The last moment of the run's grace at which a server was up; None before its grace."""
    times = run_window(run)
    if run.status == "running" and times.closes and times.has_closed:
        return max(times.closes, run.served_at or times.closes)
    return None


def _overdue(run: RunRow) -> Reason | None:
    competition, now = run.team.competition, clock.now()
    if (deadline := run_deadline(run)) and deadline <= now:
        return "closed"
    if run.stage == "test" and run.status == "running":
        return None  # it is the team's only one, so it can be resumed for as long as possible
    idle = now - max(task.active_at for task in run.tasks)
    return "idle" if idle > timedelta(minutes=competition.spec.idle_minutes) else None


def _busy_competitions(session: Session) -> list[CompetitionRow]:
    busy = select(TeamRow.competition_id).join(RunRow).filter_by(ended_at=None)
    query = select(CompetitionRow).where(CompetitionRow.id.in_(busy)).order_by(CompetitionRow.id)
    return [competition for competition in session.scalars(query) if competition.is_readable]


def _open_remote_runs(session: Session, competition: CompetitionRow) -> list[RunRow]:
    query = runs_in(competition).where(RunRow.ended_at.is_(None), RunRow.play == "remote")
    extensions = selectinload(RunRow.team).selectinload(TeamRow.extensions)
    return list(session.scalars(query.options(selectinload(RunRow.tasks), extensions)))


def _needs_sweep(session: Session, competition: CompetitionRow) -> bool:
    if not _may_have_overdue(session, competition):
        return False
    runs, stale = _open_remote_runs(session, competition), clock.now() - _STAMP_INTERVAL
    stamps = filter(None, map(_grace_counted_to, runs))
    return any(map(_overdue, runs)) or any(stamp < stale for stamp in stamps)


def _may_have_overdue(session: Session, competition: CompetitionRow) -> bool:
    """A cheap check, so that the sweep does not load every open run twice a second."""
    if any(window(competition, stage).has_closed for stage in ("practice", *SCORED_STAGES)):
        return True
    since = clock.now() - timedelta(minutes=competition.spec.idle_minutes)
    idle = select(RunTaskRow.id).where(_CAN_IDLE, RunTaskRow.active_at < since)
    return session.scalar(idle.limit(1)) is not None
