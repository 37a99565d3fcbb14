"""Whatever can be submitted plays at home too, with the same scores."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from typer.testing import CliRunner

import blindtrial
from blindtrial import InputError
from blindtrial._cli import app
from tests.support.hosting import write_files
from tests.support.server import car_competition

# Its weights are named as a sandbox would find them: from the working folder.
AGENT = """
import numpy as np
from helper import GAIN

WEIGHT = float(np.loadtxt("weights.txt"))

class Noisy:
    def __init__(self, task, seed, noise=0.0):
        self.random, self.noise = np.random.default_rng(seed), noise

    def start(self, observation):
        if self.random.random() < self.noise:
            return 1
        return 2 if GAIN * WEIGHT * observation[1] >= 0 else 0

    def step(self, reward, observation):
        return self.start(observation)
"""
FLAT = AGENT.replace("from helper import GAIN", "GAIN = 1").replace(
    'np.loadtxt("weights.txt")', "1"
)
PROGRAM = """
import json, sys
opening = json.loads(input())
for line in sys.stdin:
    print(opening["params"]["up"] if json.loads(line)["observation"][1] >= 0 else 0, flush=True)
"""
THETA = {"start": "fixed", "force": {"uniform": [0.001, 0.002]}}
TASK = {"episodes": 1, "max_episode_steps": 400, "theta": THETA}
CAR = car_competition(TASK, methodology="open", practice={}, validation={"lanes": 3})


def folder(path, gain=1, seed=7):
    manifest = f'agent = "agent.py"\nseed = {seed}\nparams = {{ noise = 0.3 }}'
    files = {"agent.py": AGENT, "helper.py": f"GAIN = {gain}", "weights.txt": "1"}
    return write_files(path, files | {"agent.toml": manifest})


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def scores(agent, **options):
    return blindtrial.evaluate(CAR, agent, **options).scores["car"].tolist()


def test_a_file_a_folder_and_a_zip_score_the_same(tmp_path):
    flat = write_files(tmp_path, {"flat.py": FLAT}) / "flat.py"
    expected = scores(f"{flat}:Noisy", seed=7, params={"noise": 0.3})
    here, own = Path.cwd(), folder(tmp_path / "outer" / "own")
    zipped = shutil.make_archive(tmp_path / "own", "zip", tmp_path / "outer")
    for agent in (own, str(own / "agent.toml"), tmp_path / "outer", zipped):
        assert scores(agent) == expected
    assert scores(flat, seed=7, params={"noise": 0.3}) == expected
    assert Path.cwd() == here

    assert scores(own, seed=0) == scores(flat, params={"noise": 0.3}) != expected
    assert scores(own, params={"noise": 0}) == scores(flat, seed=7) != expected


def test_two_folders_keep_their_own_modules_and_seeds_on_the_same_lanes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder(tmp_path / "good"), folder(tmp_path / "bad", gain=-1, seed=8)
    (tmp_path / "car.toml").write_text(tomli_w.dumps(CAR))
    done = command("evaluate", "car.toml", "good", "bad", "--param=noise=0", "--json")
    good, bad = (own["scores"]["car"] for own in json.loads(done.stdout)["results"])
    assert good == scores(lambda observation: 2 if observation[1] >= 0 else 0)
    assert bad == [-400] * 3


def test_a_journal_does_not_outlive_the_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = folder(tmp_path / "own")
    assert scores("own", journal="kept") != [-400] * 3
    (own / "weights.txt").write_text("-1")
    assert scores("own", journal="kept") == [-400] * 3
    assert (tmp_path / "kept").is_dir() and not (own / "kept").exists()


def test_tune_and_film_take_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder(tmp_path / "own")
    tuning = blindtrial.tune(CAR, "own", {"noise": [1, 0]}, lanes=2, out="best.toml", workers=1)
    assert tuning["params"] == {"noise": 0} and Path("best.toml").is_file()
    Path("car.toml").write_text(tomli_w.dumps(CAR))
    filmed = command("film", "car.toml", "own", "--out", "own.gif", "--json")
    assert json.loads(filmed.stdout)["return"] == scores("own")[0] and Path("own.gif").is_file()


def test_a_program_plays_here_too(tmp_path):
    manifest = {"command": [sys.executable, "-S", "push.py"], "params": {"up": 2}}
    own = write_files(tmp_path, {"push.py": PROGRAM, "agent.toml": tomli_w.dumps(manifest)})
    assert scores(own) == scores(lambda observation: 2 if observation[1] >= 0 else 0)
    assert np.isnan(scores(own, params={"up": 9})).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nothing.zip", "There is no file or folder nothing.zip"),
        ("notes.txt", "is none of them"),
        ("two", "needs an agent.toml"),
        ("two/a.py", "Which of left, right in two/a.py is the agent"),
    ],
)
def test_what_is_no_agent_is_refused_by_name(tmp_path, monkeypatch, name, message):
    two = "def left(seen): ...\ndef right(seen): ..."
    monkeypatch.chdir(write_files(tmp_path, {"notes.txt": "", "two/a.py": two, "two/b.py": ""}))
    with pytest.raises(InputError, match=message):
        scores(name)
