"""A competition from its file to its board, by command."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.commands import BIN, blindtrial, command
from tests.support.organizing import cli, cli_json
from tests.support.server import wait_until
from tests.support.shared import ROOT

FILE = """
slug = "by-command"
methodology = "secret"
[[tasks]]
name = "car"
domain = "mountain-car"
episodes = 2
max_episode_steps = 150
[tasks.theta]
force = { uniform = [0.001, 0.002] }
[test]
lanes = 12
closes = 2999-03-01T13:00:00+01:00
"""
AGENT = """
import os, pathlib, time

def push(observation, right=2):
    return right if observation[1] >= 0 else 0

calls = 0

def stalling(observation):
    global calls
    calls += 1
    if calls == 500 and "STALL" in os.environ:
        pathlib.Path("stalled").touch()
        time.sleep(3600)
    return push(observation)

def broken(observation):
    return observation[5]
"""


def test_a_competition_is_created_played_closed_and_ranked(server, tmp_path):
    (tmp_path / "car.toml").write_text(FILE)
    (tmp_path / "agent.py").write_text(AGENT)

    def run(*arguments, token, **options):
        return blindtrial(*arguments, cwd=tmp_path, env=server.env(token), **options)

    admin = {"env": server.env()}
    assert "up to 302 steps" in cli("create", tmp_path / "car.toml", **admin).stdout
    plain = cli("teams", "add", "by-command", "[bold]Ada", **admin).stdout.split()[-1]
    crashing = cli_json("teams", "add", "by-command", "Bo", **admin)["token"]

    test = "--stage", "test"
    failed = run("run", "by-command", "agent.py:broken", *test, token=plain, status=1).stderr
    assert "return observation[5]" in failed
    assert "nothing was charged" in failed
    played = run(
        "run", "by-command", "agent.py:push", *test, "--param", "right=2", "--json", token=plain
    )
    scores = json.loads(played.stdout)["scores"]["car"]
    assert "100%" in played.stderr

    arguments = "run", "by-command", "agent.py:stalling", *test
    env = {**os.environ, **server.env(crashing), "STALL": ""}
    with subprocess.Popen([BIN / "blindtrial", *arguments], cwd=tmp_path, env=env) as process:
        try:
            wait_until((tmp_path / "stalled").exists)
        finally:
            process.kill()
    resumed = run(*arguments, "--resume", "--json", token=crashing)
    assert json.loads(resumed.stdout)["scores"]["car"] == scores

    assert "sealed" in cli("board", "by-command", *test, **admin).stdout
    cli("close", "by-command", **admin)
    assert "[bold]Ada" in cli("board", "by-command", **admin).stdout
    board = cli_json("board", "by-command", *test, **admin)
    assert [entry["place"] for entry in board["entries"]] == [1, 1]
    assert board["entries"][0]["mean"] == pytest.approx(sum(scores) / 12)


def test_a_mistyped_file_is_refused_in_one_line(server, tmp_path):
    (tmp_path / "car.toml").write_text(FILE.replace("force", "froce").replace("by-", "a-"))
    for arguments in (["create", "car.toml"], ["evaluate", "car.toml", "random"]):
        done = blindtrial(*arguments, cwd=tmp_path, env=server.env(), status=1)
        assert done.stderr.count("\n") == 1
        assert "tasks[0].theta.froce" in done.stderr
        assert "did you mean 'force'" in done.stderr


def test_a_command_without_a_token_says_where_one_goes(server):
    done = blindtrial("audit", env=server.env() | {"BLINDTRIAL_TOKEN": ""}, status=1)
    assert "Set BLINDTRIAL_TOKEN" in done.stderr


@pytest.mark.parametrize("name", ["blindtrial", "blindtrial-server"])
def test_each_command_gives_its_version(name):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert command(name, "--version").stdout == f"Blindtrial {declared}\n"


def test_a_port_in_use_is_named(server, tmp_path):
    port = server.url.rpartition(":")[2]
    done = command("blindtrial-server", "serve", "--home", tmp_path, "--port", port, status=1)
    assert f"port {port}: Address already in use" in done.stderr


def test_remote_play_does_not_import_numba(server):
    team = server.team(server.create())
    program = f"""
import sys, blindtrial, blindtrial._cli
assert not {{"numpy", "numba", "scipy", "httpx"}} & set(sys.modules)
with blindtrial.Client({server.url!r}, {team.token!r}) as client:
    client.runs({team.slug!r})
    assert not {{"numpy", "pydantic"}} & set(sys.modules)
    client.run({team.slug!r}, lambda observation: 1, stage="validation")
assert not {{"numba", "scipy", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
