"""`train(env, seed)` agents. Class agents and plain functions give the expected scores."""

import contextlib
import random
import threading

import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import blindtrial
from blindtrial_eval.play.agents import as_agent, lane_seeds
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.precheck import rehearse_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import read_competition
from tests.support.cars import car, pump

PROBED = car(score="final", probes={"every": 1, "episodes": 2})


def episode(env, policy):
    observation, info = env.reset()
    ended = False
    while not ended:
        observation, _, terminated, truncated, _ = env.step(policy(observation))
        ended = terminated or truncated
    return info


def forever(env, seed, policy=pump):
    while True:
        episode(env, policy)


def scores(file, agent, lanes=3):
    return blindtrial.evaluate(file, agent, lanes=lanes).scores["car"].tolist()


def sleeping_lanes():
    lanes = [thread for thread in threading.enumerate() if thread.name == "blindtrial-lane"]
    for thread in lanes:
        thread.join(0.2)
    return {thread for thread in lanes if thread.is_alive()}


@pytest.mark.parametrize("file", [car(), car(steps=333), car("meta", trials_per_lane=2), PROBED])
def test_a_loop_scores_what_its_policy_scores(file):
    before = sleeping_lanes()
    assert scores(file, forever) == scores(file, pump)
    assert sleeping_lanes() == before


def test_gymnasiums_own_wrapper_counts_the_same_rewards():
    totals = {}

    def train(env, seed):
        env = RecordEpisodeStatistics(env)
        try:
            while True:
                with contextlib.suppress(Exception):
                    episode(env, pump)
        except blindtrial.BudgetSpent:
            totals[seed] = sum(env.return_queue)

    assert scores(car(), train) == [totals[seed] for seed in lane_seeds(0, range(3))]


class Model:
    def predict(self, observation, deterministic):
        return np.array(pump(observation)), None


@pytest.mark.parametrize("returned", [pump, Model()])
def test_a_returned_policy_plays_the_rest_and_the_probes(returned, caplog):
    def train(env, seed):
        observation, _ = env.reset()
        env.step(pump(observation))
        return returned

    for file in (car(), PROBED):
        assert scores(file, train) == scores(file, pump)
    assert not caplog.records


def test_returning_no_policy_early_is_finished_at_random_with_one_warning(caplog):
    def sampling(env, seed):
        forever(env, seed, lambda observation: env.action_space.sample())

    assert scores(car(), lambda env, seed: None) == scores(car(), sampling)
    assert [record.message for record in caplog.records] == [
        "On task car, <lambda> returned no policy before its lane was over; "
        "the rest is played at random."
    ]


def test_set_policy_keeps_probes_out_of_the_loop():
    seen = []

    def train(env, seed):
        env.set_policy(pump)
        while True:
            seen.append(episode(env, lambda observation: 1)["frozen"])

    assert scores(PROBED, train, lanes=2) == scores(PROBED, pump, lanes=2)
    assert seen == [False] * 6


def test_without_a_policy_probes_and_trials_are_announced(caplog):
    seen = []

    def train(env, seed):
        with contextlib.suppress(blindtrial.BudgetSpent):
            while True:
                seen.append(tuple(episode(env, pump).values()))
        return pump

    scores(car("meta", trials_per_lane=2, episodes=2, probes={"episodes": 1}), train, lanes=1)
    assert seen == [(True, False), (False, False), (False, True)] * 2
    assert "too late for the probe" in caplog.text


def test_a_reset_cannot_rewind_or_skip_an_episode(caplog):
    def train(env, seed):
        while True:
            env.reset(seed=1)
            observation, _ = env.reset(seed=2)
            env.step(pump(observation))

    assert scores(car(), train) == scores(car(), pump)
    assert caplog.text.count("reset in the middle") == 1


def test_a_lanes_global_generators_are_its_own():
    def draw(observation):
        return (random.randrange(3) + np.random.randint(3) + (np.random.randn() > 0)) % 3

    def train(env, seed, reseed):
        if reseed:
            random.seed(5), np.random.seed(5)
        env.set_policy(draw)
        forever(env, seed, lambda o: draw(o) if random.random() < 0.5 else pump(o))

    def play(file, lanes, reseed):
        agent = as_agent(train, {"reseed": reseed})
        lanes_of = Draw(read_competition(file), local_secret(0), "local")
        return play_locally(lanes_of, agent, {"car": lanes}, 0)["car"].trial_scores.tolist()

    random.seed(1), np.random.seed(1)
    for reseed in (False, True):
        together = play(car(), range(4), reseed)
        assert together == [play(car(), [lane], reseed)[0] for lane in range(4)]
        assert together == play(car(probes={"every": 1, "episodes": 1}), range(4), reseed)
    assert random.random() == random.Random(1).random()
    assert np.random.rand() == np.random.RandomState(1).rand()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [(lambda env: env.step(3), "unknown action 3"), (lambda env: 1 / 0, "division by zero")],
)
def test_an_exception_costs_its_own_lane_and_says_where(caplog, mistake, cause):
    def train(env, seed):
        observation, _ = env.reset()
        if seed == lane_seeds(0, [1])[0]:
            env.step(pump(observation))
            mistake(env)
        return pump

    expected = scores(car(), pump)
    expected[1] = np.nan
    np.testing.assert_array_equal(scores(car(), train), expected)
    assert "lane 1, step 1" in caplog.text and cause in caplog.text
    assert "mistake(env)" in caplog.text or "action" in cause


def test_an_exception_after_the_end_is_shown_and_changes_no_score(caplog):
    def train(env, seed):
        try:
            forever(env, seed)
        finally:
            raise OSError("cannot save the model")

    assert scores(car(), train) == scores(car(), pump)
    assert caplog.text.count("OSError: cannot save the model") == 1


def test_a_loop_that_swallows_everything_cannot_hang_the_run(caplog):
    def train(env, seed):
        while True:
            with contextlib.suppress(BaseException):
                episode(env, pump)

    assert scores(car(), train, lanes=1) == scores(car(), pump, lanes=1)
    assert "keeps catching BudgetSpent" in caplog.text


def test_the_rehearsal_passes_a_sound_loop_and_catches_the_old_gym_interface():
    def old(env, seed):
        env.reset()
        _, _, _, _ = env.step(0)

    competition, before = read_competition(PROBED), sleeping_lanes()
    task = competition.public_task(competition.tasks[0])

    def rehearse(train):
        with Guard(as_agent(train), [[1, 2]]) as guard:
            rehearse_agent(guard, task, [1, 2])

    rehearse(forever)
    with pytest.raises(blindtrial.AgentError, match="too many values"):
        rehearse(old)
    assert sleeping_lanes() == before
