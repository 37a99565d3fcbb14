"""Copies a PostgreSQL database's rows, over the server's own connection.

`pg_dump` is not used: what it writes may not load into an older server, even the one it came from.
The copy is in the form of `pg_dump --data-only`, so `psql` can read it. It holds no schema, because
it names its revision, and the migrations make that revision's tables.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, inspect

from blindtrial_envs.errors import InputError
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database, opening

_NAME = r'"(?:[^"]|"")+"|[^\s".]+'
_COPY = re.compile(rf"COPY ({_NAME})\.({_NAME}) \(((?:{_NAME}| )+)\) FROM stdin;\n")
_SETVAL = re.compile(
    rf"SELECT pg_catalog\.setval\('({_NAME})\.({_NAME})', (\d+), (true|false)\);\n"
)
_END_OF_ROWS = b"\\.\n"
_ARCHIVE = b"PGDMP"

_SCHEMA = "SELECT quote_ident(current_schema())"
_TABLES = """
    SELECT quote_ident(relname), string_agg(quote_ident(attname), ', ' ORDER BY attnum)
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = quote_ident(current_schema())::regnamespace AND relkind = 'r'
        AND attnum > 0 AND NOT attisdropped
    GROUP BY relname ORDER BY relname
"""
_SEQUENCES = """
    SELECT quote_ident(sequencename), last_value FROM pg_sequences
    WHERE schemaname = current_schema()
"""
_FOREIGN_KEYS = """
    SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid)
    FROM pg_constraint
    WHERE contype = 'f' AND connamespace = quote_ident(current_schema())::regnamespace
"""


class _Table(NamedTuple):
    """Names are quoted as SQL needs them."""

    schema: str
    name: str
    columns: str
    rows: Iterator[bytes]


class _Sequence(NamedTuple):
    schema: str
    name: str
    value: int
    used: bool


def dump(settings: Settings, copy: Path) -> None:
    with _opened(settings) as database, database.read() as session, copy.open("wb") as file:
        cursor = _cursor(session.connection())
        [schema] = cursor.execute(_SCHEMA).fetchone()
        tables = dict(cursor.execute(_TABLES).fetchall())
        if "alembic_version" not in tables:
            raise InputError("No server has used that database. Check --database-url.")
        for table, columns in tables.items():
            file.write(f"COPY {schema}.{table} ({columns}) FROM stdin;\n".encode())
            with cursor.copy(f"COPY {table} ({columns}) TO STDOUT") as rows:
                file.writelines(rows)
            file.write(_END_OF_ROWS)
        for name, value in cursor.execute(_SEQUENCES).fetchall():
            if value is not None:
                file.write(
                    f"SELECT pg_catalog.setval('{schema}.{name}', {value}, true);\n".encode()
                )


def has_tables(settings: Settings) -> bool:
    with _opened(settings) as database, database.read() as session:
        return bool(inspect(session.connection()).get_table_names())


def load(settings: Settings, copy: Path) -> None:
    """All or nothing. Tables that the migrations do not make are another program's, and skipped."""
    with copy.open("rb") as file:
        if file.read(len(_ARCHIVE)) == _ARCHIVE:
            copy = _unpack_archive(copy)
    with _opened(settings) as database, database.write_connection() as connection:
        cursor = _cursor(connection)
        schema, revision = _origin(copy, cursor.execute(_SCHEMA).fetchone()[0])
        database.upgrade(connection, revision)
        tables = dict(cursor.execute(_TABLES).fetchall())
        sequences = dict(cursor.execute(_SEQUENCES).fetchall())
        # Without its foreign keys, a database takes tables in any order.
        keys = cursor.execute(_FOREIGN_KEYS).fetchall()
        for table, name, _ in keys:
            cursor.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
        cursor.execute(f"TRUNCATE {', '.join(tables)}")
        for part in _parts(copy):
            if part.schema != schema:
                continue
            if isinstance(part, _Sequence) and part.name in sequences:
                cursor.execute("SELECT setval(%s, %s, %s)", (part.name, part.value, part.used))
            elif isinstance(part, _Table) and part.name in tables:
                with cursor.copy(f"COPY {part.name} ({part.columns}) FROM STDIN") as rows:
                    for row in part.rows:
                        rows.write(row)
        for table, name, definition in keys:
            cursor.execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


@contextmanager
def _opened(settings: Settings) -> Iterator[Database]:
    with opening(), closing(Database(settings)) as database:
        import psycopg  # an extra, which `Database` has checked for

        try:
            yield database
        except psycopg.Error as error:
            # The rest of its message may quote a row.
            reason = error.diag.message_primary or error
            raise InputError(f"Cannot copy the database: {reason}.") from error


def _cursor(connection: Connection) -> Any:
    """psycopg's own, since SQLAlchemy has no COPY."""
    cursor = connection.connection.cursor()
    # Whatever the database's settings, a copy may take long and must lose no digit.
    for setting in ("statement_timeout = 0", "extra_float_digits = 3", "DateStyle = ISO"):
        cursor.execute(f"SET LOCAL {setting}")
    return cursor


def _parts(copy: Path) -> Iterator[_Table | _Sequence]:
    """Every other line is left out, such as a setting that only a newer server knows."""
    with copy.open("rb") as file:
        for line in file:
            text = line.decode(errors="replace")
            if found := _COPY.fullmatch(text):
                rows = takewhile(_END_OF_ROWS.__ne__, file)
                yield _Table(found[1], found[2], found[3], rows)
                for _ in rows:  # those that the caller did not read
                    pass
            elif found := _SETVAL.fullmatch(text):
                yield _Sequence(found[1], found[2], int(found[3]), found[4] == "true")


def _origin(copy: Path, preferred_schema: str) -> tuple[str, str]:
    """The schema and revision of the copy. `pg_dump` took every schema of a database."""
    revisions, ours = {}, []
    for part in _parts(copy):
        if isinstance(part, _Table) and part.name == "alembic_version":
            revisions[part.schema] = next(part.rows, b"").decode(errors="replace").strip()
        elif part.name == "step_digests":
            ours.append(part.schema)
    schemas = [schema for schema in ours if revisions.get(schema)]
    if preferred_schema in schemas:
        return preferred_schema, revisions[preferred_schema]
    if not schemas:
        raise InputError("The backup's database holds no tables of a Blindtrial server.")
    if len(schemas) > 1:
        raise InputError(
            f"The backup holds several servers, in the schemas {', '.join(schemas)}. Restore into "
            "a database whose search_path starts with the one that you want."
        )
    return schemas[0], revisions[schemas[0]]


def _unpack_archive(archive: Path) -> Path:
    """A backup of format 1 holds `pg_dump`'s archive, which only as new a `pg_restore` can read."""
    script, said = archive.with_suffix(".sql"), "There is none on PATH"
    if shutil.which("pg_restore"):
        command = ["pg_restore", "--data-only", f"--file={script}", str(archive)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return script
        said = f"The one on PATH said: {done.stderr.strip()}"
    raise InputError(
        "This backup was made with pg_dump, so it needs a pg_restore that is at least as new as "
        f"that pg_dump was. The database's own version does not matter. {said}."
    )
