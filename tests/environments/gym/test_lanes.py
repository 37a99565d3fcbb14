"""What the engine does to the actions and observations of bare environments."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from scipy import stats

from tests.support.lanes import act, open_lanes


class Mirror(gymnasium.Env):
    """It observes the action that it was given."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}

    def step(self, action):
        return action, 0.0, False, False, {}


class Choices(Mirror):
    observation_space = action_space = MultiDiscrete([2, 3], start=[0, 5])


class Mixed(Mirror):
    def __init__(self, reach: int = 1):
        self.action_space = self.observation_space = Dict(
            eye=Box(0, 10 * reach, (2,), np.uint8),
            gear=Discrete(3),
            push=Box(-reach, reach, (1,), np.float64),
        )


def mirrored(environment, action, lanes=1, **task):
    opened = open_lanes(environment, lanes, max_episode_steps=5, **task)
    opened.start()
    step = opened.step(np.repeat(opened.domain.action_layout.check_action(action), lanes, axis=0))
    return opened.domain.observation_layout.for_batch(step.observations)


def test_action_noise_replaces_an_action_that_has_no_real_numbers():
    lanes = open_lanes(Choices, 600, max_episode_steps=5, theta={"action_noise": 0.6})
    lanes.start()
    played = act(lanes, [1, 7]).observations
    counts = np.bincount(3 * played[:, 0] + played[:, 1] - 5)
    assert stats.chisquare(counts, [60, 60, 60, 60, 60, 300]).pvalue > 0.001


def test_only_real_numbers_are_distorted_and_they_keep_their_precision():
    theta = {"observation_scale": 3.0, "observation_shift": 1.0}
    seen = mirrored(Mixed, {"eye": [4, 5], "gear": 2, "push": [0.1]}, theta=theta)
    assert seen["eye"].dtype == np.uint8 and seen["eye"].tolist() == [[4, 5]]
    assert seen["gear"].tolist() == [2] and seen["push"].tolist() == [[0.1 * 3.0 + 1.0]]


def test_each_lane_is_clipped_to_its_own_bounds():
    action, table = {"eye": [4, 99], "gear": 0, "push": [9.0]}, [{"reach": 1}, {"reach": 2}]
    seen = mirrored(Mixed, action, 2, table=table)
    assert seen["eye"].tolist() == [[4, 10], [4, 20]] and seen["push"].tolist() == [[1], [2]]
