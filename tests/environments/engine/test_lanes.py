"""Budgets, autoreset, probes, scores, curves, snapshots and common random numbers."""

import numpy as np
import pytest

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.registry import find_domain
from blindtrial_envs.step import DONE, FIRST, NEW_TRIAL, TERMINATED, TRUNCATED
from tests.support.lanes import act, assert_same_play, open_lanes, play, rock, states

# From (0.2, 0.5), right and then up reaches the goal: rewards −1 and 0.
LEAPS = {"stride": 1.0, "move_noise": 0.0, "puddle_cost": 0.0, "start": "fixed"}
RIGHT, LEFT, UP = 0, 1, 2
NOISY = {
    "force": {"uniform": [0.001, 0.002]},
    "action_noise": 0.2,
    "sensor_noise": [0.01, 0.001],
}


def leaper(**task):
    return open_lanes("puddle-world", theta=LEAPS, **task)


def to_goal(observations):
    return np.where(observations[:, 0] < 1, RIGHT, UP)


def test_steps_across_the_end_of_an_episode():
    lanes = leaper(episodes=2, max_episode_steps=2)
    steps = [lanes.start(), *(act(lanes, a) for a in (RIGHT, UP, RIGHT, LEFT, UP, RIGHT))]
    assert [(s.flags[0], s.rewards[0], *s.observations[0]) for s in steps] == [
        (FIRST | NEW_TRIAL, 0, np.float32(0.2), 0.5),
        (0, -1, 1, 0.5),
        (TERMINATED, 0, 1, 1),  # reaching the goal at the time limit is no truncation
        (FIRST, 0, np.float32(0.2), 0.5),
        (0, -1, 0, 0.5),
        (TRUNCATED | DONE, -1, 0, 1),
        (DONE, 0, 0, 1),
    ]
    assert lanes.trial_scores.tolist() == [[-3]]


@pytest.mark.parametrize("budget", [1, 7, 100, 101, 333])
def test_a_budget_of_steps_is_spent_exactly(budget):
    lanes = open_lanes(lanes=20, steps=budget, max_episode_steps=50)
    played = play(lanes, rock)
    assert (played.rewards.sum(axis=0) == -budget).all()
    assert (lanes.trial_scores == -budget).all()
    assert len(played.flags) <= lanes.rules.most_steps


@pytest.mark.parametrize("budget", [1, 2, 9])
def test_a_budget_of_episodes_is_spent_exactly(budget):
    lanes = open_lanes(lanes=20, episodes=budget, max_episode_steps=50)
    played = play(lanes, rock)
    assert (played.first.sum(axis=0) == budget).all()
    assert ((played.terminated | played.truncated).sum(axis=0) == budget).all()
    assert played.terminated.any() and played.truncated.any()
    np.testing.assert_array_equal(lanes.trial_scores[:, 0], played.rewards.sum(axis=0))


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ({"episodes": 4, "score": "total"}, -4),
        ({"episodes": 4, "score": "per_episode"}, -1),
        ({"steps": 6, "score": "per_episode"}, -1),
        ({"steps": 7, "score": "total"}, -4),
        ({"episodes": 4, "score": "total", "probes": {"every": 1, "episodes": 3}}, -4),
    ],
)
def test_scores(task, expected):
    lanes = leaper(**task)
    play(lanes, to_goal)
    assert lanes.trial_scores.tolist() == [[expected]]


def test_final_is_the_mean_return_of_the_last_probe():
    lanes = leaper(episodes=1, max_episode_steps=4, score="final", probes={"episodes": 2})
    lanes.start()
    training, probe = [RIGHT, UP], [0, LEFT, RIGHT, UP, 0, LEFT, LEFT, LEFT, LEFT]
    steps = [act(lanes, action) for action in training + probe]
    assert [bool(step.frozen[0]) for step in steps] == [False] * 2 + [True] * 9
    assert [step.rewards[0] for step in steps[2:]] == [0] * 9
    assert steps[-1].done[0] and not steps[-2].done[0]
    assert lanes.trial_scores.tolist() == [[(-2 - 4) / 2]]


def test_probes_fall_due_at_their_marks_and_at_the_end():
    lanes = leaper(episodes=5, probes={"every": 2, "episodes": 1})
    played = play(lanes, to_goal)
    assert played.frozen[played.first].tolist() == [0, 0, 1, 0, 0, 1, 0, 1]
    assert lanes.rules.probe_marks().tolist() == [2, 4, 5]
    assert lanes.probes.tolist() == [[-1, -1, -1]]


def test_marks_that_one_episode_passes_share_a_probe():
    lanes = leaper(steps=10, max_episode_steps=5, probes={"every": 2, "episodes": 1})
    played = play(lanes, LEFT)
    assert played.frozen[played.first].tolist() == [0, 1, 0, 1]
    assert lanes.probes.tolist() == [[-5] * 5]


def test_a_scored_stage_plays_only_the_last_probe():
    played = play(leaper(stage="test", episodes=5, probes={"every": 2, "episodes": 1}), to_goal)
    assert played.frozen[played.first].tolist() == [0, 0, 0, 0, 0, 1]


def test_probes_change_neither_training_nor_the_last_probe():
    task = {"episodes": 6, "max_episode_steps": 200, "theta": NOISY}
    none, last, many = (
        open_lanes(**task, **probes)
        for probes in ({}, {"probes": {"episodes": 3}}, {"probes": {"every": 1, "episodes": 3}})
    )
    plain, _, probed = (play(lanes, rock) for lanes in (none, last, many))
    np.testing.assert_array_equal(probed.observations[~probed.frozen], plain.observations[:, 0])
    assert many.probes[0, -1] == last.probes[0, 0]
    starts = probed.observations[probed.first]
    assert len(np.unique(starts, axis=0)) == len(starts) == 6 + 6 * 3


def test_each_trial_is_announced_budgeted_and_scored():
    lanes = open_lanes(lanes=4, trials_per_lane=3, episodes=2, max_episode_steps=200, theta=NOISY)
    played = play(lanes, rock)
    assert played.new_trial[0].all()
    for lane in range(4):
        begins = np.flatnonzero(played.new_trial[:, lane])
        assert begins.tolist() == np.flatnonzero(played.first[:, lane])[::2].tolist()
        totals = np.add.reduceat(played.rewards[:, lane], begins)
        assert lanes.trial_scores[lane].tolist() == totals.tolist() and len(totals) == 3


def test_each_trial_plays_its_own_theta():
    rules = Rules(budget=1, max_episode_steps=1, trials=3)
    thetas = [[{"start": "fixed", "observation_shift": shift} for shift in (0, 10, 20)]]
    played = play(Lanes(find_domain("mountain-car"), rules, [bytes(16)], thetas), 1)
    assert played.observations[played.first][:, 1].tolist() == [0, 10, 20]


def test_the_curve_averages_returns_in_at_most_100_stretches():
    lanes = open_lanes(episodes=250, max_episode_steps=60)
    played = play(lanes, rock)
    returns = np.add.reduceat(played.rewards[:, 0], np.flatnonzero(played.first[:, 0]))
    marks = lanes.rules.curve_marks()
    assert (len(marks), marks[-1]) == (100, 250)
    expected = [stretch.mean() for stretch in np.split(returns, marks[:-1])]
    np.testing.assert_allclose(lanes.curves[0], expected, rtol=1e-6)
    assert open_lanes(episodes=10**6).curves.nbytes == 400


def test_the_curve_leaves_out_an_episode_that_the_budget_cut_short():
    lanes = leaper(steps=7, max_episode_steps=3)
    play(lanes, LEFT)
    np.testing.assert_array_equal(lanes.curves[0], [np.nan, np.nan, -3] * 2 + [np.nan])


def test_progress_rises_to_one():
    lanes = leaper(steps=4, max_episode_steps=2)
    lanes.start()
    shares = []
    while lanes.playing:
        act(lanes, LEFT)
        shares.append(lanes.progress)
    assert shares == [0.25, 0.5, 0.5, 0.75, 1]


def test_agents_meet_the_same_starts_and_noise_whatever_they_did_before():
    def noise_by_episode(policy):
        lanes = open_lanes(episodes=18, max_episode_steps=90, theta={"sensor_noise": 0.1})
        step, episode, seen = lanes.start(), -1, {}
        while lanes.playing:
            if step.first[0]:
                episode, number = episode + 1, 0
                seen[episode, "start"] = states(lanes)["position"][0]
            seen[episode, number] = step.observations[0, 0] - states(lanes)["position"][0]
            step, number = act(lanes, policy(states(lanes)["velocity"][0])), number + 1
        return seen

    rocking, coasting = noise_by_episode(lambda v: 2 * (v > 0)), noise_by_episode(lambda v: 1)
    assert len(rocking) < len(coasting)
    shared = sorted(rocking.keys() & coasting.keys(), key=str)
    assert len(shared) > 500 and (17, "start") in shared
    np.testing.assert_allclose([rocking[k] for k in shared], [coasting[k] for k in shared], 0, 1e-6)
    assert len({rocking[episode, "start"] for episode in range(18)}) == 18


def test_one_kind_of_noise_does_not_shift_another():
    quiet, noisy = (
        open_lanes("puddle-world", 5, theta={"action_noise": 0.3, "sensor_noise": sigma})
        for sigma in (0.0, 0.1)
    )
    play(quiet, UP, limit=40), play(noisy, UP, limit=40)
    assert states(quiet).tolist() == states(noisy).tolist()


@pytest.mark.parametrize("steps", [0, 1, 60, 61, 200, 10**4])
@pytest.mark.parametrize("probes", [{}, {"probes": {"every": 1, "episodes": 2}}])
def test_a_snapshot_resumes_exactly(steps, probes):
    task = {"lanes": 5, "trials_per_lane": 2, "max_episode_steps": 60, "theta": NOISY, **probes}
    original, resumed = open_lanes(**task), open_lanes(**task)
    before = play(original, rock, limit=steps)
    resumed.restore(original.snapshot(), ())
    np.testing.assert_array_equal(resumed.latest().observations, before.observations[-1])
    assert_same_play(play(resumed, rock, resumed.latest()), play(original, rock, original.latest()))
    for name in ("trial_scores", "curves", "probes"):
        np.testing.assert_array_equal(getattr(resumed, name), getattr(original, name))


def test_a_snapshot_of_lanes_with_other_keys_is_refused():
    lanes = open_lanes(lanes=2)
    before = lanes.snapshot()
    with pytest.raises(ValueError, match="other lanes"):
        lanes.restore(open_lanes(lanes=2, seed=1).snapshot(), ())
    assert lanes.snapshot() == before


def test_a_forfeit_fails_that_lane_alone_unless_it_has_finished():
    lanes = leaper(lanes=3, episodes=1, max_episode_steps=3)
    lanes.start()
    act(lanes, RIGHT), act(lanes, [UP, LEFT, LEFT])
    step = lanes.step(np.int32([LEFT] * 3), forfeits=[0, 1])
    assert step.flags.tolist() == [DONE, DONE, TRUNCATED | DONE]
    assert lanes.failures == {1: "forfeited"}
    np.testing.assert_array_equal(lanes.trial_scores[:, 0], [-1, np.nan, -3])


def test_non_finite_physics_fails_its_lane_and_never_reaches_the_agent():
    lanes = open_lanes("acrobot", 2, episodes=1, max_episode_steps=5)
    first = lanes.start()
    states(lanes)["motion"][0] = 1e200
    played = play(lanes, 1, first)
    assert lanes.failures == {0: "non_finite"}
    assert played.flags[1, 0] == TRUNCATED | DONE
    assert np.isfinite(played.observations).all() and np.isfinite(played.rewards).all()
    np.testing.assert_array_equal(lanes.trial_scores[:, 0], [np.nan, -5])
