"""A budget of simulated seconds, from the competition file to curves and probes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blindtrial_envs.errors import SpecError
from blindtrial_eval.protocol.duration import most_steps
from tests.support.lanes import act, competition, open_lanes

SECONDS = {"domain": "keepaway", "episodes": None, "score": "per_episode"}


def record(lanes, action):
    """The steps of a single lane, and its progress after each."""
    steps, shares = [lanes.start()], [lanes.progress]
    while lanes.playing:
        steps.append(act(lanes, action))
        shares.append(lanes.progress)
    return steps, shares


@pytest.mark.parametrize("action", [0, 1])
def test_a_lane_ends_at_the_first_step_that_reaches_its_budget(action):
    lanes = open_lanes(**SECONDS, seconds=30)
    steps, shares = record(lanes, action)
    clock = np.cumsum([step.elapsed[0] for step in steps]).round(6)
    assert clock[-2] < 30 <= clock[-1]
    assert steps[-1].truncated[0] or steps[-1].terminated[0]
    assert_allclose(shares, np.minimum(clock / 30, 1))
    episodes = sum(step.first[0] for step in steps)
    assert lanes.trial_scores.item() == pytest.approx(clock[-1] / episodes)
    assert act(lanes, 0).elapsed.tolist() == [0]


def test_the_curve_and_the_probes_are_marked_in_seconds_and_probes_cost_none():
    probes = {"every": 20, "episodes": 2}
    lanes = open_lanes(**SECONDS, seconds=50, probes=probes, trials_per_lane=2)
    steps, _ = record(lanes, 0)
    assert lanes.rules.probe_marks().tolist() == [20, 40, 50, 70, 90, 100]
    assert np.isfinite(lanes.probes).all()

    clock, returned, curve, probed_at = 0.0, 0.0, np.full(100, np.nan), []
    trial_ends = 0
    for step in steps:
        if step.new_trial[0]:
            trial_ends += 50
        if step.frozen[0]:
            probed_at += [clock] * int(step.first[0])
            continue
        clock = min(round(clock + step.elapsed[0], 6), trial_ends)
        returned += step.rewards[0]
        if step.terminated[0]:
            curve[int(np.ceil(clock)) - 1] = returned
        if step.first[0]:
            returned = 0.0
    assert_allclose(lanes.curves[0], curve, rtol=1e-6)
    overdue = np.array(probed_at[::2]) - lanes.rules.probe_marks()
    assert ((overdue >= 0) & (overdue < 6)).all()


def test_a_budget_shorter_than_the_run_to_the_ball_still_ends():
    lanes = open_lanes(**SECONDS, lanes=8, seconds=1, theta={"keeper_speed": 0.1})
    lanes.start()
    while lanes.playing:
        act(lanes, 1)
    assert (lanes.trial_scores >= 1).all()


def test_a_snapshot_keeps_the_timing():
    lanes, resumed = (open_lanes(**SECONDS, lanes=5, seconds=100) for _ in range(2))
    lanes.start()
    before = act(lanes, 1)
    resumed.restore(lanes.snapshot(), ())
    assert_array_equal(resumed.latest().elapsed, before.elapsed)
    assert_array_equal(act(resumed, 2).elapsed, act(lanes, 2).elapsed)


def test_an_agent_is_told_the_budget_and_the_estimate_allows_a_step_for_each_cycle():
    made = competition(**SECONDS, seconds=600)
    task = made.public_task(made.tasks[0])
    assert (task.seconds, task.budget, task.ticks_per_second, task.deciders) == (600, 600, 10, 3)
    assert most_steps(task) == 6000 + 2


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"domain": "mountain-car"}, r"tasks\[0\].seconds: mountain-car keeps no simulated time"),
        ({"score": "total"}, "every total is that budget"),
        ({"episodes": 5}, "give only one"),
        ({"seconds": 0}, "seconds"),
    ],
)
def test_a_budget_of_seconds_that_makes_no_sense_is_refused(change, complaint):
    with pytest.raises(SpecError, match=complaint):
        competition(**SECONDS | {"seconds": 10} | change)
