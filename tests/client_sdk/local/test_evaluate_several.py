import json

import numpy as np
import pytest

import blindtrial
from blindtrial._cli.compete.agent_options import read_params
from blindtrial._local.plot import panels_of
from blindtrial_eval.play.agents import lane_seeds
from tests.support import commands
from tests.support.cars import car, pump, save

ROWS = [{"force": force} for force in (0.001, 0.0015, 0.002)]
AGENTS = """
def pump(observation, push=2):
    print("chatter")
    return push if observation[1] >= 0 else 2 - push

def coast(observation):
    return 1
"""


class CountsRewards:
    """Keeps its own total for each lane, and gives up in the lanes that it is told to."""

    def __init__(self, task, seeds, totals, quits=()):
        totals[:] = [0.0] * len(seeds)
        self.totals, self.quits = totals, np.isin(seeds, lane_seeds(0, quits))

    def act(self, step):
        self.totals[:] = np.add(self.totals, step.rewards)
        actions = np.where(step.observations[:, 1] >= 0, 2, 0)
        actions[self.quits] = 9
        return actions


def test_repeats_of_a_row_are_averaged_into_one_score():
    totals = []
    result = blindtrial.evaluate(car(table=ROWS), CountsRewards, lanes=8, params={"totals": totals})
    assert len(set(totals)) > 3
    expected = [np.mean(totals[row::3]) for row in range(3)]
    np.testing.assert_allclose(result.scores["car"], expected)
    np.testing.assert_allclose(result.curves["car"].y.sum(axis=1), expected, rtol=1e-6)


def test_one_failed_repeat_fails_its_theta_and_no_other():
    params = {"totals": [], "quits": [4]}
    result = blindtrial.evaluate(car(table=ROWS), CountsRewards, lanes=9, params=params)
    assert np.isnan(result.scores["car"]).tolist() == [False, True, False]
    assert result.failures == {"car": {1: "forfeited"}}
    assert np.isnan(result.curves["car"].y[1]).all()


def test_repeating_three_thetas_cannot_make_a_difference_significant():
    results = {
        push: blindtrial.evaluate(car(table=ROWS), pump, lanes=60, params={"push": push})
        for push in (2, 1)
    }
    [pair] = blindtrial.compare(results)["pairs"]
    assert (pair["wins"], pair["p"], pair["significant"]) == (3, 0.25, False)


def test_a_plotted_stretch_without_an_episodes_end_shows_the_episode_under_way():
    result = blindtrial.evaluate(car(steps=500, theta={"start": "fixed"}), pump, params={"push": 1})
    assert np.isnan(result.curves["car"].y).sum() == 6 * 98
    assert (panels_of(result)["car"].y == -200).all()


def test_command_ranks_several_agents_and_draws_their_curves(tmp_path):
    save(car(theta={"start": "fixed"}), tmp_path / "car.toml")
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text(AGENTS)
    (tmp_path / "p.toml").write_text("push = 1")
    agents = "a.py:coast", "b.py:coast", "a.py:pump"
    options = "--params", "p.toml", "--param", "push=2", "--plot", "curves.svg", "--json"
    done = commands.blindtrial("evaluate", "car.toml", *agents, *options, cwd=tmp_path)
    ranking = json.loads(done.stdout)
    places = [(entry["name"], entry["place"]) for entry in ranking["entries"]]
    assert places == [("pump", 1), ("a.py:coast", 2), ("b.py:coast", 2)]
    assert ranking["results"][0]["scores"] == {"car": [-600.0] * 6}
    assert "b.py:coast" in (tmp_path / "curves.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["random", "a.py:pump", "--param", "puhs=1"], "did you mean 'push'"),
        (["random", "--plot", "curves.gif"], "curves.png"),
    ],
)
def test_command_refuses_a_mistake_before_playing(tmp_path, arguments, cause):
    save(car(), tmp_path / "car.toml")
    (tmp_path / "a.py").write_text(AGENTS)
    done = commands.blindtrial("evaluate", "car.toml", *arguments, cwd=tmp_path, status=1)
    assert cause in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.toml", b"\xef\xbb\xbf# mine\r\nalpha = 0.5\r\n\r\nsizes = [8, 8]\r\n"),
        ("agent.toml", b'agent = "a.py:A"\n[params]\nalpha = 0.5\nsizes = [8, 8]'),
        ("best.JSON", b'{"alpha": 0.5, "sizes": [8, 8]}'),
    ],
)
def test_parameter_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_params(None, tmp_path / name) == {"alpha": 0.5, "sizes": [8, 8]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.toml", b"alpha = 0,5", "line 1"),
        ("p.toml", "alpha = 0.5".encode("utf-16"), "save it as UTF-8"),
        ("p.toml", b"\n", "is empty"),
        ("p.json", b"[0.5]", "must name each parameter"),
        ("p.json", b"[" * 100_000, "must be JSON"),
    ],
    ids=["comma", "utf-16", "empty", "list", "deep"],
)
def test_unreadable_parameter_file_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(blindtrial.InputError, match=cause):
        read_params(None, tmp_path / name)
