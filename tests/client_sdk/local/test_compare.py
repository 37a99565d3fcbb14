import numpy as np
import pandas as pd
import pytest

import blindtrial
from blindtrial import InputError, compare, compare_curves
from blindtrial_eval.files.sheets import csv_text
from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.tables.reference import read_reference
from tests.support.rankings import column, counts, find_pair, without_reading
from tests.support.shared import shared

SCORES = {"a": [3.5, 1, 7], "b": [2, 1, 9.5]}


@pytest.fixture
def save(tmp_path):
    def save(text, name="scores.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def test_the_rainbow_papers_table():
    board = compare(shared("tables/atari_rainbow_table5.txt"))
    assert {own["name"]: (own["copeland"], own["place_interval"]) for own in board["entries"]} == {
        "rainbow": (7, [1, 3]),
        "distrib-dqn": (6, [1, 5]),
        "prior-ddqn": (5, [2, 5]),
        "a3c": (3.5, [1, 8]),
        "dueling-ddqn": (3.5, [2, 6]),
        "ddqn": (2, [4, 7]),
        "noisy-dqn": (1, [5, 8]),
        "dqn": (0, [6, 8]),
    }
    assert counts(board, "rainbow", "distrib-dqn") == (37, 0, 17)
    assert find_pair(board, "rainbow", "distrib-dqn")["p"] == pytest.approx(0.00907334, abs=5e-9)
    assert sum(pair["significant"] for pair in board["pairs"]) == 14
    assert board["disagreement"]["drivers"] == ["atlantis"]


def test_the_agent57_papers_table():
    board = compare(shared("tables/atari_agent57_table.txt"))
    rising = "random human ngu r2d2(retrace) agent57 r2d2 muzero r2d2(bandit)"
    assert column(board, "copeland") == {name: i for i, name in enumerate(rising.split())}


def test_independent_runs_saved_by_pandas():
    path = shared("tables/walker_runs.csv")
    board = compare(path, unmatched=True)
    assert counts(board, "SAC", "DDPG") == (25, 0, 0)
    assert find_pair(board, "SAC", "DDPG")["p"] == pytest.approx(2 / 252)
    assert "--unmatched" in compare(path)["notes"][-1]


@pytest.mark.parametrize(
    "text",
    [
        "map,a,b\nx,3.5,2\ny,1,1\nz,7,9.5\n",
        "a,b,game\n3.5,2,x\n1,1,y\n7,9.5,z\n",
        ",a,b\nx,3.5±0.4,2 +/- 1\ny,1 (0.2),1\nz,7,9.5\n",
        "task;a;b\nx;3,5%;2%\ny;1%;1 %\nz;7%;9,5%\n",
        ",a,b\n0,3.5,2\n1,1,1\n2,7,9.5\n",
        "Seed,Agent,Score\n2,b,9.5\n0,a,3.5\n1,b,1\n2,a,7\n0,b,2\n1,a,1\n",
        ",env,algo,acc\n0,z,b,9.5\n1,x,a,3.5\n2,y,b,1\n3,z,a,7\n4,x,b,2\n5,y,a,1\n",
        "map,agent,return\nz,b,9.5\nx,a,3.5\ny,b,1\nz,a,7\nx,b,2\ny,a,1\n",
    ],
)
def test_wide_and_long_tables_rank_as_arrays_do(save, text):
    board, expected = compare(save(text)), compare(SCORES)
    assert (board["entries"], board["pairs"]) == (expected["entries"], expected["pairs"])


def test_tables_are_joined_by_name_not_position(save):
    a = save("trial,score\nx,1\ny,5\nz,9\n", "a.csv")
    b = save("b,trial\n8,z\n0,x\n4,y\n", "other.csv")
    assert counts(compare(a, b), "a", "b") == (3, 0, 0)
    with pytest.raises(InputError, match="never paired by position"):
        compare(save(",a\n0,1\n1,5\n", "a.csv"), save(",b\n0,1\n1,5\n", "b.csv"))


@pytest.mark.parametrize("trials", [1, 3])
@pytest.mark.parametrize("failure", ["a row for each trial", "one row"])
def test_an_export_ranks_as_the_board_does(save, trials, failure):
    random = np.random.default_rng(0)
    scores = {
        name: {task: random.normal(i, 2, (12, trials)) for task in ("car", "heli")}
        for i, name in enumerate(["=cmd()", "007", "a, b"])
    }
    scores["007"]["car"][4] = np.nan
    rows = []
    for name, tasks in scores.items():
        for task, lanes in tasks.items():
            for (lane, trial), score in np.ndenumerate(lanes):
                if not np.isnan(score):
                    rows.append([task, lane, trial, name, score])
                elif failure != "one row" or trial == 0:
                    rows.append(
                        [task, lane, None if failure == "one row" else trial, name, "failed"]
                    )
    shuffled = [rows[i] for i in random.permutation(len(rows))]
    path = save(csv_text(["task", "lane", "trial", "agent", "score"], shuffled))
    assert without_reading(compare(path)) == rank(scores)


def test_groups_of_unequal_size_each_make_one_lane(save):
    path = save("game,seed,a,b\nx,1,1,0\nx,2,1,0\nx,3,-8,0\ny,1,4,5\n")
    grouped = compare(path, group="game")
    assert counts(grouped, "a", "b") == (1, 0, 1)
    assert column(grouped, "mean")["a"] == 1
    assert compare(path)["pairs"] == grouped["pairs"]


def test_a_group_may_have_rows_in_several_files(save):
    first, second = save("game,a,b\nx,1,4\n", "1.csv"), save("game,a,b\nx,3,8\n", "2.csv")
    assert column(compare(first, second, group="game"), "mean") == {"a": 2, "b": 6}


@pytest.mark.parametrize("order", [1, -1])
def test_curves_are_not_compared_with_final_scores(save, order):
    curves = save("seed,step,score\n1,10,0\n1,20,9\n2,10,0\n2,20,9\n", "a.csv")
    finals = save("seed,score\n1,5\n2,5\n", "b.csv")
    with pytest.raises(InputError, match="Only some of these tables hold curves"):
        compare([curves, finals][::order])


@pytest.mark.parametrize("cell", ["", "NaN", "n/a"])
def test_a_blank_is_named_and_never_dropped(save, cell):
    path = save(f"game,a,b\npong,1,2\nqbert,{cell},-5\n")
    with pytest.raises(InputError, match=r"line 3 \('qbert'\), column 'a': there is no score"):
        compare(path)
    board = compare(path, blanks_fail=True)
    assert counts(board, "a", "b") == (0, 0, 2)
    assert "('qbert'), column 'a' has no score: counted as a failed lane" in board["notes"][-1]


def test_an_absent_row_is_named_and_never_dropped(save):
    path = save("trial,agent,score\nx,a,1\ny,a,1\nx,b,2\n")
    with pytest.raises(InputError, match="'b' has no score for the trial 'y'"):
        compare(path)
    assert counts(compare(path, blanks_fail=True), "a", "b") == (1, 0, 1)
    assert counts(compare(path, unmatched=True), "a", "b") == (0, 0, 2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("game,a,b\npong,1,oops\n", {"blanks_fail": True}, "column 'b': 'oops' is not a number"),
        ("game;a;b\npong;1,250;2\n", {}, "is ambiguous.*--decimal"),
        ("game,a,b\npong,1,2\npong,3,4\n", {}, "line 3: 'a' already has a score for 'pong'"),
        ("game,a,b\npong,1,2\nMean,1,2\n", {}, "looks like a summary"),
        ("pong,1,2\nqbert,3,4\n", {}, "has no header"),
        ("a,b\n1.5,2\n", {}, "'a' looks like scores"),
        ("game,a,b\n", {}, "no scores"),
        ("agent,score\na,1\nb,2\n", {}, "--unmatched"),
        ("agent,seed,acc,time\na,1,1,1\n", {}, "--score-column"),
        ("game,a,b\npong,1,2\n", {"group": "gam"}, "did you mean 'game'"),
        ("game,sarsa,b\npong,1,2\n", {"baselines": "Sarsa"}, "did you mean 'sarsa'"),
        ("game,a,b\npong,failed,2\n", {"by": "mean"}, "needs a failure score"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(save, text, options, message):
    with pytest.raises(InputError, match=message):
        compare(save(text), **options)


@pytest.mark.parametrize("text", ["game,low,high\nx,1,5\n", "high,low,game\n5,1,x\n"])
def test_reference_scores_are_found_by_their_columns_names(save, text):
    assert read_reference(save(text), ["x"]) == {"x": (1, 5)}


def test_pandas_objects_are_joined_by_their_labels():
    frame = pd.DataFrame(SCORES, index=["x", "y", "z"])
    long = frame.rename_axis("trial").reset_index().melt("trial", var_name="agent")
    series = {"a": frame["a"], "b": frame["b"][::-1]}
    for source in frame, frame.reset_index(drop=True), long[::-1], series:
        assert compare(source)["pairs"] == compare(SCORES)["pairs"]
    frame.loc["y", "b"] = np.nan
    with pytest.raises(InputError, match=r"row 1 \('y'\), column 'b'"):
        compare(frame)


def result(agent, level, lanes_id="same"):
    trials = level + np.random.default_rng(level).random((8, 3))
    curve = {"car": Curves(np.array([5.0, 10, 15]), trials)}
    scores = {"car": trials.mean(axis=1)}
    return blindtrial.Result(agent, scores, {"car": trials}, {}, curve, {}, lanes_id)


def test_results_are_paired_only_if_they_met_the_same_lanes():
    good, bad, elsewhere = result("good", 2), result("bad", 0), result("bad", 0, "other")
    assert compare(good, bad) == compare([bad, good])
    expected = rank({"good": good.trial_scores, "bad": bad.trial_scores})
    assert without_reading(compare(good, bad)) == expected
    assert compare({"new": good, "old": bad})["summary"] == "new beats old."
    with pytest.raises(InputError, match="did not play the same lanes"):
        compare(good, elsewhere)
    with pytest.raises(InputError, match="Two agents are called 'bad'"):
        compare(bad, bad)
    assert counts(compare(good, elsewhere, unmatched=True), "good", "bad") == (64, 0, 0)


def test_curves_come_from_results_or_from_a_table(save):
    results = [result("good", 2), result("bad", 0)]
    rows = [
        [own.agent, lane, 5 * (point + 1), score]
        for own in results
        for (lane, point), score in np.ndenumerate(own.curves["car"].y)
    ]
    path = save(csv_text(["agent", "run", "episode", "return"], rows[::-1]))
    comparison = compare_curves(results, threshold=2)
    from_table = compare_curves(path, checkpoint="episode", threshold=2)
    assert without_reading(from_table) == without_reading(comparison)
    assert comparison["pairs"][0]["better"] == ["good"] * 3
    with pytest.raises(InputError, match="has no probes"):
        compare_curves(results, probes=True)


def test_results_of_evaluate_are_compared_lane_by_lane():
    def pump(observation):
        return 2 if observation[1] >= 0 else 0

    def coast(observation):
        return 1

    task = {"name": "car", "domain": "mountain-car", "episodes": 2, "max_episode_steps": 200}
    competition = {
        "format": 1,
        "slug": "car",
        "title": "Car",
        "methodology": "open",
        "tasks": [task | {"theta": {"start": "fixed"}}],
        "validation": {"lanes": 6},
        "test": {"lanes": 6},
    }
    results = [blindtrial.evaluate(competition, agent) for agent in (coast, pump)]
    assert compare(results)["summary"] == "pump beats coast."
    assert compare_curves(results)["agents"][0]["means"] == [-200, -200]
    with pytest.raises(InputError, match="did not play the same lanes"):
        compare(results[0], blindtrial.evaluate(competition, pump, seed=1))
