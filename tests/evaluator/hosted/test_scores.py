"""A hosted lane scores what the same agent and seed score by any other route."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.hosted.submission.archive import unpack
from blindtrial_eval.protocol.action_log import read_frames
from blindtrial_eval.protocol.frames import decode_request
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import read_competition
from tests.support.hosting import play_files, real_sandbox, small_draw, unpacked, write_files
from tests.support.server import car_competition

AGENTS = """
import numpy as np

DRAWN = np.random.rand() - np.random.default_rng().random()

def function(observation, push=1):
    return push if observation[1] >= DRAWN / 200 else 0

class Lane:
    def __init__(self, task, seed, push=1):
        self.rng, self.push, self.memory = np.random.default_rng(seed), push, 0.0
    def start(self, observation):
        return self.step(0.0, observation)
    def step(self, reward, observation):
        self.memory += float(observation[0]) + reward
        if self.rng.random() < 0.2:
            return np.float64(int(abs(self.memory) * 1000) % 3)
        return function(observation, self.push)
    def end(self, reward, observation, terminated):
        self.memory += terminated
    def policy(self, observation):
        return function(observation, self.push)

class Batch:
    def __init__(self, task, seeds, push=1):
        self.rngs, self.push = [np.random.default_rng(seed) for seed in seeds], push
    def act(self, step):
        stray = np.array([rng.random() < 0.2 for rng in self.rngs])
        return np.where(stray | (step.observations[:, 1] < 0), 0, self.push)

def train(env, seed, push=1):
    env.set_policy(lambda observation: function(observation, push))
    while True:
        (observation, _), over = env.reset(), False
        while not over:
            stray = np.random.random() < 0.2
            action = env.action_space.sample() if stray else function(observation, push)
            observation, _, terminated, truncated, _ = env.step(action)
            over = terminated or truncated

class Continuous:
    def __init__(self, task, seed):
        self.space = task.action_space
    def start(self, observation):
        return self.space.sample().astype(float) / 3
    def step(self, reward, observation):
        return self.start(observation) - 0.1 * observation[0]

def labelled(observation):
    assert type(observation) is int
    return (observation + 1) % 4
"""
TASK = {"episodes": 4, "max_episode_steps": 300, "probes": {"episodes": 2}}
MANUAL = Path(__file__).parents[3] / "docs" / "hosted.md"


def remote_run(server, agent, **options):
    """Return the scores of a remote run, and the draw that its server played."""
    competition = car_competition(TASK, validation={"lanes": 3})
    slug = server.create(competition)
    result = server.team(slug).run(agent, **options)
    secret = bytes.fromhex(server.secret(slug))
    return result, Draw(read_competition(competition), secret, "validation")


def assert_same(hosted, result, lane):
    assert hosted.failure is None, hosted.error
    assert hosted.outcome.trial_scores.tolist() == [result.trial_scores["car"][lane].tolist()]
    np.testing.assert_array_equal(hosted.outcome.curve.y[0], result.curves["car"].y[lane])
    np.testing.assert_array_equal(hosted.outcome.probes.y[0], result.probes["car"].y[lane])


@pytest.mark.parametrize("name", ["function", "Lane", "Batch", "train"])
def test_every_form_scores_what_it_scores_remotely(name, server, tmp_path):
    sandbox = real_sandbox()
    manifest = f'agent = "agents.py:{name}"\nseed = 7\nparams = {{ push = 2 }}'
    source = write_files(tmp_path / "source", {"agents.py": AGENTS, "agent.toml": manifest})
    result, draw = remote_run(server, f"{source}/agents.py:{name}", seed=7, params={"push": 2})
    assert len(set(result.scores["car"])) > 1

    log = io.BytesIO()
    hosted = play_lane(sandbox, unpacked(source, tmp_path), draw, "car", 2, log=log)
    assert_same(hosted, result, 2)

    replay = draw.open(draw.competition.task("car"), [2])
    replay.start()
    for seq, frame in enumerate(read_frames(io.BytesIO(log.getvalue())), 1):
        request = decode_request(frame, replay.domain.action_layout, 1)
        assert request.seq == seq
        replay.step(request.actions, request.forfeits)
    assert (replay.playing, seq) == (0, hosted.steps)
    assert replay.trial_scores.item() == result.scores["car"][2]


def test_the_manuals_program_scores_what_the_same_policy_scores_remotely(server, tmp_path):
    sandbox = real_sandbox()
    program = re.search(r"```perl\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    files = {"push.pl": program, "agent.toml": 'command = ["push.pl"]'}
    result, draw = remote_run(server, lambda observation: 2 if observation[1] >= 0 else 0)
    folder = unpacked(write_files(tmp_path / "source", files), tmp_path)
    assert_same(play_lane(sandbox, folder, draw, "car", 1), result, 1)


@pytest.mark.parametrize(
    ("agent", "task"),
    [
        ("agents.py:Continuous", {"domain": "helicopter"}),
        pytest.param(
            "agents.py:labelled", {"domain": "gym:CliffWalking-v1"}, marks=pytest.mark.pinned
        ),
        pytest.param("random", {"domain": "gym:CliffWalking-v1"}, marks=pytest.mark.pinned),
    ],
)
def test_other_spaces_and_reference_agents_score_as_they_do_locally(agent, task, tmp_path):
    draw = small_draw(task=task)
    hosted = play_files(tmp_path, {"agents.py": AGENTS, "agent.toml": f'agent = "{agent}"'}, draw)
    write_files(tmp_path, {"agents.py": AGENTS})
    named = f"{tmp_path}/{agent}" if ":" in agent else agent
    local = blindtrial.evaluate(
        draw.competition, named, lanes=1, stage="validation", secret=draw.secret.hex()
    )
    assert_same(hosted, local, 0)


def test_flat_nested_and_macos_zips_score_the_same(tmp_path):
    files = {"agents.py": AGENTS, "agent.toml": 'agent = "agents.py:Lane"\nparams.push = 2'}
    nested = {f"my agent/{name}": text for name, text in files.items()}
    forks = {"__MACOSX/my agent/._agents.py": "\0\5\26\7", "my agent/._agent.toml": "\0\5\26\7"}
    draw, scores = small_draw(task=TASK), set()
    for number, layout in enumerate((files, nested, nested | forks)):
        with zipfile.ZipFile(upload := tmp_path / f"{number}.zip", "w") as archive:
            for name, text in layout.items():
                archive.writestr(name, text)
        unpack(upload, folder := tmp_path / str(number), HostedSpec())
        scores.add(play_lane(real_sandbox(), folder, draw, "car", 0).outcome.trial_scores.item())
    [score] = scores
    assert -1200 < score < 0


def test_what_an_agent_is_told_does_not_depend_on_the_secret(tmp_path):
    files = {"agent.toml": 'command = ["sh", "-c", "head -n 2 >&2"]\nseed = 5'}
    task = {"theta": {"observation_scale": {"uniform": [0.5, 2]}}}
    first, second = (
        play_files(tmp_path, files, small_draw(bytes([n] * 32), task)).output.splitlines()
        for n in (1, 2)
    )
    assert json.loads(first[0]).keys() == {"task", "seed", "params"}
    assert first[0] == second[0]
    assert first[1] != second[1]
