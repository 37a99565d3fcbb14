"""A PostgreSQL backup restores on the server that it came from, whatever client is installed.

BLINDTRIAL_TEST_NEWER_CLIENT names the `bin` folder of a client that is newer than the server.
"""

import json
import os
import subprocess
import zipfile
from contextlib import closing

import psycopg
import pytest

from blindtrial_envs.errors import InputError
from blindtrial_server.settings import Settings
from blindtrial_server.store.backup.archive import back_up, restore
from blindtrial_server.store.database import Database
from tests.support.agents import push
from tests.support.postgres import postgres_url
from tests.support.server import car_competition, serving


def settings_in(home):
    return Settings(home=home, database_url=postgres_url(home))


def contents(settings):
    """Every row, sequence and constraint, as PostgreSQL itself lists them."""
    with psycopg.connect(settings.database_url) as connection:

        def rows(query):
            return sorted(connection.execute(query).fetchall(), key=str)

        tables = rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {table: rows(f"SELECT t::text FROM {table} t") for (table,) in tables} | {
            "sequences": rows("SELECT sequencename, last_value FROM pg_sequences"),
            "constraints": rows("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint"),
        }


def execute(settings, statements):
    with psycopg.connect(settings.database_url) as connection:
        connection.execute(statements)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    settings = settings_in(tmp_path_factory.mktemp("source") / "home")
    awkward = "猫\t'\n\\.\nCOPY public.teams (id) FROM stdin;\n"
    with serving(settings.home, database_url=settings.database_url, workers=0) as host:
        slug = host.create(car_competition(description=awkward))
        host.team(slug, "猫 \\N").run(push, "test")
        host.team(slug).open("test").play(push, until=5)
    return settings


@pytest.fixture(params=["installed", "newer"])
def client(request, monkeypatch):
    if request.param == "newer":
        if not (folder := os.environ.get("BLINDTRIAL_TEST_NEWER_CLIENT")):
            pytest.skip("BLINDTRIAL_TEST_NEWER_CLIENT is not set")
        monkeypatch.setenv("PATH", folder, prepend=os.pathsep)


def zipped(path, database, version):
    about = {"format": version, "made_at": "2026-12-01T00:00:00+00:00", "database": "postgresql"}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("backup.json", json.dumps(about))
        archive.writestr("database", database)
        archive.writestr("admin-token", "token\n")
    return path


def first_format(settings, path):
    """A backup as version 0.1.0 made it."""
    dump = ["pg_dump", "--format=custom", "--no-owner", settings.database_url]
    return zipped(path, subprocess.run(dump, check=True, capture_output=True).stdout, 1)


def test_a_backup_restores_whichever_client_is_installed(source, client, tmp_path):
    back_up(source, tmp_path / "all.zip")
    restore(new := settings_in(tmp_path / "new"), tmp_path / "all.zip")
    assert contents(new) == contents(source)


def test_a_backup_restores_with_no_client_at_all(source, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    back_up(source, tmp_path / "all.zip")
    restore(new := settings_in(tmp_path / "new"), tmp_path / "all.zip")
    assert contents(new) == contents(source)


def test_a_backup_that_pg_dump_made_restores(source, client, tmp_path):
    restore(new := settings_in(tmp_path / "new"), first_format(source, tmp_path / "old.zip"))
    assert contents(new) == contents(source)


def test_a_backup_of_an_older_revision_restores_as_it_was_and_is_migrated(client, tmp_path):
    old = settings_in(tmp_path / "old")
    with closing(Database(old)) as database, database.write_connection() as connection:
        database.upgrade(connection, "0004")
    execute(old, "INSERT INTO organizers (name, token_hash, created_at) VALUES ('Ada', '', now())")
    before = contents(old)
    execute(old, "CREATE SCHEMA other; CREATE TABLE other.organizers AS SELECT 1 AS stranger")
    restore(new := settings_in(tmp_path / "new"), first_format(old, tmp_path / "old.zip"))
    assert contents(new) == before
    with serving(new.home, database_url=new.database_url, workers=0) as host:
        assert "Ada" in host.admin.get("/organizers").text


def test_a_backup_that_pg_dump_made_says_what_it_needs(source, tmp_path, monkeypatch):
    path = first_format(source, tmp_path / "old.zip")
    with zipfile.ZipFile(path) as archive:
        future = b"PGDMP\x01\x63" + archive.read("database")[7:]
    with pytest.raises(InputError, match=r"at least as new.*unsupported version"):
        restore(settings_in(tmp_path / "new"), zipped(tmp_path / "future.zip", future, 1))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs a pg_restore.*none on PATH"):
        restore(settings_in(tmp_path / "new"), path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"(version_num) FROM stdin;\n", b"(version_num) FROM stdin;\n9", "revision"),
        (b"COPY public.teams", b"COPY public.other", "foreign key"),
        (b"alembic_version", b"other", "no tables of a Blindtrial server"),
    ],
)
def test_a_restore_that_fails_leaves_the_database_empty(source, tmp_path, old, new, cause):
    back_up(source, whole := tmp_path / "all.zip")
    with zipfile.ZipFile(whole) as archive:
        bad = zipped(tmp_path / "bad.zip", archive.read("database").replace(old, new), 2)
    with pytest.raises(InputError, match=cause):
        restore(target := settings_in(tmp_path / "new"), bad)
    restore(target, whole)


def test_a_database_that_no_server_has_used_is_not_backed_up(source, tmp_path):
    empty = Settings(home=source.home, database_url=postgres_url(tmp_path))
    with pytest.raises(InputError, match="No server has used that database"):
        back_up(empty, tmp_path / "all.zip")
