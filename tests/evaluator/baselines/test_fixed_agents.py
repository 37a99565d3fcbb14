"""The agents that never learn."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from scipy import stats

from blindtrial import Step
from blindtrial.agents import Random
from tests.support.reference import box, competition, made_up_task, scores


def random_actions(space, lanes=50, steps=100):
    agent = Random(made_up_task(actions=space), range(lanes))
    step = Step(np.zeros((lanes, 1), np.float32), np.zeros(lanes), np.zeros(lanes, np.uint8))
    return np.array([agent.act(step) for _ in range(steps)])


def test_random_discrete_actions_are_uniform_and_independent():
    actions = random_actions(Discrete(3))
    for first, second in ((actions[::2], actions[1::2]), (actions[:, ::2], actions[:, 1::2])):
        assert stats.chisquare(np.bincount((3 * first + second).ravel(), minlength=9)).pvalue > 1e-3


def test_random_box_actions_suit_each_dimensions_bounds():
    space = box([-2, 1, -np.inf, -np.inf], [3, np.inf, 4, np.inf])
    bounded, above, below, free = random_actions(space).reshape(-1, 4).T
    for sample, law in (
        (bounded, stats.uniform(-2, 5)),
        (above - 1, stats.expon()),
        (4 - below, stats.expon()),
        (free, stats.logistic()),
    ):
        assert stats.kstest(sample, law.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(bounded, free)[0, 1]) < 0.05


def test_the_controller_scores_what_it_did_in_the_2008_competitions_simulator():
    calm = competition("helicopter", episodes=1, theta={"turbulence": 0.0})
    assert scores(calm, "helicopter-controller", lanes=1) == pytest.approx(-27.17259, rel=1e-4)
