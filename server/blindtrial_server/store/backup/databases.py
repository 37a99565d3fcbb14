"""A consistent copy of a database that is in use, and its way back."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_server.database_url import is_sqlite, read_url, sqlite_file
from blindtrial_server.settings import Settings
from blindtrial_server.store.backup import postgres
from blindtrial_server.store.disk import flush


def dump(settings: Settings, copy: Path) -> None:
    if not (path := _file(settings)):
        return postgres.dump(settings, copy)
    if not path.is_file():
        raise InputError(f"There is no database at {path}. Name the server's folder with --home.")
    try:
        # All pages in one step are one snapshot, and in WAL mode that holds up no writer.
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(f"Cannot copy the database {path}: {error}.") from error


def require_empty(settings: Settings) -> None:
    path = _file(settings)
    if path.exists() if path else postgres.has_tables(settings):
        raise InputError("That database is in use. Restore into a new, empty one.")


def load(settings: Settings, copy: Path) -> None:
    if not (path := _file(settings)):
        return postgres.load(settings, copy)
    shutil.move(copy, path)
    flush(path, path.parent)


def _file(settings: Settings) -> Path | None:
    url = read_url(settings.database)
    return sqlite_file(url) if is_sqlite(url) else None
