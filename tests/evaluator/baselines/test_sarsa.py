import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose, assert_array_equal

import blindtrial
from blindtrial import Step
from blindtrial.agents import AdaptiveSarsa, Sarsa
from blindtrial_envs.step import FIRST, FROZEN, NEW_TRIAL, TERMINATED, TRUNCATED
from tests.support.reference import box, competition, made_up_task, scores, turn

START = FIRST | NEW_TRIAL
ONE_ACTION = made_up_task(actions=Discrete(1))


def weights(agent):
    return agent._memory[0].weights[0]


def worth(agent, x):
    """The value of action 0, as a probe sees it."""
    turn(agent, np.atleast_1d(x), flags=FROZEN)
    return agent._memory[0].values[0, 0]


def test_the_frozen_policy_beats_minus_53_after_10000_episodes():
    source = competition(episodes=10_000, score="final", probes={"episodes": 1000})
    assert scores(source, "sarsa", lanes=20).mean() > -53


def test_the_default_table_is_14_tilings_of_9_by_9_for_each_action():
    agent = Sarsa(made_up_task(box([0, 0], [1, 1]), Discrete(3)), [0])
    assert len(weights(agent)) == 14 * 9 * 9 * 3


@pytest.mark.parametrize("approximator", ["tiles", "rbf"])
def test_one_update_removes_alpha_of_the_error(approximator):
    agent = Sarsa(ONE_ACTION, [0], approximator=approximator)
    turn(agent, [0.3], flags=START)
    turn(agent, [0.9], -5.0, TERMINATED)
    assert worth(agent, 0.3) == pytest.approx(-0.5)
    assert -0.5 < worth(agent, 0.36) < 0
    assert worth(agent, 0.3 + 1 / 8 + 0.001) == 0


@pytest.mark.parametrize(("ending", "target"), [(TERMINATED, 1.0), (TRUNCATED, 1 + 0.5 * 2)])
def test_only_a_truncated_episode_has_a_future(ending, target):
    agent = Sarsa(ONE_ACTION, [0], alpha=1, gamma=0.5)
    turn(agent, [1.0], flags=START)
    turn(agent, [0.5], 2.0, TERMINATED)
    turn(agent, [0.0], flags=FIRST)
    turn(agent, [1.0], 1.0, ending)
    assert worth(agent, 0.0) == pytest.approx(target)


def test_traces_pass_credit_back_within_an_episode_only():
    agent = Sarsa(ONE_ACTION, [0], alpha=1, gamma=0.8, lambda_=0.5)
    turn(agent, [0.0], flags=START)
    turn(agent, [0.3])
    turn(agent, [0.6])
    turn(agent, [0.6], 10.0, TERMINATED)
    turn(agent, [1.0], flags=FIRST)
    turn(agent, [1.0], 7.0, TERMINATED)
    assert_allclose([worth(agent, x) for x in (0.0, 0.3, 0.6, 1.0)], [1.6, 4, 10, 7])


def test_observations_are_clipped_to_low_and_high():
    task = made_up_task(box([-np.inf], [np.inf]), Discrete(1))
    agent = Sarsa(task, [0], alpha=1, low=0, high=[1])
    turn(agent, [1e30], flags=START)
    turn(agent, [0.0], 3.0, TERMINATED)
    assert_allclose([worth(agent, 1.0), worth(agent, -1e30)], [3, 0])


@pytest.mark.parametrize("output", ["linear", "sigmoid"])
@pytest.mark.parametrize("bins", [0, 10])
@pytest.mark.parametrize("approximator", ["slp", "mlp"])
def test_a_perceptron_follows_its_numerical_gradient(approximator, bins, output):
    task, x = made_up_task(box([0, 0], [1, 1]), Discrete(1)), [0.25, 0.85]
    agent = Sarsa(task, [0], approximator=approximator, bins=bins, output=output)
    turn(agent, x, flags=START)
    before, value, slopes = weights(agent).copy(), worth(agent, x), []
    for nudge in np.eye(len(before)) * 1e-7:
        weights(agent)[:] = before + nudge
        slopes.append((worth(agent, x) - value) / 1e-7)
    weights(agent)[:] = before
    turn(agent, x, 2.0, TERMINATED)
    assert_allclose(weights(agent) - before, 0.1 * (2 - value) * np.array(slopes), atol=1e-7)


def test_epsilon_decays_after_each_episode():
    lanes = 4000
    agent = Sarsa(made_up_task(), range(lanes), alpha=0, epsilon=0.8, decay=0.5)

    def share_exploring(flags):
        step = Step(np.zeros((lanes, 1)), np.zeros(lanes), np.full(lanes, flags))
        return 2 * agent.act(step).mean()

    assert share_exploring(START) == pytest.approx(1, abs=0.06)  # ties are broken at random
    agent._memory[0].weights[:, ::2] = 1.0
    assert share_exploring(0) == pytest.approx(0.8, abs=0.06)
    share_exploring(TERMINATED)
    assert share_exploring(FIRST) == pytest.approx(0.4, abs=0.06)
    assert share_exploring(FROZEN) == 0


@pytest.mark.parametrize(
    ("kind", "params"),
    [(Sarsa, {}), (Sarsa, {"approximator": "mlp"}), (AdaptiveSarsa, {"max_tiles": 50})],
)
def test_a_diverged_learner_still_gives_valid_actions(kind, params):
    agent, random = (
        kind(made_up_task(), [0], alpha=10, lambda_=1, **params),
        np.random.default_rng(0),
    )
    actions = [turn(agent, [0.5], flags=START)]
    actions += [turn(agent, [random.random() * (1 + i // 2900)], 1e307) for i in range(3000)]
    assert np.isnan(weights(agent)).any()
    assert set(actions) | {turn(agent, [0.5], flags=FROZEN)} == {0, 1}


@pytest.mark.parametrize("kind", [Sarsa, AdaptiveSarsa])
def test_many_dimensions_fit_in_max_tiles(kind):
    agent = kind(made_up_task(box([0] * 100, [1] * 100), Discrete(1)), [0], alpha=1)
    low, high = np.zeros(100), np.ones(100)
    turn(agent, low, flags=START)
    turn(agent, high, 0.0, TERMINATED)
    turn(agent, high, flags=FIRST)
    turn(agent, low, 3.0, TERMINATED)
    assert len(weights(agent)) == 65_536
    assert_allclose([worth(agent, high), worth(agent, low)], [3, 0])


@pytest.mark.parametrize("remember", [False, True])
def test_a_new_trial_starts_afresh_unless_told_to_remember(remember):
    agent = Sarsa(ONE_ACTION, [0], alpha=1, remember=remember)
    turn(agent, [0.3], flags=START)
    turn(agent, [0.9], 4.0, TERMINATED)
    turn(agent, [0.3], flags=START)
    assert worth(agent, 0.3) == pytest.approx(4 * remember)


def test_parameters_may_be_spelled_as_tuners_and_people_do():
    source = competition(episodes=5, max_episode_steps=300)
    spelled = {"approximator": " RBF", "tiles": 5.0, "tilings": np.int64(3), "gamma": 1}
    plain = {"approximator": "rbf", "tiles": 5, "tilings": 3}
    assert_array_equal(scores(source, "sarsa", **spelled), scores(source, "sarsa", **plain))


def test_a_step_of_another_shape_is_refused():
    with pytest.raises(blindtrial.InputError, match="shape"):
        turn(Sarsa(made_up_task(), [0]), [0.1, 0.2], flags=START)
