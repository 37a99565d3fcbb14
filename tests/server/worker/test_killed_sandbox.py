"""A run whose sandbox is killed from outside is played again. One that kills itself is not."""

import uuid

import psutil
import pytest

from blindtrial_eval.hosted.submission.packing import pack
from tests.support.hosting import real_sandbox, write_files
from tests.support.jobs import ended, jobs, small, submit
from tests.support.kills import named
from tests.support.server import serving, wait_until

# It takes its name at the first step, and answers once its priority has been changed.
PATIENT = """
import ctypes, os, time
before = os.nice(0)
def agent(observation):
    ctypes.CDLL(None).prctl(15, b"{name}")
    while os.nice(0) == before:
        time.sleep(0.01)
    return 1
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    real_sandbox()
    with serving(tmp_path_factory.mktemp("killed") / "home", workers=1) as host:
        yield host


def test_a_killed_rehearsal_and_a_killed_lane_are_played_again(host, tmp_path):
    team, name = host.team(host.create(small())), uuid.uuid4().hex[:12]
    run_id = submit(team, pack(write_files(tmp_path, {"a.py": PATIENT.format(name=name)})))
    seen = []

    def next_agent():
        return (agent := named(psutil.Process(), name)) not in (None, *seen) and agent

    # The rehearsal twice, one lane twice, and the other lane.
    for kills in (True, False, True, False, False):
        seen.append(agent := wait_until(next_agent, 180))
        if kills:
            agent.kill()
        else:
            agent.nice(agent.nice() + 1)
    run = ended(team, run_id)
    assert (run["status"], any(run["failures"].values())) == ("finished", False)
    [job] = jobs(host, team.slug)
    assert job["faults"] == 2
    assert "from outside" in job["fault"]


def test_an_agent_that_kills_itself_gets_no_second_try(host, tmp_path):
    team = host.team(host.create(small()))
    source = "import os\ndef agent(observation): os.kill(os.getpid(), 9)"
    run_id = submit(team, pack(write_files(tmp_path, {"a.py": source})), "practice")
    assert ended(team, run_id)["failures"] == {"car": {"0": "error", "1": "error"}}
    assert [job["faults"] for job in jobs(host, team.slug)] == [0]
