"""Function, per-lane and batch agents, played by the one loop."""

import random
import sys

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.play.agents import lane_seeds
from tests.support.agents import PushAll, Wobbly, coast, push

SEEDS = lane_seeds(0, range(3))


def car(**task):
    theta = {"start": "fixed"}
    task = {
        "name": "car",
        "domain": "mountain-car",
        "episodes": 2,
        "max_episode_steps": 2,
        "theta": theta,
        **task,
    }
    return {
        "slug": "car",
        "methodology": "meta" if "trials_per_lane" in task else "open",
        "tasks": [task],
    }


def scores(competition, agent, **options):
    return blindtrial.evaluate(competition, agent, **{"lanes": 3, **options}).scores["car"].tolist()


class Pushing:
    def __init__(self, task, seed):
        pass

    def start(self, observation):
        return push(observation)

    def step(self, reward, observation):
        return push(observation)


def test_the_three_forms_of_one_policy_score_the_same():
    competition = car(max_episode_steps=300, theta={"action_noise": 0.2})
    expected = scores(competition, push, lanes=10)
    assert len(set(expected)) > 5
    for agent in (Pushing, PushAll):
        assert scores(competition, agent, lanes=10) == expected


def test_a_per_lane_agent_is_told_of_trials_episodes_and_probes_in_order():
    calls = []

    class Diary:
        def __init__(self, task, seed):
            calls.append(f"budget {task.budget}")

        def begin_trial(self):
            calls.append("trial")

        def start(self, observation):
            return calls.append("start") or 1

        def step(self, reward, observation):
            return calls.append(f"step {reward}") or 1

        def end(self, reward, observation, terminated):
            calls.append(f"end {reward} {terminated}")

        def policy(self, observation):
            return calls.append("policy") or 1

    scores(car(trials_per_lane=2, probes={"episodes": 1}), Diary, lanes=1)
    episode = ["start", "step -1.0", "end -1.0 False"]
    assert calls == ["budget 2", *(["trial", *episode, *episode, "policy", "policy"] * 2)]


def test_agents_may_keep_and_change_their_arrays():
    kept = []

    class Vandal(PushAll):
        def act(self, step):
            actions = super().act(step)
            kept.append((step.observations, step.observations.copy() * 0))
            for array in (step.observations, step.rewards, step.flags, step.done):
                array[:] = 0
            return actions

    competition = car(max_episode_steps=300, theta={})
    assert scores(competition, Vandal) == scores(competition, PushAll)
    assert all((array == zeros).all() for array, zeros in kept)


@pytest.mark.parametrize(
    "action", [np.int8(1), np.array(1), np.array([1]), 1.0, np.float32(1), [1]]
)
def test_an_action_may_be_a_numpy_scalar_or_array(action):
    assert scores(car(), lambda observation: action) == [-4, -4, -4]


@pytest.mark.parametrize("action", [3, -1, 0.5, float("nan"), None, "1", [1, 1], 2**70])
def test_a_bad_action_forfeits_the_lane_and_says_why(action, caplog):
    assert np.isnan(scores(car(), lambda observation: action)).all()
    assert "lane 0, step 0: ActionError" in caplog.text


def test_one_lanes_exception_forfeits_that_lane_and_shows_its_traceback(caplog):
    class Fragile(Pushing):
        def __init__(self, task, seed):
            self.lane = SEEDS.index(seed)

        def step(self, reward, observation):
            return 1 // (self.lane - 1) * 0

    result = blindtrial.evaluate(car(), Fragile, lanes=3)
    np.testing.assert_array_equal(result.scores["car"], [-4, np.nan, -4])
    assert result.failures == {"car": {1: "forfeited"}}
    assert "task car, lane 1, step 1: ZeroDivisionError" in caplog.text
    assert "return 1 // (self.lane - 1) * 0" in caplog.text
    assert str(result) == "Fragile on car: 1 of 3 lanes failed (forfeited), so no mean is given"
    assert "-4" not in result._repr_html_()


def test_a_batch_agent_loses_only_the_lanes_whose_action_is_bad_and_counts():
    class Sloppy:
        def __init__(self, task, seeds):
            self.actions = [9 if seed == SEEDS[2] else 1 for seed in seeds]

        def act(self, step):
            ignored = step.done | step.truncated
            return np.where(ignored, np.nan, self.actions)

    np.testing.assert_array_equal(scores(car(), Sloppy), [-4, -4, np.nan])


def test_a_batch_agents_exception_spares_the_lanes_that_have_finished():
    competition = car(episodes=1, max_episode_steps=300, theta={})
    whole = np.array(scores(competition, PushAll))

    class Quitter(PushAll):
        steps = 0

        def act(self, step):
            self.steps += 1
            if self.steps > -whole.max():
                raise ValueError
            return super().act(step)

    cut = scores(competition, Quitter)
    np.testing.assert_array_equal(cut, np.where(whole == whole.max(), whole, np.nan))


def test_the_seed_decides_the_agent_and_its_spaces():
    class Sampler(Pushing):
        def __init__(self, task, seed):
            self.space = task.action_space

        def step(self, reward, observation):
            return self.space.sample() if observation[1] < 0.01 else 2

    competition = car(max_episode_steps=1000)
    for agent in (Sampler, Wobbly):
        assert scores(competition, agent, seed=1) == scores(competition, agent, seed=1)
        assert scores(competition, agent, seed=1) != scores(competition, agent, seed=2)


def test_parameters_reach_the_agent_and_a_mistyped_one_is_named():
    def constant(observation, action=9):
        return action

    assert scores(car(), constant, params={"action": 1}) == [-4, -4, -4]
    with pytest.raises(blindtrial.InputError, match="did you mean 'action'"):
        scores(car(), constant, params={"acton": 1})


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        (Pushing(None, 0), "not an instance"),
        (dict, "needs the methods"),
        ("sarza", "did you mean 'sarsa'"),
        ("missing.py:Agent", "no file missing.py"),
        ("tests.support.agents:Wobly", "did you mean 'Wobbly'"),
        ("no_such_module:Agent", "No module named"),
    ],
)
def test_what_is_no_agent_is_refused_with_advice(agent, advice):
    with pytest.raises(blindtrial.BlindtrialError, match=advice):
        scores(car(), agent)


def test_an_agents_file_may_import_its_neighbours_and_share_a_librarys_name(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    (tmp_path / "neighbour_of_agent.py").write_text("ACTION = 1")
    (tmp_path / "random.py").write_text(
        "from neighbour_of_agent import ACTION\nact = lambda o: ACTION"
    )
    assert scores(car(), f"{tmp_path}/random.py:act") == scores(car(), coast)
    assert sys.modules["random"] is random
