"""Tuning as people run it: the command and scripts, on real worker processes."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from blindtrial import InputError
from blindtrial._cli.compete.tune import _grid
from tests.support.cars import car, save
from tests.support.commands import BIN, command
from tests.support.organizing import cli, cli_json

AGENT = """
import os, pathlib, time

def policy(observation, push=2, trouble=""):
    if trouble == "crash":
        os._exit(7)
    while trouble == "wait" and pathlib.Path("hold").exists():
        time.sleep(0.01)
    return push if observation[1] >= 0 else 2 - push
"""

# No `if __name__ == "__main__"`, as in most scripts and all notebooks.
SCRIPT = """
import blindtrial

WORDS = {"left", "coast", "right"}

class Mine:
    def __init__(self, task, seed, push):
        print("chatter")
        self.push = push
    def start(self, observation):
        return len(WORDS) - 2
    def step(self, reward, observation):
        return self.push if observation[1] >= 0 else 2 - self.push

tuning = blindtrial.tune("car.toml", Mine, {"push": [1, 2]}, out="p.toml", workers=1)
print(tuning["params"], tuning["resumed"])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(car(theta={"start": "fixed"}), tmp_path / "car.toml")
    (tmp_path / "agent.py").write_text(AGENT)
    return tmp_path


def test_a_crashed_worker_costs_one_candidate_and_evaluate_accepts_the_winner(folder):
    search = "--grid", "trouble=crash,none", "--grid", "push=1,2", "--workers", 2
    shown = cli("tune", "car.toml", "agent.py:policy", *search).stdout
    assert "trouble=crash push=2: It crashed: its process ended with status 7" in shown
    assert "Winner: trouble=none push=2" in shown
    arguments = "car.toml", "agent.py:policy", "--params", "params.toml"
    scores = cli_json("evaluate", *arguments)["scores"]["car"]
    assert scores[0] > -600 and f"{scores[0]:g}" in shown


def test_ctrl_c_ends_the_workers_and_the_same_command_resumes(folder):
    arguments = ["tune", "car.toml", "agent.py:policy", "--grid", "trouble=none,wait", "--json"]
    (folder / "hold").touch()
    journal = folder / "params.toml.journal"
    with subprocess.Popen(
        [BIN / "blindtrial", *arguments],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as tuning:
        try:
            # The warm-up plays the first candidate only, so the second is what waits.
            while tuning.poll() is None and not (journal.exists() and journal.read_text()):
                time.sleep(0.02)
            workers = psutil.Process(tuning.pid).children()
            os.killpg(tuning.pid, signal.SIGINT)
            said = tuning.communicate(timeout=180)[1]
        finally:
            tuning.kill()
    assert tuning.returncode == 130 and "resumes" in said and "Traceback" not in said
    assert workers and not any(worker.is_running() for worker in workers)
    (folder / "hold").unlink()
    resumed = json.loads(cli(*arguments).stdout)
    assert (resumed["resumed"], len(resumed["candidates"])) == (1, 2)


def test_a_class_in_a_script_is_tuned_and_known_again_in_another_process(folder):
    (folder / "script.py").write_text(SCRIPT)
    for resumed in (0, 2):
        done = command("python", "script.py", cwd=folder, env={"PYTHONHASHSEED": str(resumed)})
        assert done.stdout == f"{{'push': 2}} {resumed}\n"


@pytest.mark.parametrize("typed", ["a=0.1 0.2", "a=0.1;0.2", "a=0.1:0.2", "a"])
def test_a_grid_with_another_separator_is_refused(typed):
    with pytest.raises(InputError, match=r"0\.1,0\.2"):
        _grid(typed)
