"""A theta takes effect, or is refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

import blindtrial
from blindtrial._local import reading
from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym import tryout
from blindtrial_eval.spec.limits import check_playable
from tests.support import labs
from tests.support.lanes import (
    LAB,
    SECRET,
    competition,
    draw_thetas,
    open_lanes,
    play,
    public,
    scores,
    structure,
)
from tests.support.shared import shared


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.syspath_prepend(shared("cases/lab.py").parent)


def test_kwargs_build_what_cannot_be_built_without():
    assert scores(LAB + "Needy", kwargs={"track": [1, 2, 3, 4, 5]}) == [5]


@pytest.mark.parametrize("name", ["Merging", "Replacing"])
@pytest.mark.parametrize(
    "theta",
    [{"config.wind.speed": 2, "config.pay": 3}, {"config": {"wind": {"speed": 2}, "pay": 3}}],
)
def test_a_path_reaches_a_nested_keyword_and_keeps_the_rest(name, theta):
    assert scores(LAB + name, theta=theta) == [3 * (3 + 2 * 2)]
    assert scores(LAB + name, table=[theta, {}], lanes=2) == [21, 3]


def test_a_theta_lies_over_kwargs():
    kwargs = {"config": {"pay": 10, "wind": {"speed": 1.0, "gusts": 5}}}
    assert scores(LAB + "Merging", kwargs=kwargs, theta={"config.wind.speed": 2}) == [3 * 20]


def test_a_path_reaches_nested_attributes_of_its_own_lane_alone():
    assert scores(LAB + "Sharing", table=[{"cfg.wind.speed": 1}, {}], lanes=2) == [9, 3]
    assert labs.DEFAULTS["wind"]["speed"] == 0
    theta = {"car": {"motor": {"power": 2, "gears": [3, 4]}}}
    assert scores(LAB + "Driven", theta=theta) == [3 * 2 * 7]


def test_both_spellings_of_a_path_draw_alike_under_meta_too():
    drawn = {"uniform": [0, 1]}
    dotted, nested = (
        draw_thetas(3, LAB + "Merging", trials_per_lane=2, theta={"choice": [g]})
        for g in ({"config.pay": drawn}, {"config": {"pay": drawn}})
    )
    assert dotted == nested and len({x["config.pay"] for lane in dotted for x in lane}) == 6


def test_a_table_file_has_dotted_columns(tmp_path):
    (tmp_path / "t.csv").write_text("id,config.pay,Config.Wind.Speed\na,2,0.5\nb,5,0\n")
    (tmp_path / "c.toml").write_text(
        'slug = "a"\nmethodology = "open"\n[[tasks]]\nname = "t"\nepisodes = 1\n'
        f'domain = "{LAB}Merging"\ntable = "t.csv"\n'
    )
    assert blindtrial.evaluate(tmp_path / "c.toml", "random").scores["t"].tolist() == [9, 15]


@pytest.mark.parametrize(
    ("name", "theta", "change"),
    [
        ("CartPole-v1", {"masscart": 3}, {"total_mass": 3.1}),
        ("CartPole-v1", {"masspole": 0.5, "length": 2}, {"total_mass": 1.5, "polemass_length": 1}),
        ("CartPole-v1", {"masscart": 3, "total_mass": 9}, {}),
    ],
)
def test_what_a_constructor_worked_out_follows_the_theta(name, theta, change):
    env = gymnasium.make(name)
    vars(env.unwrapped).update(theta | change)
    expected = [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(4))]
    lanes = open_lanes(f"gym:{name}", steps=4, theta={"start": "fixed", **theta})
    np.testing.assert_array_equal(play(lanes, 1).observations[:, 0], expected)


@pytest.mark.parametrize(
    ("name", "theta", "high"),
    [
        ("CartPole-v1", {"x_threshold": 4, "theta_threshold_radians": 1}, [8, np.inf, 2, np.inf]),
        ("Acrobot-v1", {"MAX_VEL_1": 50, "MAX_VEL_2": {"uniform": [1, 3]}}, [1, 1, 1, 1, 50, 3]),
        ("Pendulum-v1", {"max_speed": {"choice": [4, 20]}}, [1, 1, 20]),
        ("MountainCar-v0", {"max_position": 1, "max_speed": 0.25}, [1, 0.25]),
        ("MountainCarContinuous-v0", {"max_speed": 0.5, "goal_position": 0.3}, [0.6, 0.5]),
    ],
)
def test_gymnasiums_bounds_follow_the_theta(name, theta, high):
    made = competition(f"gym:{name}", theta=theta)
    check_playable(made)
    assert made.public_task(made.tasks[0]).observation_space.high.tolist() == pytest.approx(high)


def test_bounds_are_covered_at_the_corners_of_g():
    theta = {"arm": {"uniform": [1, 3]}, "gear": {"uniform": [0.5, 2]}, "size": {"integer": [4, 9]}}
    task = public(LAB + "Reaching", theta=theta)
    assert task.action_space == Box(-6, 6, (1,), np.float64)
    assert task.observation_space == Box(0, 9, (1,), np.int64)


def test_bounds_are_covered_for_every_row_of_a_long_table():
    # The greatest product is in a row that has neither column's end.
    rows = [{"arm": arm, "gear": 101 - arm} for arm in range(1, 101)]
    assert public(LAB + "Reaching", table=rows).action_space.low == -50 * 51


def test_secret_bounds_give_nothing_away():
    one, other = (
        public(LAB + "Reaching", SECRET, theta={"arm": arm, "size": size})
        for arm, size in ((0.5, 4), ({"uniform": [2, 70]}, {"integer": [6, 900]}))
    )
    assert one == other
    assert one.action_space == Box(-np.inf, np.inf, (1,), np.float64)
    assert one.observation_space.low == 0 and one.observation_space.high > 10**18


def test_each_lanes_actions_are_clipped_to_its_own_bounds_before_the_noise():
    rows = [{"arm": 1}, {"arm": 4}, {"arm": 1, "action_noise": 0.1}]
    low, high, noisy = scores(
        LAB + "Reaching", 100.0, 3, top=SECRET, table=rows, max_episode_steps=3
    )
    assert (low, high) == (3, 12) and 2 < noisy < 3


@pytest.mark.parametrize(
    ("domain", "task", "cause"),
    [
        ("gym:lab:Reloading", {"theta": {"pay": {"uniform": [1, 5]}}}, "theta.pay: has no effect"),
        ("gym:lab:Reloading", {"theta": {"pay": 3}}, r'unchecked = \["pay"\]'),
        ("gym:lab:Windy", {"theta": {"wind": {"bernoulli": 0.5}}}, "wind = true: two copies"),
        ("gym:Acrobot-v1", {"theta": {"LINK_LENGTH_2": 2}}, "LINK_LENGTH_2 has no effect"),
        ("gym:FrozenLake-v1", {"theta": {"nrow": 2}}, "nrow has no effect"),
        ("gym:Blackjack-v1", {"theta": {"natural": True}}, "natural: has no effect"),
        (LAB + "Merging", {"theta": {"config.unread": 1}}, "config.unread: has no effect"),
        (LAB + "Merging", {"theta": {"config": {"pai": 1}}}, "did you mean 'config.pay'"),
        (LAB + "Merging", {"theta": {"config.pay": 2, "config": {"pay": 3}}}, "given twice"),
        (LAB + "Merging", {"kwargs": {"config": {"pai": 1}}}, "kwargs.config.pai.*mean 'pay'"),
        (LAB + "Merging", {"theta": {"config.pay": 2}, "unchecked": ["pay"]}, "not in the theta"),
        (LAB + "Switched", {"theta": {"bonus": {"uniform": [1, 2]}}}, "bonus: has no effect"),
        (LAB + "Walk", {"info": ["feul"]}, "did you mean 'fuel'"),
        (LAB + "Walk", {"kwargs": {"max_episode_steps": 3}}, "move it out of kwargs"),
        (LAB + "Walk", {"kwargs": {"render_mode": "human"}}, "can only be"),
        (LAB + "Walk", {"kwargs": {"length": float("inf")}}, "finite"),
        (LAB + "Walk", {"wrappers": [{"class": "os:system"}]}, "not a subclass"),
        (LAB + "Walk", {"wrappers": [{"class": "gymnasium.wrappers:ClipRewad"}]}, "'ClipReward'"),
        (LAB + "Walk", {"wrappers": [{"class": "ClipReward"}]}, "module:Class"),
        (LAB + "Walk", {"kwargs": {}, "version": 1}, "gym: domain of version 2"),
        (LAB + "Walk", {"version": 3}, "no version 3"),
        ("mountain-car", {"info": ["x"]}, "only for a gym: domain"),
        (labs.Walk(), {}, "give the class"),
    ],
)
def test_refusals(lab, domain, task, cause):
    with pytest.raises(SpecError, match=cause):
        check_playable(competition(domain, **task))


@pytest.mark.parametrize(
    ("domain", "task"),
    [
        ("gym:lab:Corridor", {"theta": {"pay": {"uniform": [1, 5]}}}),
        ("gym:lab:Reloading", {"theta": {"pay": 1.0}}),
        (LAB + "Switched", {"theta": {"bonus": {"uniform": [1, 2]}, "on": {"bernoulli": 1e-6}}}),
        (LAB + "Switched", {"theta": {"jackpot": 5}, "unchecked": ["jackpot"]}),
        (LAB + "Merging", {"kwargs": {"config": {"new": 1}}, "unchecked": ["config.new"]}),
        (LAB + "Masked", {}),
        ("gym:Blackjack-v1", {"theta": {"natural": True}, "kwargs": {"sab": False}}),
        pytest.param(
            "gym:FrozenLake-v1",
            {"theta": {"success_rate": {"uniform": [0.3, 0.9]}}},
            marks=pytest.mark.pinned,
        ),
        pytest.param(
            "gym:Taxi-v4",
            {"theta": {"is_rainy": True, "fickle_passenger": True}},
            marks=pytest.mark.pinned,
        ),
    ],
)
def test_what_takes_effect_is_accepted(lab, domain, task):
    check_playable(competition(domain, **task))


def test_evaluate_and_tune_try_copies_in_separate_processes():
    file = structure(LAB + "ByProcess")
    with pytest.raises(SpecError, match="two copies with one seed"):
        blindtrial.evaluate(file, "random", lanes=1)
    with pytest.raises(SpecError, match="two copies with one seed"):
        blindtrial.tune(file, "sarsa", {"alpha": [0.1, 0.2]}, workers=1)


def test_evaluate_tries_a_task_once(monkeypatch):
    tried = []
    monkeypatch.setattr(reading, "_tried", set())
    monkeypatch.setattr(reading, "try_task", lambda made, i: tried.append(made.tasks[i].theta))
    for length in (2, 2, 4):
        blindtrial.evaluate(structure(LAB + "Walk", theta={"length": length}), "random", lanes=1)
    assert [theta["length"] for theta in tried] == [2, 4]


def test_waiting_does_not_count_against_the_search_for_an_effect(monkeypatch):
    monkeypatch.setattr(tryout, "_SECONDS_TO_DIFFER", 0.15)
    task = competition(LAB + "Sleepy", theta={"bonus": {"choice": [1.0, 2.0]}}).tasks[0]
    tryout.check_effects(task.dynamics, task.generalized, ())
    monkeypatch.setattr(tryout, "_SECONDS_TO_DIFFER", 0.0)
    with pytest.raises(SpecError, match="has no effect"):
        tryout.check_effects(task.dynamics, task.generalized, ())
