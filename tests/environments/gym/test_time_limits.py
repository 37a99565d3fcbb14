"""Where an episode is cut short, among wrappers and by default."""

import pytest

from blindtrial_envs.errors import SpecError
from blindtrial_envs.step import DONE, TERMINATED, TRUNCATED
from blindtrial_eval.spec.limits import check_logs, check_playable
from tests.support.lanes import LAB, competition, open_lanes, play, public, scores


def test_a_registered_wrapper_lies_outside_the_time_limit():
    played = play(open_lanes(LAB + "SkippingCar-v0", episodes=1), 1)
    assert played.rewards.sum() == -200 and len(played.flags) == 1 + 50
    assert scores(LAB + "SkippingCar-v0", 1, max_episode_steps=400) == [-400]
    assert scores(LAB + "SkippingCar-v0", 1, version=1) == [-800]


def test_a_time_limit_outside_a_wrapper_counts_the_outer_steps():
    wrappers = [
        {"class": "gymnasium.wrappers:MaxAndSkipObservation", "kwargs": {"skip": 4}},
        {"class": "gymnasium.wrappers:TimeLimit", "kwargs": {"max_episode_steps": 10}},
    ]
    assert scores("gym:MountainCar-v0", 1, wrappers=wrappers) == [-40]
    assert scores(LAB + "Walk", kwargs={"length": 99}, wrappers=wrappers) == [40]


def test_wrappers_see_the_time_limit_and_the_thetas_bounds():
    wrappers = [
        {"class": "gymnasium.wrappers:TimeAwareObservation"},
        {"class": "gymnasium.wrappers:ReshapeObservation", "kwargs": {"shape": [2, 2]}},
    ]
    task = public("gym:Pendulum-v1", wrappers=wrappers, max_episode_steps=7, theta={"max_speed": 3})
    assert task.observation_space.high.tolist() == [[1, 1], [3, 7]]


def test_an_environment_that_ends_by_itself_is_not_cut_short():
    played = play(open_lanes(LAB + "Walk", episodes=1, kwargs={"length": 2500}), 0)
    assert len(played.flags) == 2501 and played.flags[-1, 0] == TERMINATED | DONE


def test_one_that_never_ends_gets_a_limit_that_a_server_admits():
    made = competition(LAB + "Switched", episodes=5000)
    check_logs(made)
    limit = made.tasks[0].max_episode_steps
    assert 1000 <= limit < 5000
    lanes = open_lanes(LAB + "Switched", episodes=5000)
    assert play(lanes, 0, limit=limit).flags[-1, 0] == TRUNCATED
    assert competition(LAB + "Switched", version=1).tasks[0].max_episode_steps == 1000


def test_a_lowered_default_that_would_cut_episodes_short_is_refused():
    def walk(length, **task):
        return competition(LAB + "Walk", episodes=10**5, kwargs={"length": length}, **task)

    assert walk(3).tasks[0].max_episode_steps == 1000
    check_playable(walk(1000))
    check_playable(walk(1001, max_episode_steps=1000))
    # Its agent takes only 251 steps, but the limit counts those inside the wrapper.
    skipping = {"class": "gymnasium.wrappers:MaxAndSkipObservation", "kwargs": {"skip": 4}}
    for made in (walk(1001), walk(1004, wrappers=[skipping])):
        with pytest.raises(SpecError, match=r"max_episode_steps: is missing.* 1,000 steps"):
            check_playable(made)
