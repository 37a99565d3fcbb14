"""Threads that share a step give what one thread gives."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from blindtrial_envs.compiling import kernel
from blindtrial_envs.domains import mountain_car
from blindtrial_envs.engine import crew
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.rules import Rules
from blindtrial_eval.spec.draws import Draw, local_secret
from tests.support.lanes import act, assert_same_play, competition, play, rock

TASK = {
    "episodes": 3,
    "max_episode_steps": 60,
    "probes": {"episodes": 1},
    "theta": {"force": {"uniform": [0.001, 0.01]}, "action_noise": 0.2, "sensor_noise": 0.01},
}


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """A crew is taken at the first step, and kept."""
    monkeypatch.setattr(crew, "_FIRST_SPELL", 0.0)
    monkeypatch.setattr(crew, "_LEAST_PART_SECONDS", 1e-9)
    monkeypatch.setattr(crew, "_CREW_SPELL", float("inf"))


def crew_threads():
    return sum(thread.name == "blindtrial-crew" for thread in threading.enumerate())


def cars(cores, lanes=101):
    made = competition(**TASK)
    return Draw(made, local_secret(0), "local").open(made.tasks[0], range(lanes), cores=cores)


@pytest.mark.parametrize(("cores", "lanes", "threads"), [(2, 101, 1), (5, 101, 4), (8, 3, 2)])
def test_every_step_and_score_is_that_of_one_thread(cores, lanes, threads):
    alone, shared = cars(1, lanes), cars(cores, lanes)
    assert_same_play(play(shared, rock), play(alone, rock))
    assert crew_threads() == threads
    shared.close()
    shared.close()
    assert crew_threads() == 0
    assert shared.snapshot() == alone.snapshot() and np.isfinite(shared.trial_scores).all()


def test_the_other_thread_plays_its_part():
    made = competition(steps=10**9, score="per_episode")
    lanes = Draw(made, local_secret(0), "local").open(made.tasks[0], range(1000), cores=2)
    lanes.start()
    while not lanes._crew._parts[1]["playing"]:
        act(lanes, 2)
    assert lanes._crew._parts[1]["playing"] == 500 and lanes.playing == 1000
    lanes.close()


def test_a_part_whose_thread_cannot_start_is_played_by_the_caller(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    shared = cars(3)
    assert_same_play(play(shared, rock), play(cars(1), rock))
    shared.close()


@pytest.mark.parametrize("started", [False, True])
def test_ctrl_c_as_a_thread_starts_leaves_none_behind(monkeypatch, started):
    start = threading.Thread.start

    def start_until_interrupted(thread):
        if started:
            start(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_until_interrupted)
    shared, alone = cars(3), cars(1)
    with pytest.raises(KeyboardInterrupt):
        shared.start()
    alone.start()
    for lanes in [shared, alone] * 3:
        act(lanes, 2)
    shared.close()
    assert crew_threads() == 0 and shared.snapshot() == alone.snapshot()


def test_a_crew_that_is_slower_is_set_aside_and_tried_again(monkeypatch):
    clock, ways = [0.0], []
    together = crew.Crew._together

    def slowly(self, *buffers):
        clock[0] += 1.0
        ways.append(len(steps))
        return together(self, *buffers)

    def read_clock():
        clock[0] += 0.125
        return clock[0]

    monkeypatch.setattr(crew, "perf_counter", read_clock)
    monkeypatch.setattr(crew, "_CREW_SPELL", 0.1)
    monkeypatch.setattr(crew.Crew, "_together", slowly)
    shared, steps = cars(2), []
    assert_same_play(play(shared, lambda seen: steps.append(1) or rock(seen)), play(cars(1), rock))
    # Five steps of 0.125 s pass the half second for which it is set aside.
    assert ways[:3] == [1, 7, 13]
    shared.close()


@kernel
def brittle_step(state, theta, action, stream):
    if action == 2:
        raise ValueError("the axle broke")
    return -1.0, False


def test_a_kernels_exception_reaches_the_caller_from_any_thread():
    domain = replace(mountain_car.DOMAIN, step=brittle_step)
    rules = Rules(budget=10**6, max_episode_steps=10**6)
    for lane in (0, 999):
        lanes = Lanes(domain, rules, [bytes(16)] * 1000, [[{}]] * 1000, cores=2)
        lanes.start()
        while not lanes._crew._parts[1]["playing"]:
            act(lanes, 0)
        with pytest.raises(ValueError, match="the axle broke"):
            act(lanes, 2 * (np.arange(1000) == lane))
        lanes.close()
    assert crew_threads() == 0
