"""Makes this version's fixtures: what its users would have stored, and what it showed of that.

The hand-written files start as copies of the latest version's. Every score in them is a count of
steps, so the last bit of another machine's mathematics library changes none.
"""

import getpass
import io
import json
import os
import re
import shutil
import socket
import sys
import tempfile
import zipfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from sqlalchemy import select

import blindtrial
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_server import clock
from blindtrial_server.store.backup.archive import back_up
from blindtrial_server.store.tables import RunTaskRow
from tests.release.opening import AGENT, STORED, ask, policy, versions
from tests.support.jobs import ByHand, submit, upload
from tests.support.organizing import amend, cli, cli_json, refund, reveal, to_team
from tests.support.server import JsonRun, Team, ok, serving, wait_until
from tests.support.shared import ROOT

WRITTEN = "agent.py", "finished.toml", "roster.csv", "thetas.csv", "under-way.toml"
COMMANDS = [
    f"evaluate finished.toml {AGENT} --lanes 3 --seed 1",
    f"evaluate under-way.toml {AGENT} --lanes 3",
    f"evaluate fetched.toml {AGENT} --params params.toml",
    f"tune fetched.toml {AGENT} --grid above=0,0.002 --holdout 1 --workers 1 --out again.toml",
    "check under-way.toml --samples 1",
    "compare scores.csv",
    "power --entries 3 --win-chance 0.7 --lanes 50",
    "verify bundle.zip",
]
SAVED_STEPS = 30


def make(*, replace):
    place = STORED / version("blindtrial")
    if place.exists() and not replace:
        raise SystemExit(f"{place.name} has its fixtures. If it was never released, add --force.")
    with tempfile.TemporaryDirectory() as scratch, chdir(made := _begin(Path(scratch))):
        home = Path(scratch, "home")
        with (
            mock.patch.dict(os.environ, BLINDTRIAL_CHECKPOINTS=scratch),
            serving(home, workers=0, database_url=None) as host,
        ):
            record = _fill(host)
        record["commands"] = {typed: cli_json(*typed.split()) for typed in COMMANDS}
        # A line for each reply keeps the file small, and its changes readable.
        text = json.dumps(record, separators=(",", ":"), ensure_ascii=False)
        Path("record.json").write_text(re.sub(r'(?=,"\w+ GET /)', "\n", text) + "\n", "utf-8")
        for file in made.iterdir():
            if file.is_file():
                _refuse_traces(file.name, file.read_bytes(), scratch)
        shutil.rmtree(place, ignore_errors=True)
        left_over = shutil.ignore_patterns("__pycache__", "*.journal", "again.toml")
        shutil.copytree(made, place, ignore=left_over, copy_function=shutil.copyfile)
    return place


def _begin(scratch):
    (made := scratch / "made").mkdir()
    for name in WRITTEN:
        shutil.copy(versions()[-1] / name, made)
    return made


def _fill(host):
    worker, tokens = ByHand(host), {"admin": host.admin_token}
    tokens["organizer"] = cli_json("organizers", "add", "second", env=host.env())["token"]
    tokens["team"], paths = _play_to_the_end(host, worker)
    record = {"tokens": tokens, **_leave_under_way(host, worker)}
    paths += ["/audit", "/organizers", "/competitions", "/competitions/under-way"]
    asked = [f"admin GET {path}" for path in paths]
    asked += ["team GET /competitions/finished", "organizer GET /competitions/under-way/invites"]
    record["replies"] = {request: ask(host, tokens, request) for request in asked}
    return {"made_at": clock.now().isoformat(), **record}


def _play_to_the_end(host, worker):
    """Return a team's token, and the paths that show what happened."""
    slug, env = "finished", host.env()
    cli("create", "finished.toml", env=env)
    # This leaves an earlier edition of the rules behind.
    ok(amend(host, slug, validation={"lanes": 1}))
    cli("teams", "import", slug, "roster.csv", "--out", "tokens.csv", env=env)
    rows = [line.split(",") for line in Path("tokens.csv").read_text("utf-8-sig").splitlines()]
    remote, hosted = (Team(host, slug, *row[1:]) for row in rows[2:])
    quitter, cheat = host.team(slug, "quitter"), host.team(slug, "cheat")

    cli("fetch", slug, "--out", "fetched.toml", env=host.env(remote.token))
    search = {"above": [0.0, 0.002]}
    blindtrial.tune("fetched.toml", AGENT, search, holdout=0, workers=1, out="params.toml")
    for stage in ("practice", "validation", "test"):
        remote.run(AGENT, stage, params={"above": 0.002})
    submit(hosted, pack("agent.py"), "test")
    (given_up := quitter.open("test")).play(policy)
    ok(quitter.http.post(f"/runs/{given_up.id}/abandon"))
    (refunded := cheat.open()).step(0)
    ok(refund(host, refunded))
    ok(to_team(cheat, "disqualify", reason="Two teams"))
    worker.drain()
    host.close_competition(slug)
    ok(reveal(host, slug))
    with tempfile.TemporaryDirectory() as exported:
        cli("export", slug, "--bundle", "--out", exported, env=env)
        for name in ("bundle.zip", "scores.csv"):
            shutil.copy(Path(exported, name), name)

    own = ["", "/teams", "/runs", "/submissions", "/reveal", "/leaderboard?stage=validation"]
    own += [f"/{name}?stage=test" for name in ("leaderboard", "scores", "curves")]
    own += [f"/exports/{name}.csv" for name in ("standings", "scores", "baselines", "gradebook")]
    paths = [f"/competitions/{slug}{path}" for path in own]
    for run in ok(host.admin.get(f"/competitions/{slug}/runs"))["items"]:
        paths.append(f"/runs/{run['id']}")
        if run["stage"] == "test":
            paths.append(f"/runs/{run['id']}/tasks/listed")
    return remote.token, [*paths, f"/jobs?competition={slug}&show=all"]


def _leave_under_way(host, worker):
    """Back up a half-played job, a nomination, and a remote run with steps after its last save."""
    slug = cli_json("create", "under-way.toml", env=host.env())["slug"]
    remote, hosted, nominee = (host.team(slug, name) for name in ("remote", "hosted", "nominee"))
    invite = ok(host.admin.post(f"/competitions/{slug}/invites", json={}))["code"]
    submit(hosted, pack("agent.py"), "test")
    for _ in ("rehearsal", "first lane"):
        worker.finish(worker.next())
    ok(upload(nominee, pack("agent.py"), None, nominate=True))
    played = blindtrial.evaluate("under-way.toml", AGENT, stage="test", secret=host.secret(slug))

    view = ok(remote.ask("test"))
    runs = {task["name"]: JsonRun(remote.http, view | {"tasks": [task]}) for task in view["tasks"]}
    replies = {name: run.play(policy, until=SAVED_STEPS) for name, run in runs.items()}
    wait_until(lambda: _saved_steps(host, view) == {SAVED_STEPS})
    unsaved = {name: list(map(policy, reply["observations"])) for name, reply in replies.items()}
    for name, run in runs.items():
        run.step(SAVED_STEPS + 1, unsaved[name])
    back_up(host.settings, Path("backup.zip"))
    if _saved_steps(host, view) != {SAVED_STEPS}:
        raise SystemExit("The last step was saved before the backup was made. Try again.")
    return {
        "invite": invite,
        "remote": {"token": remote.token, "saved_seq": SAVED_STEPS, "unsaved": unsaved},
        "scores": {task: scores.tolist() for task, scores in played.scores.items()},
    }


def _saved_steps(host, run):
    with host.context.database.read() as session:
        return set(session.scalars(select(RunTaskRow.saved_seq).filter_by(run_id=run["id"])))


def _refuse_traces(name, content, scratch):
    """A fixture must not say where it was made."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                _refuse_traces(f"{name}/{member}", archive.read(member), scratch)
        return
    places = ROOT, Path.home(), sys.prefix, scratch
    for trace in (*map(str, places), socket.gethostname(), getpass.getuser()):
        if re.search(rf"(?<!\w){re.escape(trace)}(?!\w)".encode(), content):
            raise SystemExit(f"{name} holds {trace!r}, so nothing was stored.")
