"""What `evaluate` plays after `tune`, and how both commands exit when all lanes fail."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.batch.fingerprint import digest_of
from tests.support import commands
from tests.support.cars import car, pump, save
from tests.support.organizing import cli, cli_json

PUMP = "tests.support.cars:pump"
ROWS = [{"observation_shift": [10.0 * row, 0.0]} for row in range(10)]
MET = []


class Notes:
    """Notes each lane's seed and first observation."""

    def __init__(self, task, seed, push=2):
        self.seed, self.warming_up = seed, task.max_episode_steps == 2

    def start(self, observation):
        if not self.warming_up:
            MET.append((self.seed, float(observation[0])))
        return 1

    def step(self, reward, observation):
        return 1


def tune(*arguments, **options):
    with ThreadPoolExecutor(1) as here:
        return blindtrial.tune(*arguments, executor=here, **options)


def met(play, *arguments, **options):
    """What the call returns, and the seeds and the starts that its agents met."""
    MET.clear()
    result = play(*arguments, **options)
    return result, {seed for seed, _ in MET}, {start for _, start in MET}


def rows_of(starts):
    return {round(start / 10) for start in starts}


def short(**task):
    return car(episodes=1, max_episode_steps=3, **task)


@pytest.mark.parametrize(
    "task", [{"theta": {"start": "random"}}, {"table": [{"start": "random"}] * 6}]
)
def test_evaluate_meets_no_start_or_seed_of_a_tuning(task):
    seen = {}
    for play, search in (tune, [{"push": [1, 2]}]), (blindtrial.evaluate, []):
        _, seeds, starts = zip(
            *(met(play, short(**task), Notes, *search, seed=seed) for seed in range(3)), strict=True
        )
        seen[play] = set().union(*seeds, *starts)
    assert all(len(own) >= 36 for own in seen.values())
    assert not seen[tune] & seen[blindtrial.evaluate]


def test_a_journal_of_scores_on_the_lanes_of_evaluate_is_not_resumed(tmp_path):
    out, journal = tmp_path / "p.toml", tmp_path / "p.toml.journal"
    tune(car(), pump, {"push": [2]}, holdout=0, out=out)
    line = {"competition": "c", "agent": "a", "lanes": digest_of([{"car": list(range(6))}, 0])}
    as_in_0_1_0 = line | {"params": {"push": 2}, "scores": {"car": [[0.0]] * 6}, "error": None}
    journal.write_text(json.dumps(as_in_0_1_0) + "\n")
    assert tune(car(), pump, {"push": [2]}, holdout=0, out=out)["resumed"] == 0


@pytest.mark.parametrize("name", ["p.toml", "p.json"])
def test_just_the_rows_set_aside_are_played_whatever_the_seed_and_order(tmp_path, name):
    file, out = short(table=ROWS), tmp_path / name
    tune(file, Notes, {"push": [1]}, seed=9, out=out)
    MET.clear()
    tuning = tune(file, Notes, {"push": [1]}, seed=4, out=out)
    aside = set(range(10)) - rows_of(start for _, start in MET[:7])
    assert len(aside) == 3
    for source, options in [
        (file, {"held_out": tuning}),
        (file, {"held_out": out, "seed": 5, "lanes": 7}),
        (short(table=ROWS[::-1]), {"held_out": [tuning, str(out)]}),
    ]:
        result, _, starts = met(blindtrial.evaluate, source, Notes, **options)
        assert rows_of(starts) == aside and len(result.scores["car"]) == 3
        assert len(starts) == options.get("lanes", 3)


def test_results_on_different_rows_are_not_paired():
    file = short(table=ROWS)
    results = {
        str(seed): blindtrial.evaluate(
            file, pump, held_out=tune(file, pump, {"push": [2]}, seed=seed)
        )
        for seed in (0, 1)
    }
    with pytest.raises(blindtrial.InputError, match="did not play the same lanes"):
        blindtrial.compare(results)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"start": "fixed", "force": 0.001 + 0.0003 * row} for row in range(10)]
    return save(car(table=rows), tmp_path / "table.toml")


def test_tune_names_the_command_and_a_ranking_needs_no_option(table):
    printed = cli("tune", "table.toml", PUMP, "--grid", "push=1,2", "--workers", 1).stdout
    aside = cli_json(*printed.partition("set aside: blindtrial ")[2].split())["scores"]["car"]
    tuned = cli_json("tune", table, PUMP, "--grid", "push=1,2")["tasks"]["car"]
    assert len(aside) == 3 and np.mean(aside) == pytest.approx(tuned["held_out_mean"])

    ranking = cli_json("evaluate", table, PUMP, "random", "--params", "params.toml")
    assert ranking["results"][0]["scores"]["car"] == aside
    assert ranking["claims"] and "set aside" in ranking["notes"][-1]

    alone = cli("evaluate", table, PUMP, "--params", "params.toml")
    assert "over 10 lanes" in alone.stdout and "--held-out params.toml" in alone.stderr


def test_a_ranking_on_nothing_but_tuned_rows_claims_nothing(table):
    tune(table, pump, {"push": [1, 2]}, holdout=0, out="params.toml")
    ranking = cli_json("evaluate", table, PUMP, "random", "--params", "params.toml")
    assert ranking["pairs"][0]["wins"] == 10 and ranking["pairs"][0]["p"] is None
    other = save(car(table=ROWS), table.with_name("other.toml"))
    assert cli_json("evaluate", other, PUMP, "random", "--params", "params.toml")["claims"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {"held_out": "absent.toml"}, "no file absent.toml"),
        ("push = 2", {}, "does not say which rows of task car"),
        ("# Tuned on these rows: {", {}, "damaged"),
        ("# Tuned on these rows: [1]", {}, "damaged"),
        ("", {"held_out": True}, "takes what tune returned"),
        ("", {"held_out": []}, "takes what tune returned"),
        ('# Tuned on these rows: {"car": []}', {"stage": "test", "secret": "00" * 32}, "not both"),
    ],
)
def test_what_names_no_rows_is_refused(table, text, options, cause):
    table.with_name("p.toml").write_text(text)
    with pytest.raises(blindtrial.InputError, match=cause):
        blindtrial.evaluate(table, pump, **{"held_out": "p.toml"} | options)


def test_a_tuning_that_set_nothing_aside_is_refused(table):
    with pytest.raises(blindtrial.InputError, match="Every row of task car took part"):
        blindtrial.evaluate(table, pump, held_out=tune(table, pump, {"push": [2]}, holdout=0))


def test_evaluate_fails_if_an_agent_finishes_no_lane(tmp_path):
    (tmp_path / "a.py").write_text("def broken(observation): return 1 // 0")
    save(car(), tmp_path / "car.toml")
    done = commands.blindtrial("evaluate", "car.toml", "a.py:broken", cwd=tmp_path, status=1)
    assert "all 6 lanes failed" in done.stdout and "Every lane of broken failed" in done.stderr
    several = "evaluate", "car.toml", "a.py:broken", "random", "--json"
    done = commands.blindtrial(*several, cwd=tmp_path, status=1)
    assert json.loads(done.stdout)["entries"][0]["name"] == "random"


def test_some_failed_lanes_are_a_result_but_a_winner_that_fails_all_held_out_is_not(tmp_path):
    (tmp_path / "a.py").write_text(
        "def near(observation, a=1): return 1 // int(observation[0] < 5)"
    )
    file = save(short(table=ROWS[:2]), tmp_path / "car.toml")
    agent = f"{tmp_path}/a.py:near"
    assert "1 of 2 lanes failed" in cli("evaluate", file, agent).stdout
    # This seed holds out the second row.
    search = "--grid", "a=1", "--holdout", 1, "--seed", 1, "--out", tmp_path / "p.toml"
    with pytest.raises(blindtrial.AgentError, match="failed every held-out lane"):
        cli("tune", file, agent, *search)
