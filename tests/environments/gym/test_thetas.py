"""A theta takes effect, or is refused."""

import json
import re
import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

import blindtrial
from blindtrial._client.bodies import competition_body
from blindtrial._local import reading
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym import tryout
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.host import InProcessHost
from blindtrial_envs.step import DONE, TERMINATED, TRUNCATED
from blindtrial_eval.play.agents import as_agent
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.protocol.task import task_from_json, task_to_json
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_logs, check_playable
from blindtrial_eval.spec.reading import load_competition, parse_competition
from tests.support import labs
from tests.support.lanes import competition, draw_thetas, open_lanes, play, structure
from tests.support.organizing import cli, cli_json
from tests.support.shared import ROOT, shared

LAB = "gym:tests.support.labs:"
SECRET = {"methodology": "secret"}


def scores(domain, action=0, lanes=1, **task):
    opened = open_lanes(domain, lanes, episodes=1, **task)
    play(opened, action)
    return opened.trial_scores[:, 0].tolist()


def public(domain, top=None, **task):
    made = competition(domain, top, **task)
    return made.public_task(made.tasks[0])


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


def test_a_registered_wrapper_lies_outside_the_time_limit():
    played = play(open_lanes(LAB + "SkippingCar-v0", episodes=1), 1)
    assert played.rewards.sum() == -200 and len(played.flags) == 1 + 50
    assert scores(LAB + "SkippingCar-v0", 1, max_episode_steps=400) == [-400]
    assert scores(LAB + "SkippingCar-v0", 1, version=1) == [-800]


def test_a_time_limit_outside_a_wrapper_counts_the_outer_steps():
    wrappers = [
        {"class": "gymnasium.wrappers:MaxAndSkipObservation", "kwargs": {"skip": 4}},
        {"class": "gymnasium.wrappers:TimeLimit", "kwargs": {"max_episode_steps": 10}},
    ]
    assert scores("gym:MountainCar-v0", 1, wrappers=wrappers) == [-40]
    assert scores(LAB + "Walk", kwargs={"length": 99}, wrappers=wrappers) == [40]


def test_wrappers_see_the_time_limit_and_the_thetas_bounds():
    wrappers = [
        {"class": "gymnasium.wrappers:TimeAwareObservation"},
        {"class": "gymnasium.wrappers:ReshapeObservation", "kwargs": {"shape": [2, 2]}},
    ]
    task = public("gym:Pendulum-v1", wrappers=wrappers, max_episode_steps=7, theta={"max_speed": 3})
    assert task.observation_space.high.tolist() == [[1, 1], [3, 7]]


def test_an_environment_that_ends_by_itself_is_not_cut_short():
    played = play(open_lanes(LAB + "Walk", episodes=1, kwargs={"length": 2500}), 0)
    assert len(played.flags) == 2501 and played.flags[-1, 0] == TERMINATED | DONE


def test_one_that_never_ends_gets_a_limit_that_a_server_admits():
    made = competition(LAB + "Switched", episodes=5000)
    check_logs(made)
    limit = made.tasks[0].max_episode_steps
    assert 1000 <= limit < 5000
    lanes = open_lanes(LAB + "Switched", episodes=5000)
    assert play(lanes, 0, limit=limit).flags[-1, 0] == TRUNCATED
    assert competition(LAB + "Switched", version=1).tasks[0].max_episode_steps == 1000


def test_a_lowered_default_that_would_cut_episodes_short_is_refused():
    def walk(length, **task):
        return competition(LAB + "Walk", episodes=10**5, kwargs={"length": length}, **task)

    assert walk(3).tasks[0].max_episode_steps == 1000
    check_playable(walk(1000))
    check_playable(walk(1001, max_episode_steps=1000))
    # Its agent takes only 251 steps, but the limit counts those inside the wrapper.
    skipping = {"class": "gymnasium.wrappers:MaxAndSkipObservation", "kwargs": {"skip": 4}}
    for made in (walk(1001), walk(1004, wrappers=[skipping])):
        with pytest.raises(SpecError, match=r"max_episode_steps: is missing.* 1,000 steps"):
            check_playable(made)


def test_waiting_does_not_count_against_the_search_for_an_effect(monkeypatch):
    monkeypatch.setattr(tryout, "_SECONDS_TO_DIFFER", 0.15)
    task = competition(LAB + "Sleepy", theta={"bonus": {"choice": [1.0, 2.0]}}).tasks[0]
    tryout.check_effects(task.dynamics, task.generalized, ())
    monkeypatch.setattr(tryout, "_SECONDS_TO_DIFFER", 0.0)
    with pytest.raises(SpecError, match="has no effect"):
        tryout.check_effects(task.dynamics, task.generalized, ())


def test_a_rehearsal_shows_real_text_whole_numbers_and_a_legal_move():
    def strict(observation, info):
        assert (observation["order"], info["mood"]) == ("go right", "calm")
        return np.flatnonzero(info["action_mask"])[-1] * [1, 1, 1][info["level"]]

    made = competition(LAB + "Ordering", info=["level", "mood"], theta={"length": 5})
    made = load_competition(made.stored())
    task = task_from_json(task_to_json(made.public_task(made.tasks[0])))
    rehearse(player := make_player(as_agent(strict, {}, "strict"), task, [0]))
    assert player.seq > 3 and not player.faults


def test_a_hidden_environments_text_is_not_published():
    made = competition(LAB + "Ordering", SECRET, info=["mood"])
    shown = json.dumps(task_to_json(made.public_task(made.tasks[0])))
    assert "go right" not in shown and "calm" not in shown


def test_what_nobody_writes_is_not_in_the_files_schema():
    keys = Competition.model_json_schema()["$defs"]["TaskSpec"]["properties"]
    assert "kwargs" in keys and not {"described", "pickled"} & keys.keys()


def test_a_withheld_task_leaves_the_others_playable(caplog):
    file = structure(LAB + "Walk")
    hidden = file["tasks"][0] | {"name": "hidden", "runtime": {"withheld": True}}
    file["grading"] = {"targets": [{"task": "hidden", "points": 1, "reach": 0}]}
    played = blindtrial.evaluate(file | {"tasks": [hidden, *file["tasks"]]}, "random", lanes=1)
    assert list(played.scores) == [file["tasks"][0]["name"]]
    assert "'hidden' is left out" in caplog.text
    with pytest.raises(InputError, match="have not shared"):
        blindtrial.evaluate(file | {"tasks": [hidden]}, "random", lanes=1)


def test_a_shown_key_that_starts_whole_may_become_real():
    lanes = open_lanes(LAB + "Walk", episodes=1, info=["fuel"])
    play(lanes, 0)
    assert lanes.domain.info_layout.for_lanes(lanes.latest().info) == [{"fuel": 0.5}]


class Refusing(InProcessHost):
    def describe(self, recipe, thetas):
        raise AssertionError("an environment was started")


def test_a_stored_competition_is_read_without_its_environment():
    made = competition("gym:Pendulum-v1", theta={"max_torque": {"uniform": [1, 6]}})
    again = load_competition(json.loads(json.dumps(made.stored(), allow_nan=False)), Refusing(()))
    assert again.stored() == made.stored()
    assert again.public_task(again.tasks[0]) == made.public_task(made.tasks[0])
    assert "described" not in made.written()["tasks"][0]


def test_a_description_that_was_sent_is_not_believed():
    stored = competition("gym:Pendulum-v1").stored()
    forged = json.loads(json.dumps(stored))
    forged["tasks"][0]["described"]["action_space"]["high"] = [99.0]
    assert parse_competition(forged).stored() == stored


@pytest.mark.parametrize(
    "change",
    [
        {"time_limit": -1},
        {"frames_per_second": "fast"},
        {"action_space": {"type": "Graph"}},
        {"info_space": {"type": "Discrete", "n": 2}},
        {"settings": [{"name": "start", "kind": "keyword", "loose": True, "effect": "sure"}]},
        {"settings": 3},
        {"strays": {"a": 1}},
    ],
)
def test_a_description_is_read_as_untrusted(change):
    sound = competition("gym:Pendulum-v1").tasks[0].described
    Description.from_json(sound)
    with pytest.raises(InputError, match="not described rightly"):
        Description.from_json(sound | change)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"wrappers": [{"class": "tests.support.labs:WithOptions"}]}, "--allow-module tests"),
        ({"kwargs": {"xml_file": "hopper.xml"}}, "cannot name a file"),
        ({"kwargs": {"config": {"maps": ["a/b"]}}}, "cannot name a file"),
        ({"kwargs": {"config": {"driver": "wave.open"}}}, "--allow-module wave"),
        (
            {"wrappers": [{"class": "gymnasium.wrappers:RecordVideo", "kwargs": {"folder": "x"}}]},
            "cannot name a file",
        ),
        ({"domain": labs.Walk}, "put the class in a file"),
        ({"pickled": "AAAA"}, "put the class in a file"),
    ],
)
def test_a_server_guards_kwargs_wrappers_and_classes(task, cause):
    with pytest.raises(SpecError, match=cause):
        parse_competition(structure(**{"domain": "gym:CartPole-v1"} | task), Refusing(()))


def test_a_domain_may_be_a_class_or_a_factory():
    class Local(labs.Walk):
        def earned(self, action):
            return 2.0

    file = structure(Local, theta={"length": {"choice": [5]}})
    assert (
        blindtrial.evaluate(file, "random", lanes=2, workers=2).scores["task"].tolist() == [20] * 2
    )
    factory = structure(lambda g=1.0: gymnasium.make("Pendulum-v1", g=g), theta={"g": 3})
    with blindtrial.make(factory) as env:
        assert env.reset()[0].shape == (3,)
    assert parse_competition(factory).tasks[0].max_episode_steps == 200


def test_a_client_says_how_to_send_a_class():
    with pytest.raises(SpecError, match=r"tasks\[0\].domain.*put the class in a file"):
        competition_body(structure(labs.Walk))


def test_domains_lists_nested_keys_of_a_file_whose_theta_is_wrong(tmp_path):
    (tmp_path / "c.toml").write_text(
        'slug = "a"\nmethodology = "open"\n[[tasks]]\nname = "t"\nepisodes = 1\n'
        f'domain = "{LAB}Merging"\nkwargs = {{ config = {{ pay = 4.0 }} }}\ntheta = {{ no = 1 }}\n'
    )
    assert '"config.pay" = 4\n' in cli("domains", str(tmp_path / "c.toml")).stdout
    [acrobot] = cli_json("domains", "gym:Acrobot-v1")["domains"]
    names = {parameter["name"] for parameter in acrobot["parameters"]}
    assert "LINK_LENGTH_1" in names and "LINK_LENGTH_2" not in names


def test_the_manuals_shortest_file_plays(tmp_path):
    page = (ROOT / "docs" / "own-environments.md").read_text()
    (tmp_path / "c.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.S)[0])
    shutil.copy(shared("cases/lab.py"), tmp_path)
    assert "pay = 1\n" in cli("domains", tmp_path / "c.toml").stdout
    assert "is valid" in cli("check", tmp_path / "c.toml").stdout
