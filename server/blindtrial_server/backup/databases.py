"""A consistent copy of a database that is in use, and its way back."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlencode

from sqlalchemy import URL

from blindtrial_envs.errors import InputError
from blindtrial_server.database_url import is_sqlite, sqlite_file


def dump(url: URL, copy: Path) -> None:
    if not is_sqlite(url):
        _run(url, "pg_dump", "--format=custom", "--no-owner", f"--file={copy}")
        return
    path = sqlite_file(url)
    if not path.is_file():
        raise InputError(f"There is no database at {path}. Name the server's folder with --home.")
    try:
        # All pages in one step are one snapshot, and in WAL mode that holds up no writer.
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(f"Cannot copy the database {path}: {error}.") from error


def require_empty(url: URL) -> None:
    if is_sqlite(url):
        in_use = sqlite_file(url).exists()
    else:
        count = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()"
        in_use = _run(url, "psql", "--no-psqlrc", "-At", "--command", count).strip() != "0"
    if in_use:
        raise InputError("That database is in use. Restore into a new, empty one.")


def load(url: URL, copy: Path) -> None:
    if is_sqlite(url):
        shutil.move(copy, sqlite_file(url))
    else:
        _run(url, "pg_restore", "--no-owner", "--no-privileges", "--single-transaction", str(copy))


def _run(url: URL, program: str, *arguments: str) -> str:
    if shutil.which(program) is None:
        raise InputError(
            f"This needs PostgreSQL's {program}, at least as new as its server. "
            "On Debian: apt install postgresql-client"
        )
    # Every user of a machine can read a command line, so the password goes beside it.
    query = dict(url.query)
    secret = query.pop("password", url.password)
    password = {"PGPASSWORD": str(secret)} if secret else {}
    place = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    # SQLAlchemy would write a space as +, which libpq leaves as it is.
    address = f"{place}?{urlencode(query, doseq=True, quote_via=quote)}"
    done = subprocess.run(
        [program, "--no-password", f"--dbname={address}", *arguments],
        env={**os.environ, **password},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise InputError(f"{program} failed: {done.stderr.strip()}")
    return done.stdout
