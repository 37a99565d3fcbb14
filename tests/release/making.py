"""Makes this version's fixtures: what its users would have stored, and what it showed of that.

It starts from the files in `written/`: before a release, add to those whatever is newly stored.
Every score in them is a count, so the last bit of another machine's mathematics changes none.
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
from tests.release.opening import AGENT, STORED, ask, find_policy, remote_tasks
from tests.support.courses import add_staff
from tests.support.jobs import ByHand, submit, upload
from tests.support.organizing import amend, cli, cli_json, csv_rows, refund, reveal, to_team
from tests.support.server import Team, ok, serving, wait_until
from tests.support.shared import ROOT

WRITTEN = Path(__file__).with_name("written")
COMMANDS = [
    f"evaluate finished.toml {AGENT} --lanes 3 --seed 1",
    f"evaluate under-way.toml {AGENT} --lanes 3",
    f"evaluate fetched.toml {AGENT} --params params.toml",
    f"tune fetched.toml {AGENT} --grid above=0,0.002 --holdout 1 --workers 1 --out again.toml",
    "check under-way.toml --samples 1",
    "compare scores.csv",
    "power --entries 3 --win-chance 0.7 --lanes 50",
    "verify bundle.zip --receipt receipt.json",
]
SAVED_STEPS = 30


def make(*, replace):
    place = STORED / version("blindtrial")
    if place.exists() and not replace:
        raise SystemExit(f"{place.name} has its fixtures. If it was never released, add --force.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(made := shutil.copytree(WRITTEN, Path(scratch, "made"))),
        mock.patch.dict(os.environ, BLINDTRIAL_CHECKPOINTS=scratch, BLINDTRIAL_CACHE=scratch),
    ):
        with serving(Path(scratch, "home"), workers=0, database_url=None) as host:
            record = _fill(host)
        record["commands"] = {typed: cli_json(*typed.split()) for typed in COMMANDS}
        # A line for each reply keeps the file small, and its changes readable.
        text = json.dumps(record, separators=(",", ":"), ensure_ascii=False)
        Path("record.json").write_text(re.sub(r'(?=,"\w+ GET /)', "\n", text) + "\n", "utf-8")
        for file in made.iterdir():
            if file.is_file():
                refuse_traces(file.name, file.read_bytes(), scratch)
        shutil.rmtree(place, ignore_errors=True)
        left_over = shutil.ignore_patterns("__pycache__", "*.journal", "again.toml")
        shutil.copytree(made, place, ignore=left_over, copy_function=shutil.copyfile)
    return place


def _fill(host):
    worker, tokens = ByHand(host), {"admin": host.admin_token}
    tokens["organizer"] = cli_json("organizers", "add", "second", env=host.env())["token"]
    tokens["person"], paths = _play_to_the_end(host, worker)
    tokens["assistant"] = add_staff(host, ["course"], "assistant")
    record = {"tokens": tokens, **_leave_under_way(host, worker)}
    paths += ["/audit", "/organizers", "/competitions", "/series/course"]
    paths += [f"/competitions/under-way{path}" for path in ("", "/teams", "/people")]
    asked = [f"admin GET {path}" for path in paths]
    asked += [f"person GET /competitions/{path}" for path in ("finished", "finished/grades")]
    asked += ["person GET /series/course", "assistant GET /competitions/under-way/runs"]
    asked += ["organizer GET /competitions/under-way/invites"]
    record["replies"] = {request: ask(host, tokens, request) for request in asked}
    return {"made_at": clock.now().isoformat(), **record}


def _play_to_the_end(host, worker):
    """Return a person's token, and the paths that show what happened."""
    slug, env = "finished", host.env()
    cli("create", "finished.toml", env=env)
    # This leaves an earlier edition of the rules behind.
    ok(amend(host, slug, validation={"lanes": 1}))
    cli("teams", "import", slug, "roster.csv", "--out", "tokens.csv", env=env)
    rows = csv_rows(Path("tokens.csv").read_bytes())[1:3]
    remote, hosted = (Team(host, slug, row["team"], row["token"]) for row in rows)
    quitter, cheat = host.team(slug, "quitter"), host.team(slug, "cheat")

    cli("fetch", slug, "--out", "fetched.toml", env=host.env(remote.token))
    search = {"above": [0.0, 0.002]}
    blindtrial.tune("fetched.toml", AGENT, search, holdout=0, workers=1, out="params.toml")
    for stage in ("practice", "validation", "test"):
        remote.run(AGENT, stage, params={"above": 0.002})
    cli("receipt", slug, "--out", "receipt.json", env=host.env(remote.token))
    submit(hosted, pack("agent.py"), "test")
    (given_up := quitter.open("test")).play(find_policy())
    ok(quitter.http.post(f"/runs/{given_up.id}/abandon"))
    (refunded := cheat.open()).step(0)
    ok(refund(host, refunded))
    ok(to_team(cheat, "disqualify", reason="Two teams"))
    _void_a_fault(host.team(slug, "unlucky"))
    worker.drain()
    host.close_competition(slug)
    cli("people", "move", slug, "010", remote.name, env=env)
    ok(reveal(host, slug))
    with tempfile.TemporaryDirectory() as exported:
        cli("export", slug, "--bundle", "--out", exported, env=env)
        for name in ("bundle.zip", "scores.csv"):
            shutil.copy(Path(exported, name), name)

    own = ["", "/teams", "/runs", "/submissions", "/reveal", "/leaderboard?stage=validation"]
    own += ["/people", "/grades"]
    own += [f"/{name}?stage=test" for name in ("leaderboard", "scores", "curves")]
    own += [f"/exports/{name}.csv" for name in ("standings", "scores", "baselines", "gradebook")]
    paths = [f"/competitions/{slug}{path}" for path in own]
    for run in ok(host.admin.get(f"/competitions/{slug}/runs"))["items"]:
        paths.append(f"/runs/{run['id']}")
        if run["stage"] == "test":
            paths += [f"/runs/{run['id']}/tasks/{task}" for task in ("listed", "ring")]
        if (run["stage"], run["team"]) == ("test", remote.name):
            paths.append(f"/runs/{run['id']}/receipt")
    return remote.token, [*paths, f"/jobs?competition={slug}&show=all"]


def _void_a_fault(team):
    policy, runs = find_policy(), remote_tasks(team, ok(team.ask("test")))
    ring = runs.pop("ring")
    actions = list(map(policy, ring.step(0)["observations"]))
    actions[0]["stride"] = 777  # at which lab.py raises
    ring.play(policy, ring.step(1, actions))
    for run in runs.values():
        run.play(policy)
    ruling = "--rule", "void", "--reason", "Our slip"
    cli("faults", team.slug, ring.id, *ruling, env=team.host.env())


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
    policy, runs = find_policy(), remote_tasks(remote, view)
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


def refuse_traces(name, content, scratch):
    """A fixture must not say where it was made."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                refuse_traces(f"{name}/{member}", archive.read(member), scratch)
        return
    places = ROOT, Path.home(), sys.prefix, scratch
    for trace in (*map(str, places), socket.gethostname(), getpass.getuser()):
        if re.search(rf"(?<!\w){re.escape(trace)}(?!\w)".encode(), content):
            raise SystemExit(f"{name} holds {trace!r}, so nothing was stored.")
