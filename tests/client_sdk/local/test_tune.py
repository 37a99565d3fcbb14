"""The search itself, on threads of this process. test_tune_processes.py has the real pool."""

import math
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import blindtrial
from blindtrial._local.tuning.candidate_play import play_candidate
from blindtrial._local.tuning.candidates import list_candidates
from blindtrial._local.tuning.search import USUAL_GRIDS, tuning_secret
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play.agents import as_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition
from tests.support.cars import car, pump

SEEN = []


class Recorder(ThreadPoolExecutor):
    """Notes the jobs that it is given."""

    def __init__(self):
        super().__init__(2)
        self.futures, self.played = [], 0

    def submit(self, function, *arguments):
        if function is play_candidate:
            self.played += 1
            assert self.futures[0].done(), "the first worker must finish compiling alone"
        self.futures.append(super().submit(function, *arguments))
        return self.futures[-1]


def tune(*arguments, **options):
    with Recorder() as executor:
        tuning = blindtrial.tune(*arguments, executor=executor, **options)
    return tuning | {"played": executor.played}


class NotesThetas:
    def __init__(self, task, seeds, push=2):
        self.noted = task.max_episode_steps == 2  # the warm-up

    def act(self, step):
        if not self.noted:
            SEEN.append(np.round(step.observations[:, 0], -1).tolist())
        self.noted = True
        return np.ones(len(step.flags), int)


class Fussy:
    def __init__(self, task, seed, mood):
        if mood == "unbuildable":
            raise ValueError("no such mood")
        self.mood = mood

    def start(self, observation):
        return 1 // (self.mood != "raising")

    def step(self, reward, observation):
        return pump(observation)


class Specialist:
    """`narrow` saves ten steps in most thetas, and is hopeless in a shifted one."""

    def __init__(self, task, seed, kind):
        self.kind = kind

    def start(self, observation):
        self.waits = 10 if self.kind == "broad" else math.inf if observation[0] > 5 else 0
        return 1

    def step(self, reward, observation):
        self.waits -= 1
        return 1 if self.waits >= 0 else pump(observation)


def test_candidates_meet_the_same_lanes_and_the_winner_meets_others():
    file = car(theta={"force": {"uniform": [0.001, 0.002]}})
    tuning = tune(file, pump, {"push": [1, 2, 0]}, seed=3)
    assert tuning["params"] == {"push": 2}
    draw = Draw(read_competition(file), tuning_secret(3), "local")

    def scores(params):
        return play_locally(draw, as_agent(pump, params), {"car": range(12)}, 0)["car"].trial_scores

    for candidate in tuning["candidates"]:
        assert candidate["mean"] == pytest.approx(scores(candidate["params"])[:6].mean())
    chosen_on, fresh = np.split(scores({"push": 2})[:, 0], 2)
    drop = tuning["tasks"]["car"]
    assert drop["held_out_mean"] == pytest.approx(fresh.mean())
    assert drop["drop"] == pytest.approx(chosen_on.mean() - fresh.mean())
    welch = stats.ttest_ind(chosen_on, fresh, equal_var=False).confidence_interval()
    assert drop["drop_interval"] == pytest.approx(list(welch))


def test_a_tuning_set_holds_out_whole_thetas():
    SEEN.clear()
    table = [{"observation_shift": [10.0 * row, 0.0]} for row in range(10)]
    tuning = tune(car(table=table), NotesThetas, {"push": [1, 2]}, lanes=21)
    first, second, held_out = SEEN
    assert first == second
    assert (len(first), len(set(first)), len(held_out), len(set(held_out))) == (21, 7, 9, 3)
    assert not set(first) & set(held_out)
    assert (tuning["tasks"]["car"]["lanes"], tuning["tasks"]["car"]["held_out_lanes"]) == (7, 3)


@pytest.mark.parametrize(("by", "winner"), [("copeland", "narrow"), ("mean", "broad")])
def test_copeland_and_the_mean_can_choose_differently(by, winner):
    table = [{"start": "fixed", "observation_shift": [shift, 0.0]} for shift in (0, 0, 0, 0, 10)]
    file = car(table=table, episodes=1, max_episode_steps=2000)
    tuning = tune(file, Specialist, {"kind": ["broad", "narrow"]}, by=by, holdout=0)
    assert tuning["params"] == {"kind": winner}
    assert tuning["tasks"]["car"]["drop"] is None


def test_failed_candidates_are_listed_last_and_stop_nothing(caplog):
    tuning = tune(car(), Fussy, {"mood": ["unbuildable", "raising", "fine"]})
    fine, unbuildable, raising = tuning["candidates"]
    assert (fine["place"], fine["error"]) == (1, None)
    assert unbuildable["place"] is None and "no such mood" in unbuildable["error"]
    assert raising["place"] is None and "lane 0, step 0: ZeroDivisionError" in raising["error"]
    assert not caplog.records


def test_when_every_candidate_fails_the_agents_own_traceback_is_shown():
    with pytest.raises(blindtrial.AgentError, match=r'(?s)No candidate.*self.mood != "raising"'):
        tune(car(), Fussy, {"mood": ["raising"]})


def test_resuming_plays_only_what_the_journal_lacks(tmp_path):
    out = tmp_path / "best.toml"
    assert tune(car(), pump, {"push": [0, 1]}, out=out)["played"] == 3
    with (tmp_path / "best.toml.journal").open("a") as journal:
        journal.write('{"competition": "cut sho')
    wider = tune(car(), pump, {"push": np.arange(3)}, out=out)
    assert (wider["resumed"], wider["played"]) == (2, 2)
    assert wider["candidates"] == tune(car(), pump, {"push": [0, 1, 2]})["candidates"]
    assert tomllib.loads(out.read_text()) == {"push": 2}
    assert tune(car(), pump, {"push": [2]}, out=out)["played"] == 0


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"competition": car(episodes=2)}, "competition has changed"),
        ({"agent": lambda observation, push: push}, "code has changed"),
        ({"seed": 1}, "seed have changed"),
        ({"lanes": 5}, "lanes or the seed"),
    ],
)
def test_results_from_before_a_change_are_not_mixed_in(tmp_path, caplog, change, why):
    search = {"competition": car(), "agent": pump, "search": {"push": [1, 2]}}
    search["out"] = tmp_path / "best.json"
    tune(**search)
    assert tune(**search | change)["resumed"] == 0
    assert why in caplog.text
    assert tune(**search)["resumed"] == 2


@pytest.mark.parametrize("edited", ["agent.py", "tuning_constants.py"])
def test_editing_the_agents_file_or_one_that_it_imports_is_noticed(tmp_path, monkeypatch, edited):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "tuning_constants.py").write_text("COAST = 1\n")
    source = "from tuning_constants import COAST\ndef policy(observation, a): return COAST\n"
    (tmp_path / "agent.py").write_text(source)
    arguments = car(), f"{tmp_path}/agent.py:policy", {"a": [1]}
    try:
        resumed = [tune(*arguments, out=tmp_path / "p.toml")["resumed"] for _ in range(2)]
        with (tmp_path / edited).open("a") as file:
            file.write("COAST = 2\n")
        assert [*resumed, tune(*arguments, out=tmp_path / "p.toml")["resumed"]] == [0, 1, 0]
    finally:
        del sys.modules["tuning_constants"]


def test_a_worker_refuses_an_agent_that_was_edited_after_the_search_began(tmp_path):
    (file := tmp_path / "agent.py").write_text("def policy(observation, a): return 1")

    class Editing(Recorder):
        def submit(self, *call):
            file.write_text("def policy(observation, a): return 2")
            return super().submit(*call)

    with Editing() as executor, pytest.raises(blindtrial.InputError, match="changed while"):
        blindtrial.tune(car(), f"{file}:policy", {"a": [1]}, executor=executor)


def test_a_file_that_tune_did_not_write_is_left_alone(tmp_path):
    (out := tmp_path / "car.toml").write_text("mine")
    with pytest.raises(blindtrial.InputError, match="tune did not write it"):
        tune(car(), pump, {"push": [2]}, out=out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_random_search_draws_from_its_ranges_and_extends_itself():
    search = {"a": {"log_uniform": [1e-4, 1]}, "b": {"uniform": [2, 5]}, "c": ["x", "y"]}
    drawn = list_candidates(search, 400, seed=0)
    assert stats.kstest([math.log10(c["a"]) for c in drawn], "uniform", (-4, 4)).pvalue > 0.01
    assert stats.kstest([c["b"] for c in drawn], "uniform", (2, 3)).pvalue > 0.01
    assert list_candidates(dict(reversed(search.items())), None, seed=0) == drawn[:20]
    assert len({c["a"] for c in list_candidates({"a": [*range(9), 0]}, 8, seed=0)}) == 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"search": None}, "pump takes: push"),
        ({"search": {"puhs": [1]}}, "did you mean 'push'"),
        ({"search": {"push": 1}}, "belongs in params"),
        ({"search": {"push": []}}, "no values"),
        ({"search": {"push": range(2001)}}, "limit is 2,000"),
        ({"search": {"push": {"log_uniform": [0, 1]}}}, "0 < low < high"),
        ({"search": {"push": {"loguniform": [1, 2]}}}, "did you mean 'log_uniform'"),
        ({"search": {"push": [None]}, "out": "p.toml"}, "also takes None"),
        ({"competition": car(table=[{}, {}]), "holdout": 2}, "leaves none"),
        ({"by": "mode"}, "copeland, mean, median, iqm"),
        ({"out": "missing/p.toml"}, "Cannot write"),
    ],
)
def test_a_bad_search_is_refused_before_anything_is_played(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    arguments = {"competition": car(), "agent": pump, "search": {"push": [2]}} | options
    with Recorder() as executor, pytest.raises(blindtrial.InputError, match=cause):
        blindtrial.tune(**arguments, executor=executor)
    assert not executor.futures


@pytest.mark.parametrize("name", list(USUAL_GRIDS))
def test_the_usual_grids_name_real_parameters(name):
    assert find_agent(name, {key: values[0] for key, values in USUAL_GRIDS[name].items()})
