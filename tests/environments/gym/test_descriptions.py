"""How a task names its environment, and what is stored and shown of that."""

import json
import re
import shutil

import gymnasium
import numpy as np
import pytest

import blindtrial
from blindtrial._client.bodies import competition_body
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.host import InProcessHost
from blindtrial_eval.play.agents import as_agent
from blindtrial_eval.play.players import make_player
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.protocol.task import task_from_json, task_to_json
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import load_competition, parse_competition
from tests.support import labs
from tests.support.lanes import (
    LAB,
    SECRET,
    competition,
    open_lanes,
    play,
    structure,
)
from tests.support.organizing import cli, cli_json
from tests.support.shared import ROOT, shared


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
