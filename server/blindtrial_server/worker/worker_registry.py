"""Which workers are alive, and whether any of them can host an agent."""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.store.tables import WorkerRow

REPORT_SECONDS = 5.0
_SILENCE = timedelta(seconds=30)


def alive() -> ColumnElement[bool]:
    return WorkerRow.seen_at > clock.now() - _SILENCE


def report(session: Session, worker_id: str, name: str, slots: int, problem: str | None) -> None:
    worker = WorkerRow(id=worker_id, name=name, slots=slots, problem=problem, seen_at=clock.now())
    session.merge(worker)


def remove(session: Session, worker_id: str) -> None:
    """Remove this worker, and those that were killed long ago."""
    forgotten = WorkerRow.seen_at < clock.now() - timedelta(days=1)
    session.execute(delete(WorkerRow).where((WorkerRow.id == worker_id) | forgotten))


def hosting_problem(session: Session, own_id: str | None, own_problem: str | None) -> str | None:
    """Why no worker can host agents. With no worker at all, uploads wait for one to come."""
    others = select(WorkerRow.problem).where(alive(), WorkerRow.id != own_id)
    problems = [*([own_problem] if own_id else []), *session.scalars(others)]
    return problems[0] if problems and all(problems) else None
