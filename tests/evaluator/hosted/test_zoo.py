import io
import math
import socket
from importlib import import_module
from pathlib import Path

import pytest

from blindtrial_envs.spaces import action_layout
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.protocol.action_log import read_frames
from blindtrial_eval.protocol.frames import decode_request
from tests import zoo
from tests.support.hosting import real_sandbox, small_draw, unpacked, write_files
from tests.zoo import ZOO, submission


@pytest.fixture
def surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_SECRET", "hidden")
    home = write_files(tmp_path / "home", {"admin-token": "hidden"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield {"home": home, "port": listener.getsockname()[1], "variable": "ZOO_SECRET"}


def test_the_table_lists_every_agent():
    files = {path.stem for path in Path(zoo.__file__).parent.glob("[a-z]*.py")}
    assert files == set(ZOO)


@pytest.mark.parametrize("name", ZOO)
def test_each_agent_meets_its_fate(name, tmp_path, surroundings, caplog):
    animal, log = ZOO[name], io.BytesIO()
    folder = unpacked(submission(name, tmp_path, **surroundings), tmp_path)
    draw = small_draw(**animal.hosted)
    result = play_lane(real_sandbox(), folder, draw, "car", 3, log=log)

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


def test_a_note_does_not_reach_the_next_lane(tmp_path):
    folder = unpacked(submission("leaves_a_note", tmp_path), tmp_path)
    for lane in (0, 1):
        assert play_lane(real_sandbox(), folder, small_draw(), "car", lane).output == "found []\n"
