"""What every released version's users have stored still opens, whole.

A failure here is a break, never something to pin again: add a migration, or read the old form too.
"""

import json
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing
from importlib.metadata import version

import pytest
from sqlalchemy import select

from blindtrial_server.settings import Settings
from blindtrial_server.store.backup.archive import restore
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import RunRow
from tests.release import killed_home
from tests.release.opening import STORED, ask, find_policy, lost, remote_tasks, versions
from tests.support.hosting import real_sandbox
from tests.support.jobs import ByHand
from tests.support.organizing import cli, cli_json, reveal
from tests.support.server import Team, ok, refused, serving, wait_until

# The changelog names this break: tune has had lanes of its own since 0.1.0, and so other means.
TUNED_MEAN = re.compile(r"\.tune .*\.(mean|held_out_mean|drop) was \S+, and is -?\d")
# And this one: a file that names no version gets the newest of a `gym:` domain. Its scores stay.
NEWEST = ".check under-way.toml --samples 1.tasks[1].version was 1, and is 2"


@pytest.fixture(params=versions(), ids=lambda folder: folder.name)
def record(request, tmp_path, monkeypatch):
    """The working folder becomes a copy of that version's files."""
    if (request.param / "lab.py").exists():
        real_sandbox()  # only there does a server or `verify` run a competition's own code
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "files"))
    return json.loads((request.param / "record.json").read_text(encoding="utf-8"))


@pytest.fixture
def host(record, tmp_path, clock):
    clock.set(record["made_at"])  # a quota depends on the week
    restore(Settings(home=tmp_path / "home"), tmp_path / "files" / "backup.zip")
    with serving(tmp_path / "home", workers=0, database_url=None) as host:
        yield host


def verification(commands):
    return next(said for typed, said in commands.items() if typed.startswith("verify "))


def test_this_version_has_its_fixtures():
    assert version("blindtrial") in [path.name for path in versions()], "run scripts/pin --stored"


def test_commands_make_the_same_of_the_files(record):
    now = {typed: cli_json(*typed.split()) for typed in record["commands"]}
    assert verification(now)["verdict"] == "verified"
    changed = [line for line in lost(record["commands"], now) if not TUNED_MEAN.match(line)]
    assert changed in ([], [NEWEST])


def test_the_server_shows_all_that_it_showed(record, host):
    now = {request: ask(host, record["tokens"], request) for request in record["replies"]}
    assert list(lost(record["replies"], now)) == []
    assert "Équipe" in host.visitor.get(f"{host.url}/competitions/finished").text


def test_its_logs_still_make_a_bundle_that_verifies(record, host):
    cli("export", "finished", "--bundle", "--out", "again.zip", env=host.env())
    commitment = verification(record["commands"])["commitment"]
    assert cli_json("verify", "again.zip", "--commitment", commitment)["verdict"] == "verified"


def test_tokens_invites_and_fetched_files_are_still_ours(record, host):
    again = cli_json(
        "teams", "import", "finished", "roster.csv", "--out", "tokens.csv", env=host.env()
    )
    assert (again["new_students"], again["missing_tokens"]) == (0, [])
    cli("teams", "join", "under-way", "late", "--code", record["invite"], env=host.env())
    cli("fetch", "finished", "--out", "fetched.toml", env=host.env())


def resume(record, host):
    """As a client does after a restart, and return the run's view."""
    left = record["remote"]
    team, seq = Team(host, "under-way", "remote", left["token"]), left["saved_seq"] + 1
    for name, run in remote_tasks(team, ok(team.ask("test"))).items():
        actions = left["unsaved"][name]
        other = actions[0] | {"stride": 9} if name == "ring" else 1
        assert refused(run.post(seq + 1, other), 409, "out_of_turn")["expected"] == seq
        refused(run.post(seq, other), 409, "actions_changed")
        run.play(find_policy(), run.step(seq, actions))
    return run.view()


def test_a_run_under_way_goes_on_to_its_undisturbed_scores(record, host):
    run = resume(record, host)
    assert (run["status"], run["scores"]) == ("finished", record["scores"])


def test_a_half_played_job_and_a_nomination_are_played_to_a_verified_end(record, host, hosting):
    resume(record, host)
    host.close_competition("under-way")
    worker = ByHand(host)
    wait_until(lambda: worker.drain() or not host.board("under-way", "test")["sealed"])
    runs = ok(host.admin.get("/competitions/under-way/runs"))["items"]
    scores = {run["team"]: ok(host.admin.get(f"/runs/{run['id']}"))["scores"] for run in runs}
    assert scores == dict.fromkeys(["remote", "hosted", "nominee"], record["scores"])
    ok(reveal(host, "under-way"))
    cli("export", "under-way", "--bundle", "--out", "ended.zip", env=host.env())
    assert cli_json("verify", "ended.zip")["verdict"] == "verified"


@pytest.mark.parametrize("kept", sorted(STORED.glob("home-*.zip")), ids=lambda path: path.stem)
def test_every_domain_goes_on_from_the_folder_of_a_killed_server(kept, tmp_path, clock):
    shutil.unpack_archive(kept, tmp_path)
    record = json.loads((tmp_path / "record.json").read_text(encoding="utf-8"))
    clock.set(record["made_at"])
    with serving(tmp_path / "home", workers=0, database_url=None) as host:
        changed = [list(lost(*pair)) for pair in killed_home.finish(host, record)]
    assert changed == [[], []]


def test_a_fault_that_0_1_0_scored_is_open_unless_its_result_was_revealed(tmp_path):
    settings = Settings(home=tmp_path / "home")
    settings.home.mkdir()
    with zipfile.ZipFile(STORED / "0.1.0" / "backup.zip") as backup:
        file = settings.sqlite_file
        file.write_bytes(backup.read("database"))
    with closing(sqlite3.connect(file)) as old, old:
        old.execute("""UPDATE run_tasks SET failures = '{"0": "environment_error"}'""")
        old.execute("UPDATE runs SET ended_at = created_at WHERE ended_at IS NULL")
    with closing(Database(settings)) as database:
        database.migrate()
        with database.read() as session:
            runs = session.scalars(select(RunRow).filter_by(stage="test"))
            faults = {(run.team.competition.slug, run.fault) for run in runs}
    assert faults == {("finished", None), ("under-way", "environment")}
