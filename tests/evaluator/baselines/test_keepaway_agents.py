import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose

import blindtrial
from blindtrial import Step
from blindtrial.agents import KeepawayHandCoded, KeepawaySarsa
from blindtrial_envs.step import FIRST, NEW_TRIAL, TERMINATED
from blindtrial_eval.baselines.compiled import one_lane
from blindtrial_eval.baselines.keepaway_neat import Schedule
from blindtrial_eval.baselines.keepaway_sarsa import tile_widths
from blindtrial_eval.baselines.radial import encode, make_radial, value
from tests.support.reference import box, competition, made_up_task, scores

TASK = made_up_task(box([0] * 13, [36] * 11 + [180] * 2), Discrete(3), deciders=3)


def show(agent, observation, flags=0, decider=0, elapsed=0.1):
    seen, timing = np.float32([observation]), (np.int32([decider]), np.float64([elapsed]))
    return agent.act(Step(seen, np.float64([elapsed]), np.uint8([flags]), *timing))[0]


@pytest.mark.parametrize(
    ("taker", "distances", "angles", "action"),
    [
        (5.1, (10, 10), (80, 90), 0),
        (5, (10, 10), (80, 90), 2),
        (2, (13, 10), (80, 90), 1),
        (2, (10, 10), (60, 60), 1),
        (2, (10, 5), (50, 70), 0),
    ],
)
def test_the_hand_coded_policy(taker, distances, angles, action):
    observation = [9, 9, 9, taker, 9, 9, 9, 9, 9, *distances, *angles]
    assert show(KeepawayHandCoded(TASK, [0]), observation) == action


def test_tile_widths_are_the_benchmark_players():
    assert tile_widths(3).tolist() == [2, 2, 3, 2, 3, 2, 3, 3, 3, 4, 4, 10, 10]
    assert (len(tile_widths(4)), len(tile_widths(5))) == (19, 25)


@pytest.mark.parametrize("sigma", [0.05, 0.25, 100])
@pytest.mark.parametrize("x", [0, 3.21, 10])
def test_features_are_the_64_nearest_gaussians(x, sigma):
    basis = one_lane(make_radial(1, np.zeros(1), np.full(1, 10.0), np.full(1, 2.0), sigma), 0)
    basis = basis._replace(shape=as_record(basis.shape))
    encode(basis, [x])
    indexes = basis.firsts[0] + np.arange(64)
    tiles_away = x / 2 - (indexes - 31) / 32
    assert abs(tiles_away).max() <= 1 and indexes[-1] < basis.shape.centres
    assert_allclose(basis.features[0], np.exp(-(tiles_away**2) / (2 * sigma**2)), rtol=1e-9)


def as_record(row):
    return np.rec.array(np.array([row]))[0]


def worth(agent, keeper, observation, action):
    basis = one_lane(agent._memory[1], 0)
    basis = basis._replace(shape=as_record(basis.shape))
    encode(basis, observation)
    return value(basis, agent._memory[0].weights[0, keeper], action)


def test_each_keeper_learns_the_time_from_its_own_decision_to_its_next():
    agent = KeepawaySarsa(TASK, [0], alpha=0.5)
    # So far apart that they share no feature.
    a, b, c = ([x] * 11 + [5 * x] * 2 for x in (2, 14, 26))
    first = show(agent, a, FIRST | NEW_TRIAL, decider=0, elapsed=0.3)
    second = show(agent, b, decider=1, elapsed=1.0)
    third = show(agent, c, decider=0, elapsed=2.0)
    show(agent, a, TERMINATED, decider=2, elapsed=4.0)
    assert worth(agent, 0, a, first) == pytest.approx(0.5 * 3)
    assert worth(agent, 0, c, third) == pytest.approx(0.5 * 4)
    assert worth(agent, 1, b, second) == pytest.approx(0.5 * 6)
    assert worth(agent, 0, b, second) == 0
    assert not agent._memory[0].weights[0, 2].any()


def test_sarsa_ends_at_least_40_percent_above_where_it_starts():
    source = competition("keepaway", seconds=40_000, score="final", probes={"episodes": 1000})
    result = blindtrial.evaluate(source, "keepaway-sarsa", lanes=2)
    # An untrained keeper picks at random, so fresh lanes give its starting hold time.
    untrained = competition("keepaway", episodes=10, score="per_episode")
    start = scores(untrained, "keepaway-sarsa", lanes=100).mean()
    assert start > 4.5
    assert (result.scores["task"] > 1.4 * start).all()


def run_schedule(means, *shares):
    """The members in the order they are called, one item for each episode."""
    schedule, played, going_on = Schedule(len(means), *shares), [], True
    while going_on:
        played += [schedule.member] * schedule.episodes
        going_on = schedule.book(means[schedule.member] * schedule.episodes)
    return played


def test_a_generation_is_6000_episodes_of_which_the_best_get_100_and_the_rest_10():
    counts = np.bincount(run_schedule(range(100), 10, 100, 6000))
    assert counts.tolist() == [10] * 44 + [60] + [100] * 55


def test_a_lucky_genome_loses_its_turn_once_its_mean_falls():
    schedule = Schedule(2, 2, 100, 50)
    called = [(schedule.book(total), schedule.member)[1] for total in (20, 16, 7, 1, 8)]
    assert called == [1, 0, 0, 1, 1]


def test_every_genome_plays_however_few_episodes_there_are():
    assert run_schedule([5, 1, 3], 10, 1, 6000) == [0, 1, 2]
    assert run_schedule([5, 1, 3], 2, 100, 1) == [0, 0, 1, 1, 2, 2]


def test_neat_improves_on_its_first_generation_where_episodes_do_not_vary():
    theta = {"sight_noise": 0, "actuator_noise": 0, "start": "fixed"}
    source = competition("keepaway", episodes=1500, theta=theta)
    params = {"most_episodes": 1}
    curve = blindtrial.evaluate(source, "keepaway-neat", lanes=3, params=params).curves["task"]
    assert curve.y[:, -20:].mean() > 1.3 * curve.y[:, :6].mean()
