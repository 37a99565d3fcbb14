import numpy as np
import pytest
from scipy import stats

from tests.support.lanes import act, competition, open_lanes, play, rock, states


def first_observations(lanes=200, **theta):
    return open_lanes(lanes=lanes, theta=theta).start().observations.astype(float)


def test_by_default_the_observation_is_the_state():
    lanes = open_lanes(lanes=10)
    np.testing.assert_array_equal(lanes.start().observations, np.float32(states(lanes).tolist()))


def test_an_observation_is_warped_inverted_scaled_and_shifted_in_that_order():
    plain = first_observations()
    middle, half = np.array([-0.3, 0.0]), np.array([0.9, 0.07])
    u = (plain - middle) / half
    warped = middle + half * (u + np.array([0.5, -1.0]) * np.sin(np.pi * u) / np.pi)
    distorted = first_observations(
        observation_warp=[0.5, -1.0],
        observation_invert=[True, False],
        observation_scale=[2.0, 30.0],
        observation_shift=[5.0, -1.0],
    )
    np.testing.assert_allclose(distorted, warped * [-2, 30] + [5, -1], atol=2e-6)


@pytest.mark.parametrize("warp", [-1.0, -0.4, 0.4, 1.0])
def test_warping_keeps_order_even_outside_the_range(warp):
    plain = first_observations(sensor_noise=1.0)[:, 0]
    warped = first_observations(sensor_noise=1.0, observation_warp=warp)[:, 0]
    assert plain.min() < -1.2 and plain.max() > 0.6
    assert (np.diff(warped[np.argsort(plain)]) > 0).all()
    assert np.abs(warped - plain).max() > 0.1


def test_sensor_noise_is_gaussian_in_the_domains_own_units():
    seen = first_observations(4000, start="fixed", sensor_noise=[0.5, 0.01], observation_scale=10)
    assert stats.kstest(seen[:, 0] / 10, stats.norm(-np.pi / 6, 0.5).cdf).pvalue > 0.001
    assert stats.kstest(seen[:, 1] / 10, stats.norm(0, 0.01).cdf).pvalue > 0.001
    assert stats.pearsonr(*seen.T).pvalue > 0.001


def test_distorting_observations_leaves_the_physics_alone():
    theta = {"sensor_noise": 0.3, "observation_scale": 3, "observation_warp": 1}
    plain, distorted = open_lanes(lanes=5), open_lanes(lanes=5, theta=theta)
    play(plain, 2, limit=50), play(distorted, 2, limit=50)
    assert states(plain).tolist() == states(distorted).tolist()


def test_discrete_action_noise_is_the_chance_of_a_random_action():
    lanes = open_lanes(lanes=6000, theta={"start": "fixed", "action_noise": 0.3})
    lanes.start()
    pushes = np.rint(act(lanes, 2).observations[:, 1] / 0.001).astype(int)
    assert stats.chisquare(np.bincount(pushes + 1), [600, 600, 4800]).pvalue > 0.001


def collective_played(action, noise, lanes=1):
    """The helicopter's collective, worked back from how fast it starts to sink."""

    def sinking(collective, theta, count):
        opened = open_lanes("helicopter", count, theta={"turbulence": 0, **theta})
        opened.start()
        act(opened, [0, 0, 0, collective])
        return states(opened)["velocity"][:, 2]

    none, full = sinking(0, {}, 1), sinking(1, {}, 1)
    return (sinking(action, {"action_noise": [0, 0, 0, noise]}, lanes) - none) / (full - none)


def test_continuous_action_noise_is_gaussian():
    assert stats.kstest(collective_played(0.2, 0.1, 2000), stats.norm(0.2, 0.1).cdf).pvalue > 0.001


def test_continuous_actions_are_clipped_before_and_after_noise():
    assert collective_played(1e300, 0) == 1
    played = collective_played(50, 0.1, 400)
    assert played.max() == 1 and 0.4 < (played < 1).mean() < 0.6


WILD = {
    "observation_scale": {"log_uniform": [0.2, 5]},
    "observation_invert": {"bernoulli": 0.5},
    "observation_shift": [{"uniform": [-1, 2]}, 0],
    "observation_warp": {"uniform": [-1, 1]},
}


def published(methodology, **task):
    made = competition(top={"methodology": methodology}, **task)
    return made.public_task(made.tasks[0]).observation_space


def test_open_bounds_cover_g_and_no_more():
    space = published("open", theta=WILD)
    np.testing.assert_allclose([space.low, space.high], [[-7, -0.35], [8, 0.35]], rtol=1e-6)
    seen = play(open_lanes(lanes=300, max_episode_steps=100, theta=WILD), rock).observations
    assert (seen >= space.low).all() and (seen <= space.high).all()


def test_open_bounds_cover_every_row_of_a_table():
    space = published("open", table=[{"observation_scale": [1, 2]}, {"observation_shift": 3}])
    corners = [[-1.2, -0.14], [0.6, 0.14], [1.8, 2.93], [3.6, 3.07]]
    assert all(np.float32(corner) in space for corner in corners) and space.is_bounded()


def test_secret_bounds_say_nothing_of_g():
    assert published("secret", theta=WILD) == published("open")


@pytest.mark.parametrize(
    "theta",
    [
        {"sensor_noise": [0, 0.1]},
        {"observation_warp": [0.5, 0]},
        {"observation_invert": [True, False]},
        {"observation_scale": [2, 1]},
        {"observation_shift": [0, 1]},
    ],
)
def test_one_distortion_of_one_dimension_takes_effect(theta):
    plain, distorted = (open_lanes(theta=own).start().observations[0] for own in ({}, theta))
    assert np.count_nonzero(plain != distorted) == 1
