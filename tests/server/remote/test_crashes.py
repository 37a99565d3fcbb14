"""Real server processes, killed and stopped in the middle of scored runs."""

import json
import os

import numpy as np
import pytest

import blindtrial
from tests.support.agents import Wobbly, push
from tests.support.server import ServerProcess, car_competition, refused, wait_until
from tests.support.shared import ROOT
from tests.support.wide import WIDTH

LONG = {"episodes": 3, "max_episode_steps": 100}


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    home, flags = (
        tmp_path_factory.mktemp("crashes") / "home",
        ("--allow-module", "tests.support.wide"),
    )
    with ServerProcess(home, *flags, env={"PYTHONPATH": str(ROOT)}) as process:
        yield process


def test_finished_runs_and_boards_survive_a_restart(process):
    team = process.team(process.create())
    run = team.open("test")
    last = run.play(lambda observation: 2)
    process.close_competition(team.slug)
    before = run.view(), process.board(team.slug, "test")
    process.restart()
    assert (run.view(), process.board(team.slug, "test")) == before
    # The last reply may have been lost with the server.
    assert run.step(last["seq"], 2) == last


def test_after_a_crash_only_the_same_actions_can_be_resent(process):
    team = process.team(process.create(car_competition(LONG)))
    run = team.open("test")
    replies = [run.step(0)]
    expected = 1
    while expected == len(replies):  # again, if a save came between the last step and the crash
        for _ in range(5):
            replies.append(run.step(len(replies), 2))
        process.restart()
        expected = refused(run.post(len(replies) + 1, 2), 409, "out_of_turn")["expected"]

    refused(run.post(len(replies), 2), 409, "out_of_turn")
    assert expected > replies[-1]["saved_seq"]
    for seq in range(expected, len(replies)):
        refused(run.post(seq, 0), 409, "actions_changed")
        assert run.step(seq, 2)["observations"] == replies[seq]["observations"]
    run.step(len(replies), 0)
    assert team.quota("test")["used"] == 1


@pytest.mark.parametrize("domain", ["mountain-car", "gym:MountainCar-v0"])
def test_the_sdk_carries_on_through_kills_with_the_same_scores_and_one_charge(process, domain):
    theta = {"action_noise": 0.2, "sensor_noise": 0.001}
    competition = car_competition({**LONG, "domain": domain, "theta": theta})
    team = process.team(process.create(competition))
    keys = {"secret": process.secret(team.slug), "stage": "test"}
    expected = blindtrial.evaluate(competition, Wobbly, **keys)
    calls, tester = [], os.getpid()

    class Saboteur(Wobbly):
        def step(self, reward, observation):
            if os.getpid() == tester:  # not in a twin
                calls.append(None)
            if len(calls) == 100:
                # So that the crash finds both saved steps and later ones.
                wait_until(lambda: run.view()["tasks"][0]["saved_seq"])
            if len(calls) in (200, 700):
                process.restart()
            return super().step(reward, observation)

    run = team.open("test")
    result = team.run(Saboteur, "test")
    assert len(calls) > 700
    assert result.scores["car"].tolist() == expected.scores["car"].tolist()
    assert team.quota("test")["used"] == 1


def test_steps_larger_than_a_mebibyte_work_both_ways_and_are_resent(process):
    lanes = 2**20 // (4 * WIDTH) + 1
    task = {"domain": "gym:tests.support.wide:Echo-v0", "theta": {}, "episodes": None, "steps": 4}
    team = process.team(process.create(car_competition(task, test={"lanes": lanes})))
    tester, seen = os.getpid(), []

    class Counter:
        def __init__(self, task, seeds):
            self.steps = 0

        def act(self, step):
            self.steps += 1
            if os.getpid() == tester:  # not in a twin or the rehearsal
                seen.append(step.observations[-1, -1])
                if self.steps == 3:
                    process.restart()
            return np.full((len(step.flags), WIDTH), self.steps / 8)

    assert team.run(Counter, "test").scores["car"].tolist() == [(1 + 2 + 3 + 4) / 8] * lanes
    assert seen == [0, 1 / 8, 2 / 8, 3 / 8, 4 / 8]


def test_sigterm_saves_every_step_and_exits_cleanly(process):
    process.kill()
    process.start()  # the command itself, since a fork exits in its own way
    team = process.team(process.create(car_competition(LONG)))
    run = team.open("test")
    reply = run.play(push, until=7)
    assert process.stop() == 0
    process.restart()
    assert run.view()["tasks"][0]["saved_seq"] == 7
    run.play(push, reply)
    assert run.view()["status"] == "finished"


def test_the_log_is_json_without_tokens(process):
    team = process.team(process.create())
    team.run(push)
    team.http.get(f"/competitions/{team.token}")
    team.http.get("/health")
    text = process.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert {"route": "start_run", "slug": team.slug, "status": 201}.items() <= next(
        line for line in lines if line.get("slug") == team.slug and line["route"] == "start_run"
    ).items()
    assert team.token not in text
    assert process.admin_token not in text
