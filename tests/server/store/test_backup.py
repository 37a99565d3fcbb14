import stat
import threading

import pytest

from blindtrial_envs.errors import InputError
from blindtrial_server.settings import Settings
from blindtrial_server.store.backup.archive import back_up, restore
from tests.support.agents import push
from tests.support.commands import command
from tests.support.organizing import cli, cli_json, reveal
from tests.support.postgres import postgres_url
from tests.support.server import ok, serving, wait_until


def sqlite_in(home):
    return Settings(home=home, database_url="")


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """Made while one run is half played and more teams are being added."""
    folder = tmp_path_factory.mktemp("backup")
    with serving(folder / "home", database_url="", workers=0) as host:
        slug = host.create()
        whole = host.team(slug, "whole").run(push, "test")
        team = host.team(slug, "halfway")
        run = team.open("test")
        reply = run.play(push, until=20)
        wait_until(lambda: run.view()["tasks"][0]["saved_seq"] == 20)
        (folder / "home/submissions").mkdir(exist_ok=True)
        (folder / "home/submissions/a.zip").write_bytes(b"uploaded")
        done = threading.Event()

        def keep_writing():
            while not done.wait(0.02):
                host.team(slug)

        (writer := threading.Thread(target=keep_writing)).start()
        try:
            flags = "--home", folder / "home", "--database-url", ""
            command("blindtrial-server", "backup", folder / "all.zip", *flags)
        finally:
            done.set()
            writer.join()
    return folder / "all.zip", host.admin_token, team, run, reply, whole


def test_a_restored_server_finishes_the_run_under_way_and_its_bundle_verifies(backup, tmp_path):
    path, admin_token, team, run, reply, whole = backup
    home = tmp_path / "home"
    command("blindtrial-server", "restore", path, "--home", home, "--database-url", "")
    modes = [stat.S_IMODE(own.stat().st_mode) for own in (path, home, home / "admin-token")]
    assert modes == [0o600, 0o700, 0o600]
    assert (home / "submissions/a.zip").read_bytes() == b"uploaded"
    with serving(home, database_url="", workers=0) as host:
        assert host.admin_token == admin_token
        run.http = host.http(team.token)
        run.play(push, reply)
        assert run.view()["scores"]["car"] == whole.scores["car"].tolist()
        host.close_competition(team.slug), ok(reveal(host, team.slug))
        cli("export", team.slug, "--bundle", "--out", tmp_path / "b.zip", env=host.env())
    assert cli_json("verify", tmp_path / "b.zip")["entries"] == 2


def test_neither_command_overwrites_anything(backup, tmp_path):
    path, home = backup[0], backup[0].with_name("home")
    with pytest.raises(InputError, match="is in use"):
        restore(sqlite_in(home), path)
    elsewhere = Settings(home=tmp_path / "new", database_url=f"sqlite:///{home}/blindtrial.db")
    with pytest.raises(InputError, match="database is in use"):
        restore(elsewhere, path)
    with pytest.raises(InputError, match="replaces nothing"):
        back_up(sqlite_in(home), path)
    with pytest.raises(InputError, match="No server has run"):
        back_up(sqlite_in(tmp_path), tmp_path / "empty.zip")
    assert not any(tmp_path.iterdir())


def test_a_damaged_backup_is_refused_and_leaves_the_home_empty(backup, tmp_path):
    content = backup[0].read_bytes().replace(b"uploaded", b"uploadex")
    (damaged := tmp_path / "damaged.zip").write_bytes(content)
    with pytest.raises(InputError, match=r"not a whole backup.*a\.zip"):
        restore(sqlite_in(tmp_path / "home"), damaged)
    restore(sqlite_in(tmp_path / "home"), backup[0])


def test_a_postgresql_server_is_restored_into_an_empty_database_only(tmp_path):
    old, new = (
        Settings(home=home, database_url=postgres_url(home))
        for home in (tmp_path / "old", tmp_path / "new")
    )
    with serving(old.home, database_url=old.database_url, workers=0) as host:
        team = host.team(host.create())
        scores = team.run(push, "test").scores["car"].tolist()
        back_up(old, path := tmp_path / "all.zip")
    with pytest.raises(InputError, match="restore it with --database-url"):
        restore(sqlite_in(new.home), path)
    with pytest.raises(InputError, match="database is in use"):
        restore(Settings(home=new.home, database_url=old.database_url), path)
    restore(new, path)
    with serving(new.home, database_url=new.database_url, workers=0) as host:
        host.team(team.slug, "added since"), host.close_competition(team.slug)
        [entry] = ok(host.visitor.get(f"/competitions/{team.slug}/scores?stage=test"))["items"]
    assert entry["scores"] == {"car": scores}
