"""Upgrades a live server from an earlier release's own code, which CI does not have.

    python -m tests.release.upgrading FOLDER_WITH_THAT_RELEASE [--store]

The old server is killed in mid-run, and this version takes its folder and its port. Every run must
end as it would have, to the last bit, and the old SDK must play on. `--store` keeps the killed
folder for test_stored.py.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from datetime import UTC, datetime
from pathlib import Path

from tests.release import killed_home
from tests.release.killed_home import SLUG
from tests.release.making import refuse_traces
from tests.release.opening import STORED, lost
from tests.support.organizing import cli, cli_json, reveal
from tests.support.server import ServerProcess, ok

_PACKAGES = "server", "client_sdk", "evaluator", "environments", "migrations"
# It plays every stage. When its first episode ends it says so, and waits for its input to end.
_COMPETITOR = """
import json, sys
import blindtrial, httpx

release, url, slug, token = sys.argv[1:]
assert blindtrial.__file__.startswith(release)
has_waited, scores = False, {}

def is_past_rehearsal():
    runs = f"{url}/api/v1/competitions/{slug}/runs"
    return httpx.get(runs, headers={"Authorization": f"Bearer {token}"}).json()["items"]

class Agent:
    def __init__(self, task, seed):
        self.space = task.action_space
    def start(self, observation):
        return self.space.sample()
    def step(self, reward, observation):
        return self.space.sample()
    def end(self, reward, observation, terminated):
        global has_waited
        if not has_waited and is_past_rehearsal():
            has_waited = True
            print("under way", flush=True)
            sys.stdin.read()

for stage in "test", "validation", "practice":
    with blindtrial.Client(url, token, websocket=stage != "validation") as client:
        result = client.run(slug, Agent, stage=stage, progress=False)
    scores[stage] = {task: own.tolist() for task, own in result.scores.items()}
print(json.dumps(scores))
"""


def upgrade(release, scratch, *, store):
    old = {"PYTHONPATH": os.pathsep.join(str(release / name) for name in _PACKAGES)}
    env = {**os.environ, **old, "BLINDTRIAL_CHECKPOINTS": str(scratch)}

    def competitor(name):
        given = release, server.url, SLUG, server.team(SLUG, name).token
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen([sys.executable, "-c", _COMPETITOR, *given], env=env, **pipes)
        assert process.stdout.readline() == "under way\n"
        return process

    with ServerProcess(scratch / "home", "--workers", "0", env=old) as server:
        before = _routes(server)
        server.create(killed_home.competition())
        undisturbed = json.loads(competitor("before").communicate()[0])
        playing = competitor("across")
        try:
            record = killed_home.leave_under_way(server)
            server.kill()
            if store:
                _store(release, server.settings.home, record)
            old["PYTHONPATH"] = ""  # so this version starts
            server.start()
            assert _routes(server) != before, "the same code served both times"
            assert json.loads(playing.communicate()[0]) == undisturbed
        finally:
            playing.kill()
        print("The old SDK played on across the upgrade, and in every stage, to the same scores.")

        for then, now in killed_home.finish(server, record):
            assert list(lost(then, now, exactly=True)) == []
        print("The runs under way went on with the same steps, scores and curves.")

        server.close_competition(SLUG)
        ok(reveal(server, SLUG))
        cli("export", SLUG, "--bundle", "--out", scratch / "bundle.zip", env=server.env())
        assert cli_json("verify", scratch / "bundle.zip")["verdict"] == "verified"
        print("Their bundle verifies.")


def _routes(server):
    return server.visitor.get(f"{server.url}/openapi.json").text


def _store(release, home, record):
    version = tomllib.loads((release / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    kept = STORED / f"home-{version}.zip"
    if kept.exists():
        raise SystemExit(f"{kept.name} exists, and is never made again.")
    copy = shutil.copytree(home, home.parent / "kept" / "home")
    record = {"made_at": datetime.now(UTC).isoformat(), **record}
    copy.with_name("record.json").write_text(json.dumps(record), "utf-8")
    made = Path(shutil.make_archive(copy.parent, "zip", copy.parent))
    refuse_traces(made.name, made.read_bytes(), home.parent)
    shutil.copyfile(made, kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.release.upgrading")
    parser.add_argument("release", type=Path, help="a folder with an earlier release's source")
    parser.add_argument("--store", action="store_true", help="keep its killed home as a fixture")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        upgrade(options.release.resolve(), Path(scratch), store=options.store)
