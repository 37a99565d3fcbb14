"""MuJoCo, ALE, MiniGrid, highway-env and Box2D, against what those libraries give directly."""

from itertools import count

import gymnasium
import numpy as np
import pytest

from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym.building import begin_episode, build
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.step import TERMINATED, TRUNCATED
from blindtrial_eval.spec.limits import check_logs, check_playable, check_size
from tests.support.lanes import competition, open_lanes, play
from tests.support.shared import golden

# Box2D's bindings warn as they are imported, and crash if that raises.
pytestmark = pytest.mark.filterwarnings("ignore:builtin type .* has no __module__")

LABS = "tests.support.labs"
HIGHWAY, BREAKOUT = "gym:highway_env:highway-fast-v0", "gym:ale_py:ALE/Breakout-v5"
DOOR_KEY = "gym:minigrid:MiniGrid-DoorKey-8x8-v0"
MODULES = {"ale-py": "ale_py:", "minigrid": "minigrid:", "highway-env": "highway_env:"}
SPEEDS = {"config.reward_speed_range": [20, 25]}


def torso(**kwargs):
    return {"wrappers": [{"class": f"{LABS}:HeavyTorso", "kwargs": kwargs}]}


# For each golden return: its actions in turn, and the keys of the task that make its change.
CASES = {
    "hopper_default": ([0], {}),
    "hopper_torso_doubled": ([0], {"theta": {"mass_scale.torso": 2}}),
    "hopper_torso_doubled_no_setconst": ([0], torso(inertia=True, constants=False)),
    "hopper_torso_mass_only": ([0], torso(inertia=False, constants=True)),
    "highway_fast_default": ([1], {}),
    "highway_fast_speed_range_20_25": ([1], {"theta": SPEEDS}),
    "highway_default": ([1], {}),
    "highway_speed_range_20_25": ([1], {"theta": SPEEDS}),
    "breakout_default": ([1, 2], {}),
    "breakout_difficulty_1": ([1, 2], {"theta": {"difficulty": 1}}),
    "doorkey_default": ([0], {}),
    "doorkey_size_5": ([0], {"theta": {"size": 5}}),
    "empty_5x5_solved": ([2, 2, 1, 2, 2], {}),
    "pendulum_default_action_2": ([2.0], {}),
    "pendulum_default_action_5_clipped": ([5.0], {}),
    "pendulum_max_torque_6_action_5": ([5.0], {"theta": {"max_torque": 6}}),
    "pendulum_max_torque_6_action_6": ([6.0], {"theta": {"max_torque": 6}}),
    "mountaincar_skip_4": ([1], {}),
    "taxi_action_mask": ([0], {}),
    "blackjack_tuple": ([0], {"theta": {"start": "fixed"}}),
}


def golden_cases():
    cases = golden("real_environments")
    return {x["name"]: x for x in cases if "pettingzoo" not in x["package_versions"]}


def test_every_golden_return_is_played():
    assert golden_cases().keys() == CASES.keys()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.pinned
def test_a_golden_return(name):
    case, (actions, task) = golden_cases()[name], CASES[name]
    module = "".join(MODULES.get(package, "") for package in case["package_versions"])
    # What the theta sets is left out of the fixed arguments, so that only it can have the effect.
    moved = {path.rpartition(".")[2] for path in task.get("theta", ())}
    kwargs = {
        key: {k: x for k, x in value.items() if k not in moved} if key == "config" else value
        for key, value in case["kwargs"].items()
        if key not in moved
    }
    wrappers = [{"class": x["name"], "kwargs": x["kwargs"]} for x in case["wrappers"]]
    if options := case.get("reset_options"):
        wrappers.append({"class": f"{LABS}:WithOptions", "kwargs": {"options": options}})
    task = {"episodes": 1, "kwargs": kwargs, "wrappers": wrappers} | task
    lanes, steps = open_lanes(f"gym:{module}{case['id']}", **task), count()
    played = play(lanes, lambda seen: actions[next(steps) % len(actions)])

    assert len(played.flags) - 1 == case["steps"]
    assert played.flags[-1, 0] & (TERMINATED if case["info"]["terminated"] else TRUNCATED)
    assert lanes.rules.max_episode_steps == (case["limit"] or 100_000)
    if name == "blackjack_tuple":
        assert lanes.domain.observation_layout.read(played.observations[0], 0) == (11, 10, 0)
    else:
        assert abs(lanes.trial_scores[0, 0] - case["return"]) <= case["tolerance"]
    if name == "taxi_action_mask":
        [info] = lanes.domain.info_layout.for_lanes(lanes.latest().info)
        assert {key: (x.shape, x.dtype) for key, x in info.items()} == {
            "action_mask": ((6,), np.int8)
        }


def test_the_model_gets_each_mujoco_theta_and_the_next_one_none():
    theta = {"mass_scale": 2, "mass_scale.foot": 3, "friction_scale": 0.5, "gravity": -4}
    theta |= {"damping_scale": 5, "gear_scale": 7}
    changed = build(Recipe("gym:Hopper-v5"), theta).unwrapped.model
    usual = build(Recipe("gym:Hopper-v5"), {}).unwrapped.model
    assert (
        usual.body_mass.tolist() == gymnasium.make("Hopper-v5").unwrapped.model.body_mass.tolist()
    )
    by_body = np.array([2, 2, 2, 2, 6])
    for array, factor in (
        ("body_mass", by_body),
        ("body_inertia", by_body[:, None]),
        ("geom_friction", 0.5),
        ("dof_damping", 5),
        ("actuator_gear", 7),
    ):
        np.testing.assert_allclose(getattr(changed, array), getattr(usual, array) * factor)
    assert changed.opt.gravity.tolist() == [0, 0, -4]
    assert changed.body_subtreemass[0] == pytest.approx(changed.body_mass.sum())


@pytest.mark.parametrize(
    ("domain", "task", "cause"),
    [
        ("gym:Hopper-v5", {"theta": {"mass_scale": {"tors": 2}}}, "mean 'mass_scale.torso'"),
        ("gym:Hopper-v5", {"theta": {"gravity": 9.81}}, "at most 0"),
        ("gym:Hopper-v5", {"theta": {"mass_scale": 0}}, "above 0"),
        (
            "gym:Hopper-v5",
            {"theta": {"exclude_current_positions_from_observation": False}},
            r"shape of the observation space from Box\(11,\) of float64 to Box\(12,\)",
        ),
        (DOOR_KEY, {"theta": {"agent_view_size": 5}}, "changes the shape"),
        (DOOR_KEY, {"theta": {"sensor_noise": 1}}, "sensor_noise: distorts only floating-point"),
        (HIGHWAY, {"theta": {"config.vehicels_count": 9}}, "mean 'config.vehicles_count'"),
        (HIGHWAY, {"kwargs": {"config": {"durration": 9}}}, "config.durration.*mean 'duration'"),
        (
            HIGHWAY,
            {"kwargs": {"config": {"observation": {"type": "Kinematics", "absolut": True}}}},
            "mean 'absolute'",
        ),
        ("gym:LunarLander-v3", {"theta": {"wind_power": 5}}, "wind_power: has no effect"),
    ],
)
def test_refusals(domain, task, cause):
    with pytest.raises(SpecError, match=cause):
        check_playable(competition(domain, **task))


@pytest.mark.parametrize(
    ("domain", "theta", "episodes", "limit"),
    [
        (BREAKOUT, {"frameskip": 3}, 100, 36_000),
        (DOOR_KEY, {"size": {"integer": [5, 10]}}, 5000, 1000),
        (HIGHWAY, {"config": {"policy_frequency": 5, "vehicles_count": 0}}, 5000, 151),
    ],
)
def test_their_own_time_limits_are_known_and_fit_a_servers(domain, theta, episodes, limit):
    made = competition(domain, theta=theta, episodes=episodes)
    assert made.tasks[0].max_episode_steps == limit
    check_size(made, 100, scored=True), check_logs(made)


def test_a_time_limit_that_follows_a_secret_theta_gives_nothing_away():
    def limit(size):
        theta = {"size": {"integer": [5, size]}}
        return competition(DOOR_KEY, {"methodology": "secret"}, theta=theta).tasks[0]

    assert limit(9).max_episode_steps == limit(16).max_episode_steps >= 10 * 16**2


def test_a_highways_road_draws_the_episodes_own_noise():
    env = build(Recipe(HIGHWAY), {"config.vehicles_count": 0})
    begin_episode(env, {"start": "fixed"}, [1, 2, 3])
    assert env.unwrapped.road.np_random.random() == np.random.default_rng([2, 3]).random()


def test_an_intersection_does_not_change_the_highways_after_it():
    highway = build(Recipe(HIGHWAY), {"config.vehicles_count": 1})
    begin_episode(highway, {}, [1, 2, 3])
    before = highway.unwrapped.road.vehicles[1].COMFORT_ACC_MAX
    crossing = build(Recipe("gym:highway_env:intersection-v0"), {})
    assert before != highway.unwrapped.road.vehicles[1].COMFORT_ACC_MAX
    begin_episode(highway, {}, [1, 2, 3]), crossing.close()
    assert before == highway.unwrapped.road.vehicles[1].COMFORT_ACC_MAX


def test_a_walkers_episode_does_not_depend_on_those_before_it():
    def episode(env, seed):
        begin_episode(env, {}, [seed, 2, 3])
        actions = np.random.default_rng(seed).uniform(-1, 1, (150, 4)).astype(np.float32)
        return [env.step(action)[0].tolist() for action in actions]

    used = build(Recipe("gym:BipedalWalker-v3"), {})
    for seed in range(4):
        assert episode(used, seed) == episode(build(Recipe("gym:BipedalWalker-v3"), {}), seed)
