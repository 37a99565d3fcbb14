"""What differs from one user's machine to the next."""

import json
import os
import subprocess
import sys
import unicodedata
import zipfile
from importlib.metadata import version
from types import SimpleNamespace

import pytest
from numba.core.caching import CacheImpl
from sqlalchemy import text

from blindtrial._client.address import http_client
from blindtrial_envs.compiling import compile_loop
from blindtrial_eval.files.file_sets import files_of_zip
from blindtrial_eval.hosted.submission.archive import unpack
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.runtime_files import user_cache
from blindtrial_server import replies
from blindtrial_server.settings import Settings
from blindtrial_server.store import disk
from blindtrial_server.store.database import Database
from tests.support import commands
from tests.support.postgres import postgres_url
from tests.support.server import refused


def test_any_name_is_printed_to_a_pipe_of_another_encoding(server):
    slug = server.create()
    server.team(slug, "Łódź 队")
    env = {**server.env(), "PYTHONIOENCODING": "cp1252"}
    assert "Łódź 队" in commands.blindtrial("teams", "list", slug, env=env).stdout


def test_a_loop_is_compiled_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compile_loop(lambda number: number + 1)(2) == 3


def test_without_a_home_our_cache_is_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("BLINDTRIAL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "new"))
    assert user_cache() == tmp_path / "new" / "blindtrial"
    (tmp_path / "new").touch()  # not even root can make a folder in a file
    assert user_cache().is_dir() and user_cache() == user_cache()


def test_a_zip_from_macos_keeps_its_names(tmp_path):
    written = unicodedata.normalize("NFD", "modèle.txt").encode()
    stand_in, path = b"x" * len(written), tmp_path / "agent.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("agent.py", stand_in.decode(), "cafX.txt"):
            archive.writestr(name, "def agent(observation): return 0")
    # The second is from an old Windows, in the zip format's own code page.
    path.write_bytes(path.read_bytes().replace(stand_in, written).replace(b"cafX", b"caf\x82"))
    names = {"agent.py", "modèle.txt", "café.txt"}
    with files_of_zip(path) as files:
        assert set(files) == names
    unpack(path, tmp_path / "out", HostedSpec())
    assert names <= {file.name for file in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(("theirs", "whose"), [("0.0.1", "yours"), ("99.0.0", "the server")])
def test_a_client_of_another_version_is_told_to_upgrade(theirs, whose, server):
    headers = {"User-Agent": f"blindtrial/{theirs}"}
    reply = server.admin.post("/competitions/car/teams", json={"nom": 1}, headers=headers)
    message = refused(reply, 422, "invalid_request")["message"]
    assert f"To upgrade {whose}" in message and "pip install --upgrade" in message
    unknown = refused(server.admin.get("/no-such-route", headers=headers), 404, "not_found")
    assert f"To upgrade {whose}" in unknown["message"]


def test_a_frame_of_another_version_is_told_to_upgrade(server):
    run = server.team(server.create()).open("practice")
    headers = {"Content-Type": "application/octet-stream"}
    reply = run.http.post(f"{run.path}/steps", content=b"\x03\x01" + bytes(14), headers=headers)
    assert "To upgrade the server, run `git pull`" in reply.json()["message"]


def test_the_sdk_sends_its_version(server, monkeypatch):
    with http_client(server.url, headers=server.admin.headers) as http:
        assert http.headers["User-Agent"] == f"blindtrial/{version('blindtrial')}"
        url = f"{server.url}/api/v1/competitions/car/teams"
        assert "upgrade" not in http.post(url, json={}).text
        monkeypatch.setattr(replies, "version", lambda name: "99.0.0")
        assert "To upgrade yours" in http.post(url, json={}).text


def test_a_flush_keeps_to_what_windows_allows(tmp_path, monkeypatch):
    (file := tmp_path / "backup").touch()
    flushed = []
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="win32"))
    # Even an empty write fails unless the file is open for writing.
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.write(descriptor, b"")))
    disk.flush(file, tmp_path)
    assert flushed == [0]


def test_behind_a_pooler_nothing_is_left_in_a_session(tmp_path, monkeypatch):
    url = postgres_url(tmp_path)
    monkeypatch.setattr("psycopg.ConnectionInfo.backend_pid", -1)
    database = Database(Settings(home=tmp_path, database_url=url, database_wait_seconds=7))
    try:
        for _ in range(8):
            with database.write() as session:
                assert session.scalar(text("SHOW lock_timeout")) == "7s"
                assert session.scalar(text("SELECT count(*) FROM pg_prepared_statements")) == 0
        with database.engine.connect() as connection:
            assert connection.scalar(text("SHOW lock_timeout")) == "0"
    finally:
        database.close()


WITHOUT_UNIX = """
import json, multiprocessing, os, select, signal, sys
from concurrent.futures import ProcessPoolExecutor
import numba, psutil, subprocess  # each has its own way on Windows

for name in ("fcntl", "resource", "termios"):
    sys.modules[name] = None
for name in ("fork", "killpg", "sched_getaffinity", "geteuid", "register_at_fork"):
    delattr(os, name)
del select.poll, signal.SIGHUP, signal.SIGPROF, signal.setitimer

def play(competition):
    import blindtrial, blindtrial._cli

    return blindtrial.evaluate(competition, lambda seen: 1, seed=1).scores["car"].tolist()

if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(play, json.loads(sys.argv[1])).result())
"""


def test_an_agent_is_scored_in_a_spawned_process_that_lacks_the_calls_of_unix(tmp_path):
    task = {"name": "car", "domain": "gym:MountainCar-v0", "episodes": 1, "max_episode_steps": 9}
    competition = {"slug": "car", "tasks": [task], "validation": {"lanes": 2}, "test": {"lanes": 2}}
    competition["methodology"] = "secret"
    (script := tmp_path / "script.py").write_text(WITHOUT_UNIX)
    command = [sys.executable, script, json.dumps(competition)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(json.loads(done.stdout)) == {-9}
