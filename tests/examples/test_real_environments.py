"""Each competition in examples/real goes from `create` to a bundle that verifies, and a video."""

import io
import re

import pytest
from sqlalchemy import select

import blindtrial
from blindtrial._client.stepper import RemoteStepper
from blindtrial_eval.spec.reading import read_structure
from blindtrial_server.store.tables import RunTaskRow
from tests.support.commands import blindtrial as command
from tests.support.pages import Browser, text_of
from tests.support.server import ServerProcess, wait_until
from tests.support.shared import ROOT
from tests.support.videos import pictures_in

# Every byte that it is shown decides what it does, so the routes must agree on all of them.
AGENT = """
import zlib
import numpy as np

def digest(seen):
    if isinstance(seen, dict):
        return zlib.crc32(repr([(key, digest(seen[key])) for key in sorted(seen)]).encode())
    return zlib.crc32(np.asarray(seen).tobytes())

class Agent:
    def __init__(self, task, seed):
        self.actions = task.action_space
    def start(self, observation):
        return self.step(0.0, observation)
    def step(self, reward, observation):
        self.actions.seed(digest(observation) + int(self.actions.np_random.integers(2**31)))
        return self.actions.sample()
"""
# Episodes are short, but long enough for rewards.
STEPS = {"atari": 150, "highway": 5, "minigrid": 12, "mujoco": 12, "shop": 12}
LANES = 2


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("real") / "home", "--workers=1") as host:
        yield host


def kill_at_step(seq, server, monkeypatch):
    """The server dies when it has saved that step, so it must replay the ones before."""
    send, killed = RemoteStepper.send, []

    def kill_and_send(stepper, actions, forfeits):
        if stepper.position.seq == seq and not killed:
            wait_until(lambda: saved_steps(server) == seq)
            server.restart()
            killed.append(seq)
        send(stepper, actions, forfeits)

    monkeypatch.setattr(RemoteStepper, "send", kill_and_send)
    return killed


def saved_steps(server):
    with server.session() as session:
        return session.scalar(select(RunTaskRow.saved_seq).order_by(RunTaskRow.id.desc()).limit(1))


def test_every_example_is_played_here():
    assert {path.stem for path in ROOT.glob("examples/real/*.toml")} == set(STEPS)


@pytest.mark.parametrize("name", STEPS)
def test_from_creation_to_a_verified_bundle(name, server, hosting, tmp_path, monkeypatch):
    file = read_structure(ROOT / "examples" / "real" / f"{name}.toml")
    file |= {"practice": {"thetas": 1}, "validation": {"lanes": 1}, "test": {"lanes": LANES}}
    file["tasks"][0] |= {"episodes": 1, "max_episode_steps": STEPS[name]}
    (tmp_path / "agent.py").write_text(AGENT)
    agent, task = f"{tmp_path}/agent.py:Agent", file["tasks"][0]["name"]

    with blindtrial.Client(server.url, server.admin_token) as organizer:
        slug = organizer.create(file)["slug"]
        remote, hosted = server.team(slug, "remote"), server.team(slug, "hosted")
        killed = kill_at_step(2, server, monkeypatch)
        played = remote.run(agent, "test")
        assert killed and not played.failures.get(task)
        with blindtrial.Client(server.url, hosted.token) as client:
            run = client.wait(client.submit(slug, agent, stage="test")["run"]["id"])
        organizer.close_competition(slug)
        assert organizer.result(run["id"]).scores[task].tolist() == played.scores[task].tolist()
        organizer.reveal(slug)
        organizer.export(slug, tmp_path / "bundle.zip", bundle=True)
    # In the server's cache, the runtime need not be built a second time.
    cache = {"BLINDTRIAL_CACHE": str(server.settings.home)}
    verified = command("verify", tmp_path / "bundle.zip", env=cache)
    assert "the actions replay to the scores" in verified.stdout

    with Browser(server) as visitor:
        address = f"/competitions/{slug}/replay?entry=hosted&lane=1"
        assert "is being made" in visitor.page(address)
        wait_until(lambda: "is being made" not in visitor.page(address), 120)
        page = visitor.page(address)
        source = re.search(r'<video[^>]* src="(.*?)"', page)
        assert source, text_of(page)
        pictures, _ = pictures_in(io.BytesIO(visitor.get(source[1]).content))
    assert len(pictures) > 1 and pictures[0].std() > 10
