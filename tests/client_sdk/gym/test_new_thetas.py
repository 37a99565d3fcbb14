"""With no `lane`, each reset of `make` and `make_vec` draws a theta."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import SyncVectorEnv
from scipy import stats

import blindtrial
from tests.support.cars import car
from tests.support.doors import Doors, doors
from tests.support.gym_checks import AT_REST, SHIFTED, play_episode
from tests.support.server import car_competition
from tests.support.shared import ROOT

ROWS = [{"observation_shift": [0.0, float(row)], "start": "fixed"} for row in range(20)]


def shifts(env, seed, count):
    """Those of a car that starts at rest."""
    return [env.reset(seed=None if i else seed)[0][1].item() for i in range(count)]


def test_resets_sample_g_and_a_seed_repeats_them():
    env = blindtrial.make(AT_REST)
    check_env(env)
    seen = shifts(env, 1, 300)
    assert stats.kstest(seen, stats.uniform(0, 1000).cdf).pvalue > 0.01
    assert shifts(blindtrial.make(AT_REST), 1, 300) == seen
    assert not {*seen} & {*shifts(env, 2, 20)}
    assert shifts(blindtrial.make(AT_REST), None, 1) != shifts(blindtrial.make(AT_REST), None, 1)
    env.reset(seed=1)
    assert play_episode(env) == [-1.0] * 8 and env.reset()[0][1] == seen[1]


def test_under_meta_each_reset_draws_its_g_too():
    gs = [{"observation_shift": [0.0, {"uniform": [low, low + 1]}]} for low in (0, 10)]
    seen = shifts(
        blindtrial.make(car("meta", trials_per_lane=3, theta={"choice": gs, "start": "fixed"})),
        0,
        30,
    )
    assert len(set(seen)) == 30 and set(map(int, seen)) == {0, 10}


def test_a_table_gives_all_its_rows_and_no_other_theta():
    assert set(shifts(blindtrial.make(car(table=ROWS)), 0, 200)) == set(range(20))


@pytest.mark.parametrize("file", [SHIFTED, doors()])
def test_a_vector_steps_as_gymnasiums_own_vector_of_single_ones(file):
    ours = blindtrial.make_vec(file, num_envs=4)
    theirs = SyncVectorEnv([partial(blindtrial.make, file)] * 4)
    np.testing.assert_equal(ours.reset(seed=3), theirs.reset(seed=3))
    for actions in np.random.default_rng(0).integers(3, size=(40, 4)):
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))
    options = {"reset_mask": np.array([False, True, False, False])}
    np.testing.assert_equal(ours.reset(options=dict(options))[0], theirs.reset(options=options)[0])
    np.testing.assert_equal(ours.step([0] * 4)[:4], theirs.step([0] * 4)[:4])


def test_a_simulator_is_built_again_only_for_other_parameters_of_its_own():
    def builds(theta):
        env = blindtrial.make(doors(theta=theta))
        before, widths = Doors.built, set()
        for i in range(10):
            observation, _ = env.reset(seed=None if i else 0)
            assert observation in env.observation_space
            widths.add(observation["width"].item())
        return Doors.built - before, len(widths)

    assert builds({"width": {"uniform": [1, 9]}}) == (10, 10)
    assert builds({"width": 2.0, "observation_scale": {"uniform": [1, 9]}}) == (1, 10)


@pytest.mark.parametrize("name", ["car", "pole", "keepaway"])
def test_the_space_covers_what_is_returned(name):
    envs = blindtrial.make_vec(ROOT / f"examples/{name}.toml", num_envs=8)
    envs.action_space.seed(0)
    assert envs.reset(seed=0)[0] in envs.observation_space
    for _ in range(100):
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space


def test_pendulums_space_grows_with_its_speed():
    task = {"name": "p", "domain": "gym:Pendulum-v1", "episodes": 1, "theta": {"max_speed": 16}}
    env = blindtrial.make({"slug": "p", "methodology": "open", "tasks": [task]})
    seen = [env.reset(seed=0)[0]]
    for _ in range(199):
        seen.append(env.step(2 * np.sign(seen[-1][2:]))[0])
    assert np.abs(seen).max() > 8 and all(own in env.observation_space for own in seen)


@pytest.mark.parametrize("methodology", ["secret", "open"])
def test_a_server_gives_the_practice_rows_and_none_that_is_scored(server, methodology):
    file = car_competition({"table": ROWS, "theta": None}, methodology=methodology)
    file |= {"validation": {"lanes": 8}, "test": {"lanes": 9}}
    team = server.team(server.create(file))
    with closing(blindtrial.make(team.slug, url=server.url, token=team.token)) as env:
        seen = shifts(env, 0, 8)
        assert shifts(env, 0, 3) == seen[:3] != shifts(env, 1, 3)
        assert env.step(0)[0] in env.observation_space

    def rows_of(stage):
        found = set()
        notes = lambda observation: found.add(round(observation[1].item())) or 1  # noqa: E731
        blindtrial.evaluate(file, notes, stage=stage, secret=server.secret(team.slug))
        return found

    assert set(seen) == rows_of("practice") and not set(seen) & rows_of("test")


def test_a_server_samples_g_for_each_episode_of_a_vector(server):
    team = server.team(server.create(car_competition(methodology="open", tasks=AT_REST["tasks"])))
    envs = blindtrial.make_vec(team.slug, num_envs=3, url=server.url, token=team.token)

    def starts(seed):
        first = envs.reset(seed=seed)[0]
        return [*first[:, 1], *[envs.step([1] * 3)[0] for _ in range(9)][-1][:, 1]]

    with closing(envs):
        assert (first := starts(0)) == starts(0) and len({*first, *starts(5)}) == 12


def test_pictures_follow_the_state():
    env = blindtrial.make(car(theta={"start": "fixed"}), render_mode="rgb_array")
    check_env(env)
    env.reset(seed=0)
    before = env.render()
    for _ in range(20):
        env.step(2)
    assert before.dtype == np.uint8 and before.shape[2] == 3 and (env.render() != before).any()


def test_a_simulator_draws_each_lane():
    envs = blindtrial.make_vec(doors(), num_envs=2, render_mode="rgb_array")
    envs.reset(seed=0)
    left = np.array(envs.render())
    envs.step([0, 0])
    np.testing.assert_array_equal(envs.render(), left - 1)
    assert envs.metadata["render_fps"] == 5


def test_what_cannot_be_drawn_says_why():
    with pytest.raises(blindtrial.InputError, match="blindtrial fetch car"):
        blindtrial.make("car", url="http://127.0.0.1:1", render_mode="rgb_array")
    with pytest.raises(TypeError, match="not 'human'"):
        blindtrial.make(car(), render_mode="human")
