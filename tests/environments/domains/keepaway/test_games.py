"""Whole episodes: starts, hold times, parameters and what a step tells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import blindtrial
from blindtrial_envs.registry import find_domain
from blindtrial_eval.spec.reading import read_structure
from tests.support.lanes import act, competition, open_lanes, play, states, structure
from tests.support.shared import ROOT

SIZES = {"keepaway": (3, 13), "keepaway-4v3": (4, 19), "keepaway-5v4": (5, 25)}


def hold_times(agent, lanes=1000, domain="keepaway", seed=0, **theta):
    source = structure(domain, episodes=1, theta=theta)
    return blindtrial.evaluate(source, agent, lanes=lanes, seed=seed).scores["task"]


def example(name):
    return read_structure(ROOT / "examples" / f"{name}.toml")["tasks"][0].get("theta", {})


def test_fixed_policies_hold_the_ball_as_long_as_they_should():
    hold, random, coded = (
        hold_times(agent, **example("keepaway")).mean()
        for agent in ("keepaway-hold", "random", "keepaway-hand-coded")
    )
    assert 2.5 <= hold <= 4.5
    assert 4.5 <= random <= 8.5
    assert coded > random + 1


@pytest.mark.parametrize("domain", list(SIZES)[1:])
def test_larger_teams_rank_the_fixed_policies_alike(domain):
    hold, random, coded = (
        hold_times(agent, 200, domain).mean()
        for agent in ("keepaway-hold", "random", "keepaway-hand-coded")
    )
    assert hold < random < coded


def test_the_deterministic_variant_repeats_exactly():
    theta = example("keepaway-deterministic")
    one, other = (
        play(open_lanes("keepaway", 2, seed=seed, theta=theta), lambda seen: seen[:, 3] < 5)
        for seed in (1, 2)
    )
    assert_array_equal(one.observations[:, 0], other.observations[:, 1])
    first, second = np.split(one.observations[:, 0], 2)
    assert_array_equal(first, second)
    assert len(np.unique(first, axis=0)) > 10


@pytest.mark.parametrize(
    "chance", [{"sight_noise": 1.0, "field_size": 30}, {"actuator_noise": 1.0}, {"start": "random"}]
)
def test_each_source_of_chance_varies_the_episodes(chance):
    theta = example("keepaway-deterministic") | chance
    assert len(set(hold_times("keepaway-hand-coded", 20, **theta))) > 3


@pytest.mark.parametrize(
    ("easier", "harder"),
    [
        ({"field_size": 25}, {"field_size": 15}),
        ({"taker_speed": 0.8}, {"taker_speed": 1.2}),
        ({"keeper_speed": 1.0}, {"keeper_speed": 0.3}),
        ({"sight_noise": 0.0}, {"sight_noise": 3.0}),
        ({"actuator_noise": 0.0}, {"actuator_noise": 3.0}),
        ({"stale_sight": False}, {"stale_sight": True}),
    ],
)
def test_each_parameter_makes_the_task_easier_or_harder(easier, harder):
    lanes = 600 if "stale_sight" in easier else 150  # a small effect beside the spread of episodes
    long, short = (hold_times("keepaway-hand-coded", lanes, **x).mean() for x in (easier, harder))
    assert long > 1.15 * short


@pytest.mark.parametrize("domain", SIZES)
def test_every_corner_of_the_parameters_plays_to_an_end(domain):
    ends = {
        "field_size": [10, 50],
        "sight_noise": [0, 1e-300, 5],
        "actuator_noise": [0, 5],
        "keeper_speed": [0.1, 2],
        "taker_speed": [0.1, 2],
        "time_limit": [1, 20],
        "start": ["fixed", "random"],
    }
    times = hold_times("random", 300, domain, **{k: {"choice": x} for k, x in ends.items()})
    assert ((times > 0) & (times <= 20)).all()


def test_the_observable_variant_sees_true_distances():
    lanes = open_lanes("keepaway", 50, theta=example("keepaway-observable"))
    step = lanes.start()
    positions = states(lanes)["world"]["position"]
    holders = positions[np.arange(50), 1 + step.decider]
    nearest_taker = abs(positions[:, 4:6] - holders[:, None]).min(axis=1)
    sighted = states(lanes)["clock"] % 3 != states(lanes)["blind_phase"]
    assert_allclose(step.observations[sighted, 3], nearest_taker[sighted], rtol=1e-6)
    assert (abs(positions[:, 0] - holders) <= 1.085).all()


@pytest.mark.parametrize("domain", SIZES)
def test_spaces_grow_with_the_teams_and_any_keeper_may_start(domain):
    keepers, variables = SIZES[domain]
    lanes = open_lanes(domain, 60)
    step = lanes.start()
    assert (lanes.domain.action_space.n, step.observations.shape) == (keepers, (60, variables))
    assert set(step.decider) == set(range(keepers))


def test_published_bounds_cover_the_largest_field_unless_it_is_secret():
    task = {"theta": {"field_size": {"uniform": [30, 45]}}}
    seen = play(open_lanes("keepaway", 20, **task), 1).observations.max(axis=(0, 1))
    public, hidden = (
        made.public_task(made.tasks[0]).observation_space
        for made in (
            competition("keepaway", {"methodology": x}, **task) for x in ("open", "secret")
        )
    )
    assert public.contains(seen) and not hidden.contains(seen)
    assert hidden == find_domain("keepaway").observation_space


@pytest.mark.parametrize("action", [0, 1, 2])
def test_holding_takes_a_cycle_and_a_pass_reaches_the_keeper_it_names(action):
    lanes = open_lanes("keepaway", 100, theta={"taker_speed": 0.1, "sight_noise": 0.0})
    before = lanes.start()
    keepers = states(lanes)["world"]["position"][:, 1:4]
    by_distance = abs(keepers - keepers[np.arange(100), before.decider, None]).argsort(axis=1)
    after = act(lanes, action)
    assert np.mean(after.decider == by_distance[:, action]) > 0.9
    assert np.median(after.elapsed) > 0.5 if action else np.median(after.elapsed) == 0.1


def test_rewards_and_elapsed_times_both_add_up_to_the_referees_clock():
    lanes, generator = open_lanes("keepaway", 200, episodes=1), np.random.default_rng(0)
    elapsed = lanes.start().elapsed
    assert (elapsed >= 0.1).all()  # the run to the ball
    while lanes.playing:
        elapsed += act(lanes, generator.integers(3, size=200)).elapsed
    # Exactly, or two agents that held the ball equally long would not tie.
    assert_array_equal(lanes.trial_scores[:, 0], states(lanes)["clock"] / 10)
    assert_allclose(elapsed, lanes.trial_scores[:, 0])


def test_the_time_limit_cuts_an_episode_short_even_in_mid_pass():
    lanes = open_lanes("keepaway", 20, episodes=1, theta={"time_limit": 1.5})
    played = play(lanes, 1)
    assert (played.truncated.sum(), played.terminated.sum()) == (20, 0)
    assert (lanes.trial_scores == 1.5).all()
