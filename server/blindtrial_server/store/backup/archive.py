"""A backup is a zip of the database, the action logs, the uploads and the admin token.

A runtime's files count as uploads. Its packages are installed again, from its pins.
"""

import json
import os
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import URL

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.zips import refusing_damage
from blindtrial_eval.spec.runtime_files import FILES_FOLDER
from blindtrial_server import clock
from blindtrial_server.database_url import is_sqlite
from blindtrial_server.settings import Settings
from blindtrial_server.store.backup import postgres
from blindtrial_server.store.disk import flush, make_home

# Format 1 held a PostgreSQL database as `pg_dump`'s archive.
FORMAT = 2
_ABOUT = "backup.json"
_DATABASE = "database"
_KEPT = "admin-token", "actions", "submissions", FILES_FOLDER


def back_up(settings: Settings, out: Path) -> dict[str, Any]:
    """Safe while serving. The file appears only once it is whole."""
    url = settings.database
    if out.exists():
        raise InputError(f"{out} exists, and a backup replaces nothing. Name a new file.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}.")
    if not settings.admin_token_file.is_file():
        raise InputError(f"No server has run in {settings.home}. Name its folder with --home.")
    about = {"format": FORMAT, "made_at": clock.now().isoformat()}
    about["database"] = url.get_backend_name()
    with TemporaryDirectory(prefix=".backup-", dir=out.parent) as scratch:
        copy, draft = Path(scratch, _DATABASE), Path(scratch, "draft")
        # The database first: files are written before it names them, and logs only grow.
        _dump_database(settings, copy)
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
            archive.writestr(_ABOUT, json.dumps(about))
            archive.write(copy, _DATABASE, zipfile.ZIP_DEFLATED, compresslevel=1)
            for path in _kept_files(settings.home):
                with suppress(FileNotFoundError):  # such as an upload that was still arriving
                    archive.write(path, path.relative_to(settings.home))
        flush(draft, draft.parent)
        draft.rename(out)
        flush(out, out.parent)
    return {"path": str(out), "bytes": out.stat().st_size, **about}


def restore(settings: Settings, backup: Path) -> dict[str, Any]:
    """Into a new home and an empty database only, so that it can destroy nothing."""
    url, home = settings.database, settings.home
    if home.exists() and any(path.name != "lost+found" for path in home.iterdir()):
        raise InputError(f"{home} is in use: it is not empty. Restore into a new --home.")
    with _whole(backup):
        archive = zipfile.ZipFile(backup)
    with archive:
        about = _read_about(archive, backup, url)
        _require_empty_database(settings)
        make_home(home)
        home.chmod(0o700)
        # Inside the home, which may be a volume of its own.
        with TemporaryDirectory(prefix=".restore-", dir=home) as scratch:
            with _whole(backup):
                archive.extractall(scratch)
            Path(scratch, "admin-token").chmod(0o600)
            _load_database(settings, Path(scratch, _DATABASE))
            for name in _KEPT:
                if Path(scratch, name).exists():
                    Path(scratch, name).rename(home / name)
        for path in _kept_files(home):
            flush(path, home)
    return {"home": str(home), **about}


def _whole(backup: Path) -> AbstractContextManager[None]:
    return refusing_damage(f"{backup} is not a whole backup")


def _kept_files(home: Path) -> Iterator[Path]:
    for name in _KEPT:
        if (home / name).is_file():
            yield home / name
        for folder, _, names in os.walk(home / name):
            yield from (Path(folder, file) for file in sorted(names))


def _read_about(archive: zipfile.ZipFile, backup: Path, url: URL) -> dict[str, Any]:
    about: dict[str, Any] = {}
    if {_ABOUT, _DATABASE, "admin-token"} <= set(archive.namelist()):
        with _whole(backup):
            text = archive.read(_ABOUT)
        with suppress(ValidationError):
            about = TypeAdapter(dict[str, Any]).validate_json(text)
    if about.get("format", FORMAT) not in (1, FORMAT):
        raise InputError(f"{backup} has format {about['format']}; it needs a newer Blindtrial.")
    if not {"format", "database", "made_at"} <= set(about):
        raise InputError(f"{backup} was not written by blindtrial-server backup.")
    if about["database"] != url.get_backend_name():
        how = "with" if is_sqlite(url) else "without"
        raise InputError(
            f"{backup} holds a {about['database']} database; restore it {how} --database-url."
        )
    return about


def _dump_database(settings: Settings, copy: Path) -> None:
    if not (path := settings.sqlite_file):
        return postgres.dump(settings, copy)
    if not path.is_file():
        raise InputError(f"There is no database at {path}. Name the server's folder with --home.")
    try:
        # All pages in one step are one snapshot, and in WAL mode that holds up no writer.
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(f"Cannot copy the database {path}: {error}.") from error


def _require_empty_database(settings: Settings) -> None:
    path = settings.sqlite_file
    if path.exists() if path else postgres.has_tables(settings):
        raise InputError("That database is in use. Restore into a new, empty one.")


def _load_database(settings: Settings, copy: Path) -> None:
    if not (path := settings.sqlite_file):
        return postgres.load(settings, copy)
    shutil.move(copy, path)
    flush(path, path.parent)
