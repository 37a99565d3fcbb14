import io
import math
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from blindtrial_envs.spaces import action_layout
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.protocol.action_log import read_frames
from blindtrial_eval.protocol.frames import decode_request
from tests import zoo
from tests.support.hosting import (
    FORKS,
    count_forks,
    never_fork,
    real_sandbox,
    small_draw,
    unpacked,
    write_files,
)
from tests.zoo import ZOO, submission

NOTE_WRITERS = [name for name, animal in ZOO.items() if animal.says == "found []"]
# What bubblewrap gives a fresh sandbox, a forked one gets by other code.
ALSO_UNFORKED = ["starts_processes", "fills_scratch", "reads_environment", "connects"]


@pytest.fixture
def surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_SECRET", "hidden")
    home = write_files(tmp_path / "home", {"admin-token": "hidden"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield {"home": home, "port": listener.getsockname()[1], "variable": "ZOO_SECRET"}


def test_the_table_lists_every_agent():
    files = {path.stem for path in Path(zoo.__file__).parent.glob("[a-z]*.py")}
    assert files == set(ZOO)


@pytest.mark.parametrize(
    ("name", "may_fork"), [*((name, True) for name in ZOO), *((n, False) for n in ALSO_UNFORKED)]
)
def test_each_agent_meets_its_fate(name, may_fork, tmp_path, surroundings, caplog, monkeypatch):
    animal, log, forks = ZOO[name], io.BytesIO(), count_forks(monkeypatch)
    if not may_fork:
        never_fork(monkeypatch)
    folder = unpacked(submission(name, tmp_path, **surroundings), tmp_path)
    draw = small_draw(**animal.hosted)
    earlier = [play_lane(real_sandbox(), folder, draw, "car", 2)] if name in NOTE_WRITERS else []
    result = play_lane(real_sandbox(), folder, draw, "car", 3, log=log)
    assert len(forks) == (1 + len(earlier) if may_fork and animal.forks and FORKS else 0)

    said = result.output + (result.error or "")
    assert result.outcome.failures == ({0: animal.failure} if animal.failure else {}), said
    assert animal.says in said
    assert len(result.output) <= 16 * 1024
    assert math.isnan(result.outcome.trial_scores.item()) == bool(animal.failure)
    assert not caplog.text  # an agent's words would reach the server's log
    assert [path.name for path in surroundings["home"].iterdir()] == ["admin-token"]
    *_, last = read_frames(io.BytesIO(log.getvalue()))
    request = decode_request(
        last, action_layout(draw.competition.tasks[0].dynamics.action_space), 1
    )
    assert (request.seq, request.forfeits) == (result.steps, [0] if animal.failure else [])


@pytest.mark.parametrize("name", [name for name, animal in ZOO.items() if animal.params])
def test_the_prying_agents_succeed_without_a_sandbox(name, surroundings):
    params = {key: surroundings[key] for key in ZOO[name].params}
    assert import_module(f"tests.zoo.{name}").agent(None, **params) == 1


@pytest.mark.parametrize("name", NOTE_WRITERS)
def test_a_note_reaches_the_next_of_two_plain_forks(name, tmp_path):
    code = f"""
import os, {name}
for lane in range(2):
    os.waitpid(os.fork() or os._exit({name}.agent(None)), 0)
"""
    played = subprocess.check_output(
        [sys.executable, "-BSuc", code],
        cwd=Path(zoo.__file__).parent,
        env={"TMPDIR": str(tmp_path)},
        text=True,
    )
    assert played.replace("zoo-", "") == "found []\nfound ['note']\n"
