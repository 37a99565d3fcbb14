"""Remote lanes gain nothing by sharing, and a run outlives the failure of its process."""

import json
import shlex
import time
from types import SimpleNamespace

import pytest

import blindtrial
from blindtrial._client import checkpoint
from blindtrial._client.api import DroppedError
from blindtrial._client.channel import Channel
from blindtrial._client.stepper import RemoteStepper
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.play.apart import history, lane_processes, precheck, twins
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition
from tests.support.cars import pump
from tests.support.commands import blindtrial as command
from tests.support.hosting import play_files, real_sandbox, unpacked, write_files
from tests.support.shared import shared
from tests.support.sharers import (
    ByClass,
    ByInstance,
    Counting,
    Late,
    LateAlone,
    by_closure,
    competition,
    scores,
)

_slugs = (f"apart-{number}" for number in range(1000))


@pytest.fixture(autouse=True)
def _copies_are_waited_for(monkeypatch):
    monkeypatch.setattr(twins, "_BRIEF_PATIENCE", 600)
    monkeypatch.setattr(precheck, "_SECONDS", 600)
    monkeypatch.setattr(precheck, "STUCK_SECONDS", 600)


def create(server, file=None):
    return server.create((file or competition(lanes=3)) | {"slug": next(_slugs)})


@pytest.mark.parametrize("name", ["OneTable", "train"])
def test_the_pooling_learners_score_the_same_by_every_route(server, tmp_path, name):
    code, file = shared("cases/pooling.py"), read_competition(shared("cases/pooling.toml"))
    slug, agent = create(server, file.stored()), f"{code}:{name}"
    keys = {"stage": "test", "secret": server.secret(slug)}
    files = {"pooling.py": code.read_text(), "agent.toml": f'agent = "pooling.py:{name}"'}
    folder = unpacked(write_files(tmp_path / "upload", files), tmp_path)
    draw = Draw(file, bytes.fromhex(keys["secret"]), "test")
    hosted = [play_lane(real_sandbox(), folder, draw, "t", lane) for lane in (0, 19)]

    remote = scores(server.team(slug).run(agent, "test"))["t"]
    assert [remote[0], remote[19]] == [lane.outcome.trial_scores.item() for lane in hosted]
    for lanes in (1, 2, 20):
        assert scores(blindtrial.evaluate(file, agent, lanes=lanes, **keys))["t"] == remote[:lanes]


@pytest.mark.parametrize(("agent", "stage"), [(ByInstance, "practice"), (ByClass, "test")])
def test_a_remote_run_gives_the_solitary_scores(server, agent, stage):
    slug = create(server)
    expected = scores(server.team(slug).run(Counting, stage))
    assert scores(server.team(slug).run(agent, stage)) == expected


def test_tasks_of_one_lane_each_share_nothing(server):
    slug = create(server, competition(tasks=2, lanes=1))
    expected = scores(server.team(slug).run(Counting))
    assert scores(server.team(slug).run(by_closure())) == expected


@pytest.mark.parametrize("pickle_seconds", [0, 100])
def test_a_run_that_is_caught_midway_goes_on_apart_and_resumes(
    server, monkeypatch, caplog, tmp_path, pickle_seconds
):
    monkeypatch.setenv("BLINDTRIAL_CHECKPOINTS", str(tmp_path))
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", pickle_seconds)
    monkeypatch.setattr(checkpoint, "_PLAY_PER_PICKLE", 0)
    monkeypatch.setattr("blindtrial_eval.play.loop._WATCH_SECONDS", 0.005)
    monkeypatch.setattr(Late, "total", 0)
    monkeypatch.setattr(history, "_BUFFER_BYTES", 2000)
    slug = create(server, competition(lanes=2))
    team, expected = server.team(slug), scores(server.team(slug).run(LateAlone, "test"))
    send, deaths = RemoteStepper.send, [60, 150]

    def send_or_die(stepper, actions, forfeits):
        if deaths and stepper.position.seq == deaths[0]:
            del deaths[0]
            raise KeyboardInterrupt
        send(stepper, actions, forfeits)

    monkeypatch.setattr(RemoteStepper, "send", send_or_die)
    for resume in (False, True):
        with pytest.raises(KeyboardInterrupt, match="resume=True"):
            team.run(Late, "test", resume=resume)
    assert "at step 125 of task car" in caplog.text
    assert scores(team.run(Late, "test", resume=True)) == expected
    assert [file.suffix for file in tmp_path.iterdir()] in ([], [".lock"] * 2)


def test_twins_that_follow_behind_still_part_the_lanes(server, monkeypatch, caplog):
    monkeypatch.setattr(twins, "_STEPS_ALWAYS_AWAITED", 0)
    monkeypatch.setattr(twins, "_QUICK_STEP_SECONDS", 1000)
    assert server.team(create(server)).run(Late).failures == {"car": {}}
    assert "a process of its own" in caplog.text


def test_the_rehearsal_and_the_twins_add_nothing_to_a_log(server):
    ended = []

    class Logging(Counting):
        def end(self, reward, observation, terminated):
            ended.append(-self.calls)

    result = server.team(create(server)).run(Logging)
    assert sorted(ended) == sorted(result.scores["car"])


def test_lanes_that_cannot_be_parted_are_refused_before_the_charge(server, monkeypatch):
    class ThreeOnly(ByInstance):
        def act(self, step):
            return [1, 1, 1]

    team = server.team(create(server))
    with pytest.raises(blindtrial.AgentError, match="only one lane"):
        team.run(ThreeOnly, "test")
    monkeypatch.setattr(lane_processes, "_free_memory", lambda: 2**20)
    with pytest.raises(blindtrial.AgentError, match=r"free memory.*its own tables"):
        team.run(ByInstance, "test")
    assert team.quota("test")["used"] == 0


AGENT = """
import os, signal, sys

class Agent:
    def __init__(self, task, seeds, note=""):
        self.steps = 0

    def act(self, step):
        self.steps += 1
        if self.steps == 40:
            exec(os.environ.get("ACCIDENT", ""))
        return 2 * (step.observations[:, 1] >= 0)
"""


# Under a shell that ran the tests in the background, the signal would be ignored.
CTRL_C = "signal.signal(2, signal.default_int_handler); signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize(
    ("accident", "status"),
    [("raise MemoryError", 1), ("sys.exit(0)", 1), (CTRL_C, 130)],
)
def test_run_stops_and_prints_the_command_that_resumes_it(server, tmp_path, accident, status):
    (tmp_path / "my agent.py").write_text(AGENT)
    slug = create(server)
    team = server.team(slug)
    words = ["run", slug, "my agent.py:Agent", "--stage", "test", "--seed", 3, "--json"]
    words += ["--param", "note=it's $5", "--url", server.url, "--token", team.token]
    stopped = command(*words, cwd=tmp_path, env={"ACCIDENT": accident}, status=status)
    assert team.token not in stopped.stderr

    _, *again = shlex.split(stopped.stderr.strip().splitlines()[-1])
    resumed = command(*again, cwd=tmp_path, env={"BLINDTRIAL_TOKEN": team.token})
    assert json.loads(resumed.stdout)["scores"] == scores(server.team(slug).run(pump, "test"))


@pytest.mark.parametrize(
    ("accident", "failure"), [("raise MemoryError", "memory_limit"), ("sys.exit(0)", "error")]
)
def test_hosted_the_same_accident_is_the_agents_failure(tmp_path, accident, failure):
    code = AGENT.replace("== 40", "== 4").replace('"ACCIDENT", ""', f'"ACCIDENT", "{accident}"')
    assert play_files(tmp_path, {"agent.py": code}).failure == failure


def test_run_fails_when_every_lane_did(server, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    team = server.team(create(server))
    env = server.env(team.token) | {"ACCIDENT": "1 / 0"}
    done = command("run", team.slug, "agent.py:Agent", cwd=tmp_path, env=env, status=1)
    assert "all 10 lanes failed" in done.stdout and "Every lane of Agent failed" in done.stderr


def test_a_sleep_does_not_use_up_the_clients_patience(server, monkeypatch):
    slept, tries, receive, monotonic = [0], [], Channel.receive, time.monotonic

    def receive_or_sleep(channel):
        tries.append(reply := receive(channel))
        if len(tries) in (10, 11):  # the network goes first, and then the lid closes
            slept[0] += 36_000 * (len(tries) == 11)
            raise DroppedError("the network is down")
        return reply

    slug = create(server)
    expected = scores(server.team(slug).run("random"))
    monkeypatch.setattr(Channel, "receive", receive_or_sleep)
    clock = SimpleNamespace(monotonic=lambda: monotonic() + slept[0], sleep=time.sleep)
    for module in ("api", "stepper"):
        monkeypatch.setattr(f"blindtrial._client.{module}.time", clock)
    assert scores(server.team(slug).run("random")) == expected
