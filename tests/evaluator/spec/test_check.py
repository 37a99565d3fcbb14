"""`blindtrial check`, `blindtrial domains` and the estimate of a run's length."""

import json

import pytest
import tomli_w
from typer.testing import CliRunner

import blindtrial
from blindtrial._cli import app
from blindtrial_eval.protocol.duration import describe_duration, most_steps
from tests.support import commands
from tests.support.lanes import competition, open_lanes, play, structure
from tests.support.shared import ROOT


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def saved(folder, written):
    (path := folder / "file.toml").write_text(tomli_w.dumps(written))
    return path


def public(**task):
    made = competition(**task)
    return made.public_task(made.tasks[0])


@pytest.mark.parametrize(
    "task",
    [
        {"episodes": 3},
        {"steps": 20},
        {"steps": 21, "trials_per_lane": 2, "probes": {"every": 5, "episodes": 2}},
    ],
)
def test_the_estimate_is_the_length_of_a_run_that_never_reaches_the_goal(task):
    task = {"max_episode_steps": 10, "theta": {"start": "fixed"}, **task}
    assert most_steps(public(**task)) == len(play(open_lanes(stage="test", **task), 1).flags)


@pytest.mark.parametrize(
    ("round_trip", "expected"),
    [
        (0.03, "42 hours at 30 ms"),
        (0.0003, "25 minutes at 0.3 ms"),
        (1.2, "69 days at 1,200 ms"),
        (0.00001, "50 seconds at 0.01 ms"),
    ],
)
def test_the_longest_task_sets_the_duration(round_trip, expected):
    tasks = [public(steps=5), public(episodes=1000, max_episode_steps=4999)]
    assert describe_duration(tasks, round_trip) == f"up to 5,000,000 steps: {expected} a round trip"


def test_check_shows_thetas_steps_and_time():
    shown = run("check", ROOT / "examples" / "car.toml", "--round-trip", 60).stdout
    assert "is valid" in shown and shown.count("force=0.00") == 3
    assert "up to 25,050 steps: 25 minutes at 60 ms" in shown


def test_check_as_json():
    report = json.loads(run("check", ROOT / "examples" / "meta.toml", "--json").stdout)
    assert (report["most_steps"], report["seconds"]) == (100_100, pytest.approx(3003))
    assert [len(trials) for trials in report["tasks"][0]["sample_thetas"]] == [3, 3, 3]
    assert report["warnings"] == []


def test_check_warns_of_a_competition_that_can_separate_nobody(tmp_path):
    warned = run("check", saved(tmp_path, structure(top={"test": {"lanes": 5}}, steps=9))).stderr
    assert "A test stage of 5 lanes can separate nobody" in warned
    assert "Every agent will score −9" in warned


def test_check_refuses_with_one_line(tmp_path):
    path = saved(tmp_path, structure("acrobot", theta={"mass_1": {"uniform": [-1, 1]}}))
    [line] = commands.blindtrial("check", path, status=1).stderr.splitlines()
    assert line.startswith("Error: tasks[0].theta.mass_1: can draw an invalid theta")


def test_a_tuning_set_is_checked_and_evaluated(tmp_path):
    rows = [{"force": 0.0, "start": "fixed"}] * 2
    top = {"methodology": "secret", "tuning_set": True}
    path = saved(tmp_path, structure(top=top, table=rows, max_episode_steps=5))
    assert "a tuning set" in run("check", path).stdout
    assert blindtrial.evaluate(path, "random").scores["task"].tolist() == [-10, -10]


def test_domains_lists_each_with_its_parameters():
    shown = run("domains").stdout
    for word in ("acrobot", "puddle-world", "wind_north", "start_sigma", "sensor_noise", "gym:Id"):
        assert word in shown
    listed = {x["name"]: x for x in json.loads(run("domains", "--json").stdout)["domains"]}
    force = listed["mountain-car"]["parameters"][0]
    assert (force["name"], force["default"]) == ("force", 0.001)


@pytest.mark.pinned
def test_domains_explains_one():
    assert "Change of velocity from one push" in run("domains", "mountain-car").stdout
    assert "reward_schedule = [1, 0, 0]" in run("domains", "gym:FrozenLake-v1").stdout
