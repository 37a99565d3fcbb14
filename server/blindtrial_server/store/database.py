"""Connections, transactions and migrations."""

import math
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, create_engine, event
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError
from blindtrial_server.database_url import is_sqlite
from blindtrial_server.settings import Settings

_START_LOCK = int.from_bytes(b"blindtri")
# Alembic keeps its state in globals.
_MIGRATING = threading.RLock()
# Left to the system, a database that vanishes without closing its sockets is awaited for hours.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


@contextmanager
def opening() -> Iterator[None]:
    """Turn a database that cannot be opened or migrated into one message."""
    try:
        yield
    except (SQLAlchemyError, CommandError) as error:
        raise InputError(f"Cannot open the database: {getattr(error, 'orig', error)}") from error


class Database:
    def __init__(self, settings: Settings) -> None:
        url = settings.database
        self.is_sqlite = is_sqlite(url)
        self._wait = settings.database_wait_seconds
        self._info = {"host": settings.environment_host}
        options: dict[str, Any]
        if self.is_sqlite:
            options = {"connect_args": {"timeout": self._wait, "isolation_level": None}}
        elif find_spec("psycopg") is None:
            raise InputError(
                "PostgreSQL needs psycopg: install Blindtrial with its `postgres` extra."
            )
        else:
            url = url.set(query={**_LIBPQ_DEFAULTS, **url.query, "client_encoding": "utf8"})
            # Whatever the database's default: a writer must see what the lock's last holder wrote.
            options = {"isolation_level": "READ COMMITTED", "pool_pre_ping": True}
        # Parameters stay out of errors and logs: they hold secrets and snapshots.
        self.engine = create_engine(
            url, hide_parameters=True, pool_size=10, max_overflow=70, **options
        )
        # SQLite makes a waiting writer poll, so a busy stream would starve it. This lock queues.
        self._write_turn = threading.Lock()
        self._no_wait: sqlite3.Connection | None = None
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            event.listen(self.engine, "connect", self._configure_postgres)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self.engine.connect() as connection:
            if not self.is_sqlite:  # one snapshot for the whole block, as SQLite gives
                connection.execution_options(isolation_level="REPEATABLE READ")
            self._begin(connection, "BEGIN")
            if not self.is_sqlite:  # a reader locks nobody out, and an export may take long
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            with self._session(connection) as session:
                yield session

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Session]:
        """One transaction, committed unless the block raises."""
        with (
            self.write_connection(durable=durable) as connection,
            self._session(connection) as session,
        ):
            yield session
            session.flush()

    @contextmanager
    def write_connection(self, *, durable: bool = True) -> Iterator[Connection]:
        """A commit always survives a killed process; if `durable`, a power cut too."""
        with self._turn(), self.engine.connect() as connection:
            # IMMEDIATE takes the lock before the first read, or two racing checks would both pass.
            sync = f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"
            self._begin(connection, sync, "BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def write_at_once(self, statement: str, values: Mapping[str, Any]) -> int | None:
        """Commit one statement, not durably, if that needs no waiting. Return its count of rows.

        On an idle SQLite this is much quicker than a hand-over to a thread, so the event loop may
        call it. None means that nothing was written: use `write_connection`.
        """
        if not (self.is_sqlite and self._write_turn.acquire(blocking=False)):
            return None
        try:
            if self._no_wait is None:
                self._no_wait = _connect_without_waiting(str(self.engine.url.database))
            return self._no_wait.execute(statement, values).rowcount
        except sqlite3.OperationalError:
            return None
        finally:
            self._write_turn.release()

    def migrate(self) -> None:
        with _MIGRATING, self.engine.connect() as connection:
            # A process that was killed may have left a commit that is not yet on disk.
            flush = "PRAGMA synchronous = FULL", "PRAGMA wal_checkpoint(PASSIVE)"
            # SQLite alters a table by dropping it, which must not delete what refers to it.
            self._begin(connection, *flush, "PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE")
            try:
                self.upgrade(connection, "head")
                connection.commit()
            finally:
                connection.invalidate()  # so that no later transaction gets it

    def upgrade(self, connection: Connection, revision: str) -> None:
        """Bring the tables to a revision, inside the caller's transaction."""
        config = Config()
        config.set_main_option("script_location", "blindtrial_migrations:")
        config.attributes["connection"] = connection
        if not self.is_sqlite:
            _require_unicode(connection)
        with _MIGRATING:
            self.start_alone(connection)
            command.upgrade(config, revision)

    def start_alone(self, connection: Connection) -> None:
        """Make servers that start together take turns, until the transaction ends."""
        if not self.is_sqlite:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_START_LOCK})")

    def _configure_postgres(self, connection: Any, record: Any) -> None:
        settings = [f"lock_timeout = {math.ceil(self._wait * 1000)}"]
        # A process that freezes inside a transaction must not keep its competition locked.
        settings.append("idle_in_transaction_session_timeout = '1min'")
        # A database may be set up to report a commit before it is on disk.
        if connection.execute("SHOW synchronous_commit").fetchone() == ("off",):
            settings.append("synchronous_commit = on")
        # A pooler such as PgBouncer makes up the process id that it greets us with. It may give
        # each transaction another session, so neither settings nor prepared statements last.
        (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        if process == connection.info.backend_pid:
            connection.execute("; ".join(f"SET {own}" for own in settings))
        else:
            connection.prepare_threshold = None
            record.info["each_transaction"] = "; ".join(f"SET LOCAL {own}" for own in settings)
        connection.commit()

    def close(self) -> None:
        if self._no_wait:
            self._no_wait.close()
        self.engine.dispose()

    def _session(self, connection: Connection) -> Session:
        return Session(connection, info=self._info, expire_on_commit=False)

    def _begin(self, connection: Connection, *sqlite_statements: str) -> None:
        connection.begin()
        if self.is_sqlite:
            for statement in sqlite_statements:
                connection.exec_driver_sql(statement).close()
        elif settings := connection.info.get("each_transaction"):
            connection.exec_driver_sql(settings).close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self.is_sqlite:
            yield
            return
        if not self._write_turn.acquire(timeout=self._wait):
            raise PoolTimeout("the database is locked")
        try:
            yield
        finally:
            self._write_turn.release()


def _require_unicode(connection: Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second keeps whatever bytes it is given
        raise InputError(
            f"The database's encoding is {encoding}, which cannot hold every team's name. "
            "Create it with: createdb --encoding UTF8 --template template0"
        )


def _connect_without_waiting(file: str) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
    # Checkpoints wait for the disk, so they are left to other connections.
    connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")
    return connection


def _configure_sqlite(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
