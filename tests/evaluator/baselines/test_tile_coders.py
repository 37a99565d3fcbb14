"""The adaptive tile coder, the Baseline and the Cheater."""

import json
from functools import cache

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose, assert_array_equal

import blindtrial
from blindtrial.agents import AdaptiveSarsa, BaselineSarsa, CheaterSarsa, covering_range
from blindtrial_envs.step import FIRST, FROZEN, NEW_TRIAL, TERMINATED
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import read_competition
from tests.support.reference import box, competition, made_up_task, scores, turn

START = FIRST | NEW_TRIAL
TABLE = [
    {"observation_scale": 2.0},
    {"observation_invert": True, "observation_shift": [0.0, 1.0]},
]
TABLE_RANGE = {"low": [-2.4, -0.14], "high": [1.2, 1.07]}


def car(methodology="open", **task):
    return competition("mountain-car", methodology, episodes=200, max_episode_steps=500, **task)


def test_transplant_averages_the_tiles_whose_centres_meet():
    agent = AdaptiveSarsa(made_up_task(actions=Discrete(1)), [0], tilings=1, tiles=5, margin=0)
    turn(agent, [0.0], flags=START)
    turn(agent, [4.0], flags=TERMINATED)
    weights = agent._memory[0].weights[0]
    weights[:] = [1, 3, 10, 20, 7]  # centres 0.5, 1.5, 2.5, 3.5 and 4.5
    turn(agent, [8.0], flags=FIRST)
    assert_array_equal(weights, [2, 15, 7, 0, 0])


@pytest.mark.parametrize("max_tiles", [10**6, 50_000])
def test_values_and_the_pending_update_survive_a_transplant(max_tiles):
    task = made_up_task(box([0] * 4, [1] * 4), Discrete(1))
    agent = AdaptiveSarsa(task, [0], alpha=1, max_tiles=max_tiles, margin=0)
    learner, tiles, _ = agent._memory
    assert tiles.grid["hashed"][0] == (max_tiles == 50_000)
    turn(agent, [0] * 4, flags=START)
    turn(agent, [1] * 4, flags=TERMINATED)
    learned, pending = [0.3] * 4, [0.7] * 4
    turn(agent, learned, flags=FIRST)
    turn(agent, learned, 5.0, TERMINATED)
    turn(agent, pending, flags=FIRST)
    turn(agent, [1.02, 1, 1, 1], -3.0, TERMINATED)
    assert tiles.high[0, 0] == np.float32(1.02)
    for observation, value in ((learned, 5), (pending, -3)):
        turn(agent, observation, flags=FROZEN)
        assert learner.values[0, 0] == pytest.approx(value, rel=0.2)


def test_the_range_grows_by_its_margin_and_only_in_training():
    agent = AdaptiveSarsa(made_up_task(), [0], margin=0.5)
    turn(agent, [10.0], flags=START)
    turn(agent, [12.0])
    turn(agent, [9.0])
    turn(agent, [100.0], flags=FROZEN)
    tiles = agent._memory[1]
    assert (tiles.low[0, 0], tiles.high[0, 0]) == (7, 13)


def test_adaptive_scores_are_identical_when_scaling_loses_no_bits():
    scaled = car("secret", theta={"observation_scale": [2.0**-20, 2.0**30]})
    assert_array_equal(scores(scaled, "adaptive-sarsa"), scores(car("secret"), "adaptive-sarsa"))


@cache
def undistorted_scores(agent):
    return scores(car("secret", theta={}), agent, lanes=40)


@pytest.mark.parametrize(
    "theta",
    [
        {"observation_scale": {"log_uniform": [0.001, 1000]}},
        {"observation_shift": {"uniform": [-100, 100]}},
        {"observation_scale": 37.0, "observation_shift": -500.0, "observation_invert": True},
    ],
)
def test_adaptive_scores_the_same_however_observations_are_scaled_or_shifted(theta):
    def change(agent):
        """The mean change of a lane's score, in standard errors."""
        changes = scores(car("secret", theta=theta), agent, lanes=40) - undistorted_scores(agent)
        return changes.mean() / (changes.std(ddof=1) / np.sqrt(len(changes)) or 1)

    assert abs(change("adaptive-sarsa")) < 3
    assert change("sarsa") < -3  # the same check does catch fixed bounds


def test_the_cheater_is_told_each_lanes_range():
    told = scores(car("secret", table=TABLE), "cheater-sarsa", lanes=2)
    ranges = [([-2.4, -0.14], [1.2, 0.14]), ([-0.6, 0.93], [1.2, 1.07])]
    for lane, (low, high) in enumerate(np.float32(ranges)):
        given = scores(car("secret", table=TABLE), "sarsa", lanes=2, low=low, high=high)
        assert told[lane] == given[lane]


def test_the_cheater_is_told_each_trials_range():
    theta = {"observation_scale": {"choice": [2.0**-10, 1.0, 2.0**10]}}
    scaled, plain = (car("meta", trials_per_lane=3, theta=t) for t in (theta, {}))
    assert_array_equal(scores(scaled, "cheater-sarsa"), scores(plain, "sarsa"))


def test_the_cheater_refuses_to_play_anywhere_else():
    with pytest.raises(blindtrial.InputError, match="local evaluation or as an organizer's"):
        CheaterSarsa(made_up_task(), [0])


def test_no_other_agent_is_told_anything():
    class Curious(blindtrial.agents.Random):
        def __init__(self, task, seeds):
            assert type(task) is blindtrial.Task
            super().__init__(task, seeds)

    assert np.isfinite(scores(competition(episodes=1, max_episode_steps=5), Curious)).all()


def test_the_baseline_uses_the_published_range_when_g_is_open():
    source = car(theta={"observation_scale": {"uniform": [0.5, 2]}})
    assert_array_equal(scores(source, "baseline-sarsa"), scores(source, "sarsa"))


def test_the_baseline_covers_a_tuning_table_and_its_range_can_travel():
    source = car("secret", table=TABLE)
    params = json.loads(json.dumps(covering_range(source)))
    for end, expected in TABLE_RANGE.items():
        assert_allclose(params[end]["task"], expected, rtol=1e-6)

    class Remote(BaselineSarsa):
        _needs = None

    local = scores(source, "baseline-sarsa")
    assert_array_equal(local, scores(source, Remote, **params))
    assert not np.array_equal(local, scores(source, "sarsa"))


def test_an_organizers_baseline_knows_the_practice_thetas_alone():
    source = car("secret", theta={"observation_scale": {"uniform": [1, 50]}})
    source["practice"] = {"thetas": 3}
    practice = Draw(read_competition(source), local_secret(0), "practice")
    thetas = practice.thetas(practice.competition.task("task"), range(3))
    widest = np.max([theta["observation_scale"] for (theta,) in thetas], axis=0)
    low, high = np.float32(np.float32([[-1.2, -0.07], [0.6, 0.07]]) * widest)
    test = {"stage": "test", "secret": local_secret(0).hex(), "lanes": 5}
    baseline = blindtrial.evaluate(source, "baseline-sarsa", **test)
    given = blindtrial.evaluate(source, "sarsa", params={"low": low, "high": high}, **test)
    assert_array_equal(baseline.scores["task"], given.scores["task"])


def test_a_remote_baseline_needs_its_range_under_secret_only():
    BaselineSarsa(made_up_task(), [0])
    with pytest.raises(blindtrial.InputError, match="covering_range"):
        BaselineSarsa(made_up_task(methodology="secret"), [0])
