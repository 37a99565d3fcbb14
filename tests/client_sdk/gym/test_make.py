"""`make` and `make_vec` on a file. test_existing_code_remote.py plays a server's practice stage."""

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import blindtrial
from tests.support.cars import car, save
from tests.support.commands import command
from tests.support.gym_checks import (
    SHIFTED,
    check_endless,
    check_vector_against_singles,
    play_episode,
)
from tests.support.shared import ROOT


@pytest.mark.parametrize("file", [ROOT / "examples/car.toml", SHIFTED, car(steps=1)])
def test_gymnasiums_checker_passes(file):
    check_env(blindtrial.make(file, lane=3))


def test_steps_are_those_of_gymnasiums_own_mountain_car():
    ours = blindtrial.make(car(theta={"start": "fixed"}))
    theirs = gymnasium.make("MountainCar-v0")
    ours.reset()
    theirs.reset(options={"low": -np.pi / 6, "high": -np.pi / 6})
    for action in np.random.default_rng(0).integers(3, size=200):
        got, expected = ours.step(action), theirs.step(action)
        np.testing.assert_allclose(got[0], expected[0], atol=1e-6)
        assert got[1:] == expected[1:]
    assert got[3] is True


def test_the_theta_stays_past_the_budget_and_through_every_reset():
    check_endless(blindtrial.make(SHIFTED, lane=2), fresh_noise=True)


def test_lane_picks_the_theta_that_evaluate_gives_that_lane():
    file, seen = car(theta=SHIFTED["tasks"][0]["theta"] | {"start": "fixed"}), []

    def notes_its_start(observation):
        seen.append(observation)
        return 1

    blindtrial.evaluate(file, notes_its_start, lanes=3)
    starts = [blindtrial.make(file, lane=lane).reset(seed=7)[0] for lane in range(3)]
    np.testing.assert_array_equal(starts, seen[:3])
    assert len(np.unique(starts, axis=0)) == 3


def test_a_vector_env_steps_as_gymnasiums_own_vector_of_single_ones():
    check_vector_against_singles(SHIFTED)


def test_vector_seeds_may_be_listed_and_resets_masked():
    envs = blindtrial.make_vec(SHIFTED, num_envs=3, lane=0)
    singles = [blindtrial.make(SHIFTED, lane=lane) for lane in range(3)]
    expected = [env.reset(seed=seed)[0] for env, seed in zip(singles, (4, 9, 4), strict=True)]
    np.testing.assert_array_equal(envs.reset(seed=[4, 9, 4])[0], expected)
    expected[2] = singles[2].reset()[0]
    masked = envs.reset(options={"reset_mask": np.array([False, False, True])})[0]
    np.testing.assert_array_equal(masked, expected)
    np.testing.assert_array_equal(envs.step([0, 0, 0])[0], [env.step(0)[0] for env in singles])


def test_a_refused_step_changes_nothing():
    env, twin = blindtrial.make(SHIFTED), blindtrial.make(SHIFTED)
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=1), twin.reset(seed=1)
    with pytest.raises(blindtrial.InputError, match="unknown action 3"):
        env.step(3)
    np.testing.assert_array_equal(env.step(np.array([2]))[0], twin.step(2)[0])
    play_episode(env)
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_several_tasks_need_a_choice():
    file = car()
    file["tasks"].append(file["tasks"][0] | {"name": "van"})
    assert blindtrial.make(file, task="van").task.name == "van"
    with pytest.raises(blindtrial.InputError, match="one of car, van"):
        blindtrial.make(file)


def test_code_that_takes_only_an_id_needs_no_import(tmp_path):
    script = (
        "import gymnasium as gym; id = 'blindtrial.gym:Blindtrial-v0'\n"
        "print(gym.make(id).reset()[0].shape, gym.make_vec(id, 4).reset()[0].shape)"
    )
    env = {"BLINDTRIAL_COMPETITION": str(save(car(), tmp_path / "car.toml"))}
    assert command("python", "-W", "error", "-c", script, env=env).stdout == "(2,) (4, 2)\n"
