"""Migrations on both databases, and two servers on one PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

import blindtrial
from blindtrial_envs.errors import InputError
from blindtrial_server.serving import WebServer
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import Row
from tests.support.agents import Wobbly
from tests.support.jobs import EASY, ended, small, submit
from tests.support.postgres import postgres_url
from tests.support.proxy import Proxy
from tests.support.server import ServerProcess, car_competition, ok, refused, serving


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = postgres_url(tmp_path) if request.param == "postgresql" else None
    with closing(Database(Settings(home=tmp_path, database_url=url))) as database:
        assert database.engine.name == request.param
        yield database


def test_migrated_tables_equal_the_declared_ones(database):
    for _ in range(2):
        database.migrate()
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_rows_written_under_the_first_revision_survive_every_later_one(database):
    config = Config()
    config.set_main_option("script_location", "blindtrial_migrations:")
    with database.write_connection() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for insert in (
            "competitions (id, slug, secret, commitment, revision, created_at, spec_json) "
            "VALUES (1, 'car', '', '', 0, '2027-01-01', '{}')",
            "teams (id, competition_id, name, folded_name, baseline, disqualified, created_at) "
            "VALUES (1, 1, 'a', 'a', false, false, '2027-01-01')",
            "runs (id, team_id, stage, play, status, lanes, seed, created_at) "
            "VALUES ('r', 1, 'test', 'remote', 'open', 1, 0, '2027-01-01')",
            "run_tasks (run_id, name, fence, active_at, finished, progress, log_parts, log_capped, "
            "failures) VALUES ('r', 'car', 0, '2027-01-01', false, 0, '[]', false, '{}')",
        ):
            connection.execute(text(f"INSERT INTO {insert}"))
    database.migrate()
    with database.write() as session:
        assert (
            session.scalar(text("SELECT name FROM run_tasks JOIN runs ON runs.id = run_id"))
            == "car"
        )
    with pytest.raises(IntegrityError), database.write() as session:
        session.execute(text("DELETE FROM runs"))


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("mysql://somewhere/blindtrial", "must start with postgresql://"),
        ("blindtrial.db", "Cannot open the database"),
        ("postgres://user:hunter2@/blindtrial?host={}", "Cannot open the database"),
    ],
)
def test_a_database_that_cannot_be_opened_gets_one_message(tmp_path, url, words):
    with pytest.raises(InputError, match=words) as raised:
        WebServer(Settings(home=tmp_path, port=0, database_url=url.format(tmp_path)))
    assert "hunter2" not in str(raised.value)


def test_a_locked_postgresql_gives_503_and_not_a_request_that_hangs(tmp_path):
    with serving(tmp_path, database_url=postgres_url(tmp_path), database_wait_seconds=0.2) as host:
        team = host.team(host.create())
        with host.session() as session:
            session.execute(text("SELECT id FROM competitions FOR UPDATE"))
            refused(team.ask(), 503, "storage_unavailable")
        ok(team.ask())


def test_two_servers_start_at_once_and_a_run_outlives_the_one_that_is_killed(tmp_path, hosting):
    home = tmp_path / "home"
    url, env = postgres_url(home), {"BLINDTRIAL_JOB_LEASE_SECONDS": "2"}
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        starts = [
            pool.submit(ServerProcess, home, "--workers", "1", database_url=url, env=env)
            for _ in range(2)
        ]
        first, second = [stack.enter_context(start.result()) for start in starts]
        file = car_competition(EASY)
        slug = first.create(file)
        team = second.team(slug)
        uploader = second.team(second.create(small(lanes=2)))
        hosted = submit(uploader, "Slow", "test")

        class Killer(Wobbly):
            def end(self, reward, observation, terminated):
                if first.process.poll() is None and team.quota("test")["used"]:
                    first.kill()

        proxy = stack.enter_context(Proxy(first.port, second.port))
        result = team.run(Killer, "test", url=proxy.url)
        assert first.process.poll() is not None
        local = blindtrial.evaluate(file, Wobbly, stage="test", secret=second.secret(slug))
        assert result.scores["car"].tolist() == local.scores["car"].tolist()
        assert team.quota("test")["used"] == 1
        assert ended(uploader, hosted)["status"] == "finished"
