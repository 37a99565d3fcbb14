"""Mountain car, acrobot and puddle world against recorded references and Gymnasium."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

from tests.support.lanes import act, open_lanes, play, states
from tests.support.shared import golden


def close_to(expected):
    return pytest.approx(np.array(expected), rel=1e-9, abs=1e-9)


def started(domain, lanes, **theta):
    opened = open_lanes(domain, lanes, theta=theta)
    opened.start()
    return opened


def test_mountain_car_follows_its_recorded_trace():
    trace = golden("mountain_car_gym")
    lanes = started("mountain-car", 1)
    states(lanes)[0] = tuple(trace["initial_state"])
    for recorded in trace["steps"]:
        step = act(lanes, recorded["action"])
        assert np.array(states(lanes)[0].tolist()) == close_to(recorded["state"])
        assert (step.rewards[0], step.terminated[0]) == (recorded["reward"], recorded["terminal"])


def test_mountain_car_takes_force_and_gravity_as_gymnasium_does():
    env = gymnasium.make("MountainCar-v0").unwrapped
    env.force, env.gravity = 0.002, 0.004
    lanes = started("mountain-car", 300, force=0.002, gravity=0.004)
    before, actions = states(lanes).tolist(), np.arange(300) % 3
    act(lanes, actions)
    for state, action, after in zip(before, actions, states(lanes).tolist(), strict=True):
        env.state = state
        env.step(action)
        assert np.array(after) == close_to(env.state)


def test_mountain_cars_starts():
    assert states(started("mountain-car", 2, start="fixed")).tolist() == [(-np.pi / 6, 0)] * 2
    anywhere = states(started("mountain-car", 2000))
    assert stats.kstest(anywhere["position"], "uniform", (-1.2, 1.8)).pvalue > 0.001
    assert stats.kstest(anywhere["velocity"], "uniform", (-0.07, 0.14)).pvalue > 0.001
    near = states(started("mountain-car", 2000, start_sigma=0.01))
    assert stats.kstest(near["position"], stats.norm(-np.pi / 6, 0.01).cdf).pvalue > 0.001
    assert stats.kstest(near["velocity"], stats.norm(0, 0.01).cdf).pvalue > 0.001
    far = states(started("mountain-car", 200, start_sigma=10))
    assert (far["position"].min(), far["position"].max()) == (-1.2, 0.6)
    assert (far["velocity"].min(), far["velocity"].max()) == (-0.07, 0.07)


@pytest.mark.parametrize(
    ("name", "dynamics"),
    [("gym_book", "book"), ("gym_nips", "nips"), ("rllibrary", "rl-library")],
)
def test_acrobot_takes_each_recorded_step(name, dynamics):
    trace = golden(f"acrobot_{name}")
    steps = trace["steps"]
    # It is chaotic, so each step has a lane that starts from the recorded state before it.
    lanes = started("acrobot", len(steps), dynamics=dynamics)
    states(lanes)["motion"] = [trace["initial_state"], *(step["state"] for step in steps[:-1])]
    outcome = act(lanes, [step["action"] for step in steps])
    assert states(lanes)["motion"] == close_to([step["state"] for step in steps])
    assert outcome.terminated.tolist() == [step["terminal"] for step in steps]
    assert outcome.rewards.tolist() == [s.get("reward", s["terminal"] - 1) for s in steps]


def test_acrobot_takes_its_parameters_as_gymnasium_does():
    env = gymnasium.make("Acrobot-v1").unwrapped
    env.LINK_MASS_1, env.LINK_MASS_2, env.LINK_MOI, env.dt = 1.3, 0.7, 0.8, 0.15
    env.LINK_LENGTH_1, env.LINK_COM_POS_1, env.LINK_COM_POS_2 = 1.2, 0.6, 0.45
    env.AVAIL_TORQUE = [-2.0, 0.0, 2.0]
    theta = {"mass_1": 1.3, "mass_2": 0.7, "inertia": 0.8, "length_1": 1.2, "length_2": 0.9}
    lanes = started("acrobot", 200, time_step=0.15, torque=2, **theta)
    before = np.random.default_rng(0).uniform(-1, 1, (200, 4)) * [3.1, 3.1, 12, 28]
    states(lanes)["motion"] = before
    act(lanes, np.arange(200) % 3)
    for lane, after in enumerate(states(lanes)["motion"]):
        env.state = before[lane]
        env.step(lane % 3)
        assert after == close_to(env.state)


def test_acrobots_starts_and_torque_noise():
    near = states(started("acrobot", 500))["motion"].ravel()
    assert stats.kstest(near, "uniform", (-0.1, 0.2)).pvalue > 0.001
    still, full, shaken = (
        started("acrobot", 500, start="fixed", torque_noise=noise) for noise in (0, 0, 1)
    )
    assert not act(still, 1).observations.any()
    share = act(shaken, 1).observations[:, 3] / act(full, 2).observations[:, 3]
    assert stats.kstest(share, "uniform", (-1, 2)).pvalue > 0.001


def arrive(points, **theta):
    lanes = started("puddle-world", len(points), stride=0, move_noise=0, **theta)
    states(lanes)[:] = [(point["x"], point["y"]) for point in points]
    return act(lanes, 0)


def test_puddle_world_pays_the_recorded_rewards():
    points = golden("puddle_rewards")["points"]
    step = arrive(points, goal_walls=False)
    assert step.rewards == pytest.approx([point["reward"] for point in points], rel=0, abs=2e-6)
    assert step.terminated.tolist() == [point["goal"] for point in points]


def test_by_default_puddle_worlds_goal_also_holds_its_walls():
    points = golden("puddle_rewards")["points"]
    arrived = arrive(points).terminated
    changed = [p for p, goal in zip(points, arrived, strict=True) if goal != p["goal"]]
    assert len(changed) == 3
    assert all(max(p["x"], p["y"]) == 1 and min(p["x"], p["y"]) >= 0.95 for p in changed)


def test_puddle_worlds_moves():
    lanes = started("puddle-world", 4000, start="fixed")
    moves = act(lanes, np.arange(4000) % 4).observations - [0.2, 0.5]
    errors = moves - np.tile([[0.05, 0], [-0.05, 0], [0, 0.05], [0, -0.05]], (1000, 1))
    assert stats.kstest(errors.ravel(), stats.norm(0, 0.01).cdf).pvalue > 0.001
    assert stats.pearsonr(*errors.T).pvalue > 0.001
    assert play(open_lanes("puddle-world", 5), 1, limit=60).observations[-1, :, 0].max() == 0


def test_puddle_worlds_random_start_is_never_the_goal():
    starts = np.ravel(states(started("puddle-world", 1000)).tolist())
    assert starts.max() < 0.95
    assert stats.kstest(starts, "uniform", (0, 0.95)).pvalue > 0.001
