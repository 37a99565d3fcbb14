"""Connections, transactions and migrations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from blindtrial_server.settings import Settings


class Database:
    def __init__(self, settings: Settings) -> None:
        url = make_url(settings.database)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._wait = settings.database_wait_seconds
        self._info = {"allowed_modules": settings.allowed_modules}
        # Parameters stay out of errors and logs: they hold secrets and snapshots.
        self.engine = create_engine(
            url,
            hide_parameters=True,
            pool_size=10,
            max_overflow=70,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": self._wait, "isolation_level": None} if self.is_sqlite else {},
        )
        # SQLite makes a waiting writer poll, so a busy stream would starve it. This lock queues.
        self._write_turn = threading.Lock()
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self.engine.connect() as connection:
            self._begin(connection, "BEGIN")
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

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "blindtrial_migrations:")
        with self.write_connection() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()

    def _session(self, connection: Connection) -> Session:
        return Session(connection, info=self._info, expire_on_commit=False)

    def _begin(self, connection: Connection, *sqlite_statements: str) -> None:
        connection.begin()
        if self.is_sqlite:
            for statement in sqlite_statements:
                connection.exec_driver_sql(statement)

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


def _configure_sqlite(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
