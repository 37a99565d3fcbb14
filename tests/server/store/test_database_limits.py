"""Where SQLite and PostgreSQL, as their manuals describe them, could surprise the server."""

import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import DBAPIError

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.contest.callers import ensure_admin, hash_token
from blindtrial_server.replies import as_refusal
from blindtrial_server.serving import WebServer
from blindtrial_server.settings import Settings
from blindtrial_server.store.action_logs import discard_spent_logs
from blindtrial_server.store.backup.archive import back_up, restore
from blindtrial_server.store.database import Database
from blindtrial_server.usecases.sessions import new_link, use_link
from tests.support.postgres import postgres_url


def opened(home, url=""):
    return closing(Database(Settings(home=home, database_url=url)))


def prepare(database, home):
    """Return the admin's token."""
    database.migrate()
    with database.write() as session:
        ensure_admin(session, home / "admin-token")
    return (home / "admin-token").read_text().strip()


@pytest.mark.parametrize("name", ["why?", "100%41"])
def test_the_database_is_in_the_home_whatever_that_is_called(tmp_path, name):
    (home := tmp_path / name).mkdir()
    with opened(home) as database:
        database.migrate()
    assert list(tmp_path.rglob("*")) == [home, home / "blindtrial.db"]


def test_a_database_file_is_hidden_from_agents_however_its_url_spells_it(tmp_path):
    settings = Settings(database_url=f"sqlite+pysqlite:///{tmp_path}/a%20b.db")
    with closing(Database(settings)) as database:
        database.migrate()
    [file] = tmp_path.iterdir()
    assert file in settings.hidden_from_agents


@pytest.mark.parametrize(
    "url",
    ["sqlite://", "sqlite:///:memory:", "postgresql://user:hunter2@/name?port=x:y", "x://a:b"],
)
def test_a_url_that_names_no_lasting_database_gets_one_message(tmp_path, url):
    with pytest.raises(InputError, match="Cannot open the database") as raised:
        WebServer(Settings(home=tmp_path, port=0, database_url=url))
    assert "hunter2" not in str(raised.value)


def test_a_sign_in_link_works_once_on_an_sqlite_without_returning(tmp_path):
    """RETURNING came with 3.35, and Debian 11 and Red Hat 9 have 3.34."""
    statements = []
    with opened(tmp_path) as database:
        token = prepare(database, tmp_path)
        with database.write() as session:
            key = new_link(session, token).partition("#")[2]
        event.listen(database.engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
        with database.write() as session:
            assert use_link(session, key) == hash_token(token)
            with pytest.raises(RefusedError, match="has been used"):
                use_link(session, key)
    assert statements and "RETURNING" not in "".join(statements)


def test_a_thousand_logs_are_looked_up_within_the_999_variables_of_an_old_sqlite(tmp_path):
    for number in range(1000):
        (tmp_path / "actions" / str(number)).mkdir(parents=True)
    with opened(tmp_path) as database:
        limit = sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999
        event.listen(database.engine, "connect", lambda own, _: own.setlimit(*limit))
        database.migrate()
        discard_spent_logs(database, tmp_path / "actions")
    assert len(list((tmp_path / "actions").iterdir())) == 1000


def test_a_postgresql_that_has_become_a_standby_is_a_passing_fault(tmp_path):
    url = f"{postgres_url(tmp_path)}&options=-c%20default_transaction_read_only%3Don"
    with opened(tmp_path, url) as database, pytest.raises(DBAPIError, match="read-only") as raised:
        database.migrate()
    assert as_refusal(raised.value).code == "storage_unavailable"


def test_a_transaction_that_postgresql_ended_as_idle_is_a_passing_fault(tmp_path):
    with opened(tmp_path, postgres_url(tmp_path)) as database:
        with pytest.raises(DBAPIError) as raised, database.write() as session:
            session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 1"))
            for _ in range(100):
                time.sleep(0.05)
                session.execute(text("SELECT 1"))
        assert as_refusal(raised.value).code == "storage_unavailable"
        with database.write() as session:
            assert session.scalar(text("SELECT 1")) == 1


def test_a_writer_sees_what_was_committed_while_it_waited_whatever_the_default(tmp_path):
    """Quotas are counted after the competition's lock is taken, and must not be counted stale."""
    default = r"-c%20default_transaction_isolation%3Drepeatable\%20read"
    with opened(tmp_path, f"{postgres_url(tmp_path)}&options={default}") as database:
        with database.write() as session:
            session.execute(text("CREATE TABLE runs (id int)"))
        with database.read():
            pass
        with database.write() as waiting:
            assert waiting.scalar(text("SELECT count(*) FROM runs")) == 0
            with database.write() as quicker:
                quicker.execute(text("INSERT INTO runs VALUES (1)"))
            assert waiting.scalar(text("SELECT count(*) FROM runs")) == 1


def test_a_silent_postgresql_is_given_up_unless_the_url_says_otherwise(tmp_path):
    url = f"{postgres_url(tmp_path)}&connect_timeout=33"
    with opened(tmp_path, url) as database, database.engine.connect() as connection:
        given = connection.connection.driver_connection.info.get_parameters()
    assert given["connect_timeout"] == "33"
    assert int(given["keepalives_idle"]) < 60 and 0 < int(given["tcp_user_timeout"]) <= 60_000


def database_encoded_as(encoding, home):
    url, name = postgres_url(home), f"{encoding.lower()}_{abs(hash(home))}"
    with opened(home, url) as database, database.engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").execute(
            text(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        )
        return database.engine.url.set(database=name).render_as_string()


def test_a_postgresql_that_cannot_hold_every_name_is_refused_at_the_start(tmp_path):
    url = database_encoded_as("LATIN1", tmp_path)
    with opened(tmp_path, url) as database, pytest.raises(InputError, match=r"LATIN1.*UTF8"):
        database.migrate()


def test_a_postgresql_without_an_encoding_keeps_every_name(tmp_path):
    url = database_encoded_as("SQL_ASCII", tmp_path)
    with opened(tmp_path, url) as database:
        database.migrate()
        with database.read() as session:
            assert session.scalar(text("SELECT :name"), {"name": "猫"}) == "猫"


def test_a_backup_takes_every_url_that_the_server_takes(tmp_path):
    old = postgres_url(tmp_path).replace("postgresql:", "postgres:")
    old += "&options=-c%20lock_timeout%3D9000"
    with opened(tmp_path, old) as database:
        token = prepare(database, tmp_path)
    back_up(Settings(home=tmp_path, database_url=old), path := tmp_path / "all.zip")
    new = postgres_url(home := tmp_path / "new")
    restore(Settings(home=home, database_url=new), path)
    with opened(home, new) as database, database.read() as session:
        assert session.scalar(text("SELECT token_hash FROM organizers")) == hash_token(token)
