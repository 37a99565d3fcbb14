"""`gym:` domains, against the same environments stepped by hand."""

import hashlib
import json
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy import stats

import blindtrial
from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym.host import InProcessHost
from blindtrial_envs.registry import find_domain
from blindtrial_envs.step import DONE, FIRST, NEW_TRIAL, TERMINATED, TRUNCATED
from blindtrial_eval.spec.limits import check_playable
from blindtrial_eval.spec.reading import parse_competition
from tests.support import gym_zoo
from tests.support.lanes import (
    act,
    competition,
    open_lanes,
    play,
    structure,
)

ZOO = "tests.support.gym_zoo"
COUNTER = f"gym:{ZOO}:ZooCounter-v0"


def by_hand(env, policy):
    """One episode from seed 0, which is what a fixed start uses."""
    observations, rewards, ended = [env.reset(seed=0)[0]], [0.0], False
    while not ended:
        observation, reward, *ends, _ = env.step(policy(np.array(observations[-1:]))[0])
        observations.append(observation), rewards.append(reward)
        ended = any(ends)
    return np.array(observations), rewards


def assert_plays_as(env, name, theta, policy):
    observations, rewards = by_hand(env, policy)
    played = play(open_lanes(name, episodes=1, theta={"start": "fixed", **theta}), policy)
    np.testing.assert_array_equal(played.observations[:, 0], observations)
    assert played.rewards[:, 0].tolist() == rewards
    return played


def test_cart_pole_takes_attributes():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.gravity, env.unwrapped.force_mag = 20.0, 7.0
    theta = {"gravity": 20, "force_mag": 7}
    played = assert_plays_as(env, "gym:CartPole-v1", theta, lambda o: (o[:, 2] > 0).astype(int))
    assert played.flags[-1, 0] == TERMINATED | DONE


def test_pendulum_takes_keywords_and_continuous_actions():
    env = gymnasium.make("Pendulum-v1", g=4.0)
    played = assert_plays_as(env, "gym:Pendulum-v1", {"g": 4}, lambda o: 3 * o[:, 1:2])
    assert len(played.flags) == 201 and played.flags[-1, 0] == TRUNCATED | DONE


def test_frozen_lake_has_discrete_observations_and_takes_a_list():
    theta = {"is_slippery": False, "desc": ["SFFG", "FFFF", "FFFF", "FFFF"]}
    env = gymnasium.make("FrozenLake-v1", **theta)
    played = assert_plays_as(env, "gym:FrozenLake-v1", theta, lambda o: np.full(len(o), 2))
    assert played.observations.dtype == np.int64
    assert played.observations[:, 0].tolist() == [0, 1, 2, 3]


def test_a_task_may_lengthen_the_time_limit():
    assert (
        len(play(open_lanes("gym:Pendulum-v1", episodes=1, max_episode_steps=300), 0).flags) == 301
    )


def test_agents_play_a_union_of_compiled_and_python_domains():
    names = ["mountain-car", "helicopter", "gym:CartPole-v1", "gym:FrozenLake-v1"]
    tasks = [{"name": f"t{i}", "domain": x, "steps": 30} for i, x in enumerate(names)]
    result = blindtrial.evaluate(structure(top={"tasks": tasks}), "random", lanes=3)
    assert result.scores["t0"].tolist() == [-30] * 3 and result.scores["t2"].tolist() == [30] * 3
    assert (result.scores["t1"] < -1e6).all() and not any(result.failures.values())


def counter(lanes=1, **task):
    return open_lanes(COUNTER, lanes, **{"max_episode_steps": 5, **task})


@pytest.mark.parametrize(("event", "flag"), [("terminate", TERMINATED), ("truncate", TRUNCATED)])
def test_an_environment_ends_its_own_episodes(event, flag):
    lanes = counter(theta={"event": event, "at": 2, "pay": 2, "bonus": 0.5})
    flags = play(lanes, 0).flags[:, 0].tolist()
    assert flags == [FIRST | NEW_TRIAL, 0, flag, FIRST, 0, flag | DONE]
    assert lanes.trial_scores.tolist() == [[10]] and lanes.curves.tolist() == [[5, 5]]


def test_trials_probes_and_step_budgets_are_the_engines():
    theta = {"pay": {"choice": [1, 2, 3, 4]}}
    lanes = counter(6, steps=7, trials_per_lane=3, probes={"episodes": 2}, theta=theta)
    play(lanes, 0)
    np.testing.assert_array_equal(lanes.trial_scores / 7, lanes.probes / 5)
    assert set(lanes.trial_scores.ravel()) == {7, 14, 21, 28}
    assert (lanes.trial_scores != lanes.trial_scores[:, :1]).any()


def test_each_episode_is_reseeded_from_the_lanes_stream():
    short, long = (play(counter(3, episodes=4, max_episode_steps=n), 0) for n in (2, 5))
    np.testing.assert_array_equal(short.observations[-3:], long.observations[-6:-3])
    assert len(np.unique(long.observations[long.first][:, 2])) == 12
    alone = play(counter([2], episodes=4), 0)
    np.testing.assert_array_equal(alone.observations[:, 0], long.observations[:, 2])


def test_a_fixed_start_does_not_fix_the_noise():
    played = play(counter(3, theta={"start": "fixed"}), 0)
    assert len(np.unique(played.observations[played.first][:, 2])) == 1
    assert len(np.unique(played.observations[~played.first][:, 2])) == 3 * 2 * 5


def test_distortions_apply_on_top():
    theta = {"action_noise": 0.3, "observation_scale": [10, 1, 1], "observation_shift": [0, 1, 0]}
    played = play(counter(100, episodes=1, max_episode_steps=30, theta=theta, version=1), 2)
    assert played.observations[:3, 0, 0].tolist() == [0, 10, 20]
    actions = played.observations[1:, :, 1].astype(int).ravel()
    assert stats.chisquare(np.bincount(actions), [300, 300, 2400]).pvalue > 0.001


def test_a_python_environment_has_no_snapshot_and_may_be_slow_at_any_step():
    lanes = counter(4)
    play(lanes, 1)
    assert lanes.snapshot() is None
    assert lanes.step_seconds == np.inf and lanes.restore_seconds > 0


@pytest.mark.parametrize(
    ("event", "failure"),
    [
        ("raise", "environment_error"),
        ("exit", "environment_error"),
        ("shape", "environment_error"),
        ("nan", "non_finite"),
    ],
)
def test_a_faulty_environment_fails_its_own_lane(event, failure, caplog):
    lanes = counter(2, table=[{"event": event, "pay": 77}, {}])
    played = play(lanes, 0)
    assert lanes.failures == {0: failure}
    assert played.flags[3, 0] == TRUNCATED | DONE and np.isfinite(played.observations).all()
    np.testing.assert_array_equal(lanes.trial_scores[:, 0], [np.nan, 10])
    assert ("the secret is 77" in caplog.text) == (event == "raise")


def test_an_environment_that_cannot_be_built_fails_its_own_lane():
    lanes = counter(2, table=[{"pay": 101}, {}], version=1)
    assert lanes.start().flags.tolist() == [DONE, FIRST | NEW_TRIAL]
    assert lanes.failures == {0: "environment_error"}


def test_every_environment_is_closed():
    finished, abandoned = counter(3, trials_per_lane=2), counter(3)
    alive = gym_zoo.Counter.alive
    play(finished, 0)
    assert gym_zoo.Counter.alive == alive
    abandoned.start()
    abandoned.step(abandoned.domain.action_layout.blank(3), forfeits=[1])
    assert gym_zoo.Counter.alive == alive + 2
    abandoned.close(), abandoned.close()
    assert gym_zoo.Counter.alive == alive


def test_version_1_flattens_other_spaces():
    lanes = open_lanes(f"gym:{ZOO}:Nested", 6, version=1)
    assert lanes.domain.observation_space == Box(np.float32([0, 0, 0]), np.float32([9, 1, 1]))
    assert lanes.domain.action_space == Discrete(6)
    lanes.start()
    seen = act(lanes, np.arange(6)).observations.tolist()
    assert seen == [[a, 1 - b, b] for a in (5, 6, 7) for b in (0, 1)]
    assert find_domain("gym:Blackjack-v1", 1).observation_space.shape == (32 + 11 + 2,)


NOISE = {"action_noise": 0.2, "sensor_noise": {"uniform": [0, 0.1]}, "observation_warp": 0.3}
NOISE["observation_scale"] = {"uniform": [0.5, 2]}


@pytest.mark.parametrize(
    ("domain", "theta", "digest"),
    [
        (
            "gym:Pendulum-v1",
            {"max_torque": {"uniform": [1, 6]}, "g": {"uniform": [8, 12]}} | NOISE,
            "bd0f752200e1310f",
        ),
        ("gym:Blackjack-v1", NOISE, "66d81e227e4f72f0"),
        ("gym:FrozenLake-v1", {"start": "fixed"}, "5e1859caa7ccbfb4"),
        (f"gym:{ZOO}:Nested", NOISE, "511b9b4e6a423979"),
        (f"gym:{ZOO}:Exact", NOISE, "ebe7ac10f20a7383"),
        (f"gym:{ZOO}:ZooCounter-v0", NOISE, "9bb5dde01ea062d9"),
    ],
)
def test_version_1_is_stored_and_played_as_release_0_1_0_did(domain, theta, digest):
    """That release made the digests."""
    task = {"name": "t", "version": 1, "steps": 260, "theta": theta}
    stored = competition(domain, **task).stored()["tasks"]
    seen = hashlib.sha256(json.dumps(stored, sort_keys=True).encode())
    lanes, generator = open_lanes(domain, 3, **task), np.random.default_rng(0)
    step, layout = lanes.start(), lanes.domain.action_layout
    while lanes.playing:
        seen.update(step.observations.tobytes() + step.rewards.tobytes() + step.flags.tobytes())
        if layout.labels:
            step = act(lanes, generator.integers(layout.labels, size=3))
        else:
            step = act(lanes, generator.uniform(-3, 3, (3, *layout.shape)))
    assert seen.hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("domain", "theta", "cause"),
    [
        ("gym:Cartpole-v1", {}, "did you mean 'CartPole-v1'"),
        ("gym:CartPole", {}, "did you mean 'CartPole-v"),
        ("gym:Qwxzzy", {}, "write gym:module:Id"),
        ("gym:no_such_module:A-v0", {}, "No module named 'no_such_module'"),
        ("gym:../x.py:A-v0", {}, "not a module's name"),
        (f"gym:{ZOO}:Wordy", {}, "observation space is a Sequence"),
        (f"gym:{ZOO}:Needy", {}, "arguments in the task's kwargs"),
        ("gym:CartPole-v1", {"gravty": 3}, "did you mean 'gravity'"),
        ("gym:CartPole-v1", {"gravity": "low"}, "must be a number"),
        ("gym:CartPole-v1", {"masspole": {"uniform": [-1, 1]}}, "must be a number above 0"),
        ("gym:CartPole-v1", {"render_mode": "human"}, "no such parameter"),
        ("gym:FrozenLake-v1", {"sensor_noise": 0.1}, "observes labels"),
        ("gym:FrozenLake-v1", {"desc": [{"choice": ["S"]}]}, "to draw among lists"),
        (COUNTER, {"at": {"uniform": [1, 5]}}, "must be a whole number"),
        (COUNTER, {"speed": "fast"}, "must be a number"),
    ],
)
def test_mistakes_are_refused_by_name(domain, theta, cause):
    with pytest.raises(SpecError, match=cause):
        competition(domain, theta=theta)


def test_only_what_the_task_names_is_set_and_stored():
    stored = competition(COUNTER, theta={"speed": {"uniform": [0.5, 1]}}).stored()
    assert {"speed", "pay", "bonus"} & stored["tasks"][0]["theta"].keys() == {"speed"}
    assert parse_competition(stored, InProcessHost((ZOO,))).stored() == stored


@pytest.mark.parametrize(
    ("domain", "task", "cause"),
    [
        (COUNTER, {"theta": {"pay": {"uniform": [0, 100.001]}}}, "pay = 100.001.*too generous"),
        (COUNTER, {"theta": {"event": {"choice": ["none", "nan"]}}}, "NaN or infinite"),
        (COUNTER, {"table": [{"pay": pay / 2} for pay in range(203)]}, "pay = 101"),
        (f"gym:{ZOO}:Unseeded", {}, "play differently"),
        (f"gym:{ZOO}:GloballySeeded", {}, "play differently"),
        ("gym:FrozenLake-v1", {"theta": {"map_name": "8x8"}}, r"\(16\) to Discrete\(64\)"),
    ],
)
def test_creation_tries_the_edges_of_g(domain, task, cause):
    with pytest.raises(SpecError, match=cause):
        check_playable(competition(domain, **task))


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "our_lab.py").write_text(
        f"import gymnasium, {ZOO} as zoo\n"
        "class Lab(zoo.Counter): pass\n"
        "gymnasium.register('Lab-v0', entry_point='our_lab:Lab')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("our_lab", None)
    gymnasium.registry.pop("Lab-v0", None)


@pytest.mark.parametrize("allowed", [[], ["our"], ["our_lab.inner"]])
def test_a_server_does_not_import_what_its_operator_has_not_allowed(own_module, allowed):
    with pytest.raises(SpecError, match="--allow-module our_lab"):
        parse_competition(structure("gym:our_lab:Lab-v0"), InProcessHost(tuple(allowed)))
    assert "our_lab" not in sys.modules


@pytest.mark.parametrize("name", ["gym:our_lab:Lab-v0", "gym:Lab-v0", "gym:our_lab:Lab"])
def test_a_server_imports_an_allowed_module(own_module, name):
    assert (
        parse_competition(structure(name), InProcessHost(("our_lab",))).tasks[0].dynamics.name
        == name
    )


def test_a_registered_id_still_needs_its_module_allowed():
    parse_competition(structure("gym:CartPole-v1"), InProcessHost(()))
    parse_competition(structure("gym:ZooCounter-v0"), InProcessHost(("tests.support",)))
    with pytest.raises(SpecError, match=f"--allow-module {ZOO}"):
        parse_competition(structure("gym:ZooCounter-v0"), InProcessHost(()))


@pytest.mark.parametrize("theta", [{"level_file": "a"}, {"event": {"choice": ["a", "levels/b"]}}])
def test_only_local_play_may_name_a_file(theta):
    parse_competition(structure(COUNTER, theta=theta))
    with pytest.raises(SpecError, match="cannot name a file on the server"):
        parse_competition(structure(COUNTER, theta=theta), InProcessHost((ZOO,)))


def test_secret_spaces_are_the_default_environments():
    made = competition("gym:CartPole-v1", {"methodology": "secret"}, theta={"observation_scale": 3})
    expected = gymnasium.make("CartPole-v1").observation_space
    assert made.public_task(made.tasks[0]).observation_space == expected


def test_a_clipped_action_lies_within_the_environments_own_bounds():
    lanes = open_lanes(f"gym:{ZOO}:Exact", episodes=1, max_episode_steps=2)
    play(lanes, lambda seen: np.full((len(seen), 1), 5.0))
    assert lanes.trial_scores.tolist() == [[2.0]] * lanes.count


def test_a_time_limit_that_means_never_is_stored_as_one_that_can_be_read():
    task = {"name": "t", "domain": f"gym:{ZOO}:ZooEndless-v0", "steps": 10, "version": 1}
    stored = parse_competition({"slug": "s", "methodology": "open", "tasks": [task]}).stored()
    assert parse_competition(stored).tasks[0].max_episode_steps == 10**9


def test_an_id_that_is_registered_only_as_a_vector_is_refused():
    with pytest.raises(SpecError, match="only as a vector"):
        competition(f"gym:{ZOO}:ZooVector-v0")
