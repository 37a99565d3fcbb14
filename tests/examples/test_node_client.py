import json
import os
import shutil
import subprocess

import pytest

import blindtrial
from tests.support.cars import pump
from tests.support.server import ServerProcess, car_competition, wait_until
from tests.support.shared import ROOT

pytestmark = pytest.mark.skipif(
    not shutil.which("node") and not os.environ.get("CI"), reason="Node is not installed"
)


def node(server, team):
    return subprocess.Popen(
        ["node", ROOT / "examples/node_client.mjs", team.slug, "validation"],
        env={**os.environ, **server.env(team.token)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_node_finishes_two_tasks_through_a_server_crash_with_pythons_scores(tmp_path):
    file = car_competition({"episodes": 6})
    file["tasks"].append(file["tasks"][0] | {"name": "van", "probes": {"episodes": 1}})
    with ServerProcess(tmp_path / "home") as server:
        team = server.team(server.create(file))
        run = team.open()
        with node(server, team) as client:
            wait_until(lambda: run.view()["status"] == "running" or client.poll() is not None)
            # Asking for a step far ahead changes nothing, and the refusal says how far Node is.
            wait_until(lambda: run.post(10**6, 0).json()["expected"] > 20)
            server.kill()
            assert client.poll() is None
            server.start()
            printed, said = client.communicate(timeout=120)
        secret = server.secret(team.slug)
    assert client.returncode == 0, said
    expected = blindtrial.evaluate(file, pump, stage="validation", secret=secret).scores
    scores = {task: own.tolist() for task, own in expected.items()}
    assert json.loads(printed) == {"id": run.id, "status": "finished", "scores": scores}


def test_node_reports_a_refusal(server):
    team = server.team(server.create())
    server.close_competition(team.slug)
    with node(server, team) as client:
        assert "stage closed" in client.communicate(timeout=60)[1]
    assert client.returncode == 1
