"""Every use case takes a `User` first, and opens its transaction through it:

with user.as_organizer().locking(slug) as (session, competition):
    competition.closed_at = clock.now()
    user.audit(session, "close", competition)
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import pydantic_core
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.protocol.tokens import without_tokens
from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.contest.callers import Caller, identify
from blindtrial_server.contest.installs import Installs
from blindtrial_server.contest.preparations import Preparations
from blindtrial_server.contest.runs import find_run
from blindtrial_server.contest.seal import note_unsealing
from blindtrial_server.errors import refusal
from blindtrial_server.remote.live_tasks import LiveTasks
from blindtrial_server.settings import Settings
from blindtrial_server.store.bundles import Bundles
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import AuditRow, CompetitionRow, RunRow
from blindtrial_server.store.videos import Videos
from blindtrial_server.worker.worker import Worker


@dataclass(frozen=True)
class Context:
    """What one server process shares between requests."""

    settings: Settings
    database: Database
    live_tasks: LiveTasks
    boards: BoardCache
    worker: Worker | None
    videos: Videos
    bundles: Bundles = field(default_factory=Bundles)
    installs: Installs = field(default_factory=Installs)
    preparations: Preparations = field(default_factory=Preparations)


@dataclass(frozen=True)
class User(Caller):
    """A caller, with the server that they call."""

    server: Context = field(kw_only=True)

    def as_organizer(self) -> Self:
        """Refuse anyone else."""
        if self.organizer is None:
            raise self.lacks("an organizer's token")
        return self

    @contextmanager
    def reading(self, slug: str) -> Iterator[tuple[Session, CompetitionRow]]:
        with self.server.database.read() as session:
            yield session, find_competition(session, slug)

    @contextmanager
    def locking(self, slug: str) -> Iterator[tuple[Session, CompetitionRow]]:
        """A transaction that writes, under the competition's lock."""
        with self.server.database.write() as session:
            yield session, find_competition(session, slug, lock=True)

    @contextmanager
    def reading_run(self, run_id: str) -> Iterator[tuple[Session, RunRow]]:
        """Only the run's team and organizers find it."""
        with self.server.database.read() as session:
            yield session, find_run(session, run_id, self)

    @contextmanager
    def locking_run(self, run_id: str) -> Iterator[tuple[Session, RunRow]]:
        with self.server.database.write() as session:
            yield session, find_run(session, run_id, self, lock=True)

    def audit(
        self, session: Session, action: str, competition: CompetitionRow | None, **details: Any
    ) -> None:
        """Log an action such as `refund` in its own transaction, so that neither exists alone.

        Details that are None are left out.
        """
        given = {name: value for name, value in details.items() if value is not None}
        # Someone will paste a token into a reason.
        text = without_tokens(pydantic_core.to_json(given).decode())
        entry = AuditRow(organizer=self.organizer, action=action, details=json.loads(text))
        entry.competition = competition
        session.add(entry)


def find_user(server: Context, token_hash: str | None) -> User:
    if token_hash is None:
        return User(server=server)
    with server.database.read() as session:
        caller = identify(session, token_hash)
    return User(caller.organizer, caller.team_id, server=server)


def find_competition(session: Session, slug: str, *, lock: bool = False) -> CompetitionRow:
    """Whatever admits, charges or ends a run takes the `lock` first, so that these take turns.

    Taking it also records that the test board is unsealed, before a change can hide that.
    """
    query = select(CompetitionRow).filter_by(slug=slug)
    if lock:
        # The session may hold the row as it was before the lock.
        query = query.with_for_update().execution_options(populate_existing=True)
    # PostgreSQL refuses to look for text with a NUL in it.
    found = session.scalars(query).first() if slug.isprintable() else None
    if found is None:
        raise refusal(404, "competition_not_found", f"There is no competition {slug!r:.80}.")
    if lock and found.is_readable:
        note_unsealing(session, found)
    return found
