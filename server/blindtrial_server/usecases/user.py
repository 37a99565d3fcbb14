"""Every use case takes a `User` first, and opens its transaction through it:

with user.as_organizer().locking(slug) as (session, competition):
    competition.closed_at = clock.now()
    user.audit(session, "close", competition)
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pydantic_core
from sqlalchemy import Select, select
from sqlalchemy.orm import QueryableAttribute, Session

from blindtrial_eval.protocol.tokens import without_tokens
from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.contest.callers import Caller, identify_all
from blindtrial_server.contest.installs import Installs
from blindtrial_server.contest.preparations import Preparations
from blindtrial_server.contest.runs import find_run
from blindtrial_server.contest.seal import note_unsealing
from blindtrial_server.contest.series import lock_competitions, lock_enrolment
from blindtrial_server.errors import refusal
from blindtrial_server.remote.live_tasks import LiveTasks
from blindtrial_server.settings import Settings
from blindtrial_server.store.batches import Batches
from blindtrial_server.store.bundles import Bundles
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import AuditRow, CompetitionRow, RunRow, SeriesRow
from blindtrial_server.store.videos import Videos
from blindtrial_server.worker.worker import Worker

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """What one server process shares between requests."""

    settings: Settings
    database: Database
    live_tasks: LiveTasks
    boards: BoardCache
    worker: Worker | None
    videos: Videos
    batches: Batches = field(default_factory=Batches)
    bundles: Bundles = field(default_factory=Bundles)
    installs: Installs = field(default_factory=Installs)
    preparations: Preparations = field(default_factory=Preparations)


@dataclass(frozen=True)
class User(Caller):
    """A caller, with the server that they call."""

    server: Context = field(kw_only=True)

    def as_staff(self) -> "Staff":
        """Refuse anyone but an organizer or an assistant."""
        if self.staff is None:
            raise self.lacks("an organizer's token")
        return Staff(**vars(self))

    def as_organizer(self) -> "Staff":
        """Refuse anyone else, an assistant too."""
        if self.role == "assistant":
            raise self.lacks("an organizer's token: an assistant may watch, extend and refund")
        return self.as_staff()

    def as_server_organizer(self) -> "Staff":
        """For what belongs to no series."""
        staff = self.as_organizer()
        if not self.organizes_server:
            raise self.lacks("the token of an organizer who is not limited to some series")
        return staff

    def competition(self, session: Session, slug: str, *, lock: bool = False) -> CompetitionRow:
        return find_competition(session, slug, lock=lock)

    @contextmanager
    def reading(self, slug: str) -> Iterator[tuple[Session, CompetitionRow]]:
        with self.server.database.read() as session:
            yield session, self.competition(session, slug)

    @contextmanager
    def locking(self, slug: str) -> Iterator[tuple[Session, CompetitionRow]]:
        """A transaction that writes, under the competition's lock."""
        with self.server.database.write() as session:
            yield session, self.competition(session, slug, lock=True)

    @contextmanager
    def locking_series(self, slug: str) -> Iterator[tuple[Session, CompetitionRow]]:
        """As `locking`, with the locks that a change to the series' teams or people needs."""
        with self.server.database.write() as session:
            lock_enrolment(session)
            competition = self.competition(session, slug)
            lock_competitions(session, competition.series)
            for own in competition.series.competitions:
                if own.is_readable:
                    note_unsealing(session, own)
            yield session, competition

    @contextmanager
    def reading_run(self, run_id: str) -> Iterator[tuple[Session, RunRow]]:
        """Only the run's team and staff find it."""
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
        who = self.staff or "A student"
        entry = AuditRow(organizer=who, action=action, details=json.loads(text))
        entry.competition = competition
        entry.series_id = competition.series.id if competition else None
        session.add(entry)


class Staff(User):
    """A user who acts as staff, and so is refused every competition outside their series."""

    def competition(self, session: Session, slug: str, *, lock: bool = False) -> CompetitionRow:
        competition = super().competition(session, slug, lock=lock)
        self.require_series(competition.series.name)
        return competition

    def require_competition(self, slug: str) -> None:
        with self.server.database.read() as session:
            self.competition(session, slug)

    def require_series(self, name: str | None) -> None:
        if not self.is_staff_in(name):
            own = ", ".join(sorted(self.series or ()))
            other = f"not of {name!r:.80}" if name else "and this is in no series"
            raise refusal(403, "forbidden", f"You are staff of the series {own}, {other}.")

    def within_series(self, query: Select[T], series_id: QueryableAttribute[Any]) -> Select[T]:
        """Keep the rows whose `series_id` is one of theirs."""
        if self.series is None:
            return query
        own = select(SeriesRow.id).where(SeriesRow.name.in_(self.series))
        return query.where(series_id.in_(own))


async def find_user(server: Context, token_hash: str | None) -> User:
    if token_hash is None:
        return User(server=server)

    def identify(token_hashes: list[str]) -> list[Caller | Exception]:
        with server.database.read() as session:
            return identify_all(session, token_hashes)

    caller: Caller = await server.batches.run("identify", identify, token_hash)
    return User(**vars(caller), server=server)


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
