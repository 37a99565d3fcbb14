import json
import subprocess
import sys

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.stats.result import Ranking
from tests.support.rankings import column, counts, find_pair, rank_one

CYCLE = {"a": [3, 1, 2], "b": [2, 3, 1], "c": [1, 2, 3]}


def test_a_change_of_temperature_scale_flips_the_mean_but_not_the_sign_test():
    """From Whiteson, Tanner, Taylor and Stone's 2011 slides on evaluation overfitting."""
    mixed = rank_one({"a": [-32, 130], "b": [-10, 100]})
    celsius = rank_one({"a": [-32, (130 - 32) / 1.8], "b": [-10, (100 - 32) / 1.8]})
    assert column(mixed, "mean_place") == {"a": 1, "b": 2}
    assert column(celsius, "mean_place") == {"a": 2, "b": 1}
    for board in mixed, celsius:
        assert counts(board, "a", "b") == (1, 0, 1)
        assert column(board, "place") == {"a": 1, "b": 1}


@pytest.mark.parametrize("by", ["copeland", "mean"])
@pytest.mark.parametrize("failures", [None, {"task": -1000}, {"task": 99}])
def test_scores_sort_as_numbers_and_a_wholly_failed_run_is_last(by, failures):
    scores = {"crashed": [None] * 3} | {str(score): [score] * 3 for score in (-100, 10, -9, 0)}
    board = rank_one(scores, by=by, failure_scores=failures)
    assert list(column(board, "place")) == ["10", "0", "-9", "-100", "crashed"]
    assert list(column(board, "place").values()) == [1, 2, 3, 4, 5]
    assert column(board, "mean")["0"] == 0


@pytest.mark.parametrize("by", ["copeland", "mean"])
def test_identical_entries_share_a_place_whatever_their_order(by):
    scores = {"top": [9, 9], "early": [5, 6], "late": [5, 6], "last": [0, 0]}
    board = rank_one(scores, by=by)
    assert column(board, "place") == {"top": 1, "early": 2, "late": 2, "last": 4}
    assert rank_one(dict(reversed(scores.items())), by=by) == board


def test_the_order_of_summing_does_not_break_a_tie_in_means():
    board = rank_one({"a": [0.1, 0.2, 0.3], "b": [0.3, 0.2, 0.1]}, by="mean")
    assert column(board, "place") == {"a": 1, "b": 1}


def test_win_share_breaks_a_tie_in_copeland():
    board = rank_one({"a": [3, 3, 1, 1], "b": [2, 2, 3, 3], "c": [1, 1, 2, 0]})
    assert column(board, "copeland") == {"a": 1.5, "b": 1.5, "c": 0}
    assert column(board, "win_share") == {"b": 6 / 8, "a": 5 / 8, "c": 1 / 8}
    assert column(board, "place") == {"b": 1, "a": 2, "c": 3}
    assert board["condorcet_winner"] is None


def test_a_cycle_and_a_condorcet_winner_are_flagged():
    board = rank_one(CYCLE | {"best": [9, 9, 9], "worst": [0, 0, 0]})
    assert board["cycles"] == [["a", "b", "c"]]
    assert board["condorcet_winner"] == "best"
    assert "circle among a, b and c" in " ".join(board["notes"])


def test_a_failed_lane_loses_ties_with_a_failure_and_is_never_dropped():
    scores = {"a": [None, np.nan, 5, 5], "b": [-1e9, None, 1, 1]}
    board = rank_one(scores)
    assert counts(board, "a", "b") == (2, 1, 1)
    assert column(board, "failed") == {"a": 2, "b": 1}
    assert column(board, "mean") == {"a": None, "b": None}
    means = column(rank_one(scores, failure_scores={"task": -15}), "mean")
    assert means == {"a": (-1e9 - 15 + 5 + 5) / 4, "b": (-1e9 - 15 + 1 + 1) / 4}


def test_a_meta_trial_goes_to_whoever_wins_more_of_its_trials():
    a = [[1, 1, -900], [1, 0, -1], [9, 9, None], None]
    board = rank_one({"a": a, "b": np.zeros((4, 3)), "gone": [None] * 4})
    assert counts(board, "a", "b") == (1, 1, 2)
    assert counts(board, "a", "gone") == (2, 2, 0)


def test_baselines_do_not_vote_and_are_corrected_apart():
    entries = {"a": [2] * 6, "b": [1] * 6}
    board = rank_one(entries | {"x": [3] * 6, "y": [0] * 6}, baselines=["x", "y"])
    alone = rank_one(entries)
    assert (board["entries"], board["pairs"]) == (alone["entries"], alone["pairs"])
    assert board["pairs"][0]["p_holm"] == pytest.approx(2 / 64)
    assert [own["name"] for own in board["baselines"]] == ["x", "y"]
    assert [pair["p_holm"] for pair in board["baseline_pairs"]] == pytest.approx([10 / 64] * 5)
    assert counts(board, "a", "x") == (0, 0, 6)


def test_a_validation_board_shows_counts_and_claims_nothing():
    scores = {name: {"x": [i, i + 1] * 20, "y": [i] * 40} for i, name in enumerate("abc")}
    whole = rank(scores, baselines=["a"], claims=False)
    for board in whole, *whole["tasks"].values():
        for pair in board["pairs"] + board["baseline_pairs"]:
            claims = ("p", "significant", "p_holm", "win_interval", "difference_interval")
            assert {pair[claim] for claim in claims} == {None}
        for own in board["entries"] + board["baselines"]:
            claims = ("place_interval", "mean_interval", "beats", "beaten_by")
            assert {own.get(claim) for claim in claims} == {None}
        assert "beats" not in board["summary"]
    assert counts(whole, "c", "b") == (80, 0, 0)


def test_disagreement_names_the_lane_that_drives_the_mean():
    board = rank_one({"steady": [2, 2, 2, 2, 2], "lucky": [1, 1, 1, 500, 3]})
    assert board["disagreement"] == {
        "copeland_favours": "steady",
        "mean_favours": "lucky",
        "driven_by": "lanes",
        "drivers": ["3"],
        "driver_count": 1,
    }
    assert rank_one({"a": [2, 2], "b": [1, 1]})["disagreement"] is None


UNION = {
    "a": {"car": [0.9, 0.8], "pole": [0.7, 0.9], "heli": [-900, -700]},
    "b": {"car": [0.1, 0.2], "pole": [0.2, 0.1], "heli": [-600, -500]},
}


def test_a_union_shows_each_task_and_names_the_one_that_drives_the_mean():
    board = rank(UNION)
    assert counts(board, "a", "b") == (4, 0, 2)
    assert counts(board["tasks"]["heli"], "a", "b") == (0, 0, 2)
    assert column(board["tasks"]["heli"], "mean") == {"b": -550, "a": -800}
    assert board["disagreement"]["drivers"] == ["heli"]
    assert "task heli" in board["notes"][0]


def test_ranking_a_union_by_mean_needs_scales_and_has_no_place_intervals():
    with pytest.raises(InputError, match="'pole' has none"):
        rank(UNION, by="mean", scales={"car": (0, 1)})
    board = rank(UNION, by="mean", scales={"car": (0, 1), "pole": (0, 2), "heli": (-1000, 0)})
    assert column(board, "mean") == pytest.approx({"a": 1.45 / 3, "b": 0.675 / 3})
    assert column(board, "place_interval") == {"a": None, "b": None}


def test_the_interval_over_two_tasks_is_welchs():
    x, y = [1.0, 4, 2, 8], [100.0, 103, 99, 120, 101]
    low, high = stats.ttest_ind(x, np.negative(y), equal_var=False).confidence_interval()
    board = rank({"a": {"x": x, "y": y}})
    assert board["entries"][0]["mean_interval"] == pytest.approx([low / 2, high / 2])


def test_a_large_union_lists_pairs_for_the_whole_only():
    board = rank({f"e{i}": {"x": [i, i], "y": [i, -i]} for i in range(51)})
    assert len(board["pairs"]) == 51 * 50 / 2
    assert board["tasks"]["x"]["pairs"] == []
    assert board["tasks"]["x"]["entries"][0]["name"] == "e50"


def test_the_summary_says_who_beats_whom_and_who_is_not_separated():
    board = rank_one({"a": [5, 6] * 5 + [9], "b": [6, 5] * 5 + [8], "c": [0] * 11})
    assert board["summary"] == "a beats c, and is not separated from b. b beats c."
    assert "no entry is separated" in rank_one(CYCLE)["summary"]
    risky = rank_one({"a": [1] * 11 + [999], "b": [2] * 12}, by="mean")
    assert risky["summary"] == "a is first by mean. Head to head, a loses to b."


def test_eleven_wins_of_fourteen_are_not_significant():
    pair = find_pair(rank_one({"a": [1] * 11 + [-1] * 3, "b": [0] * 14}), "a", "b")
    assert (pair["p"], pair["significant"]) == (pytest.approx(940 / 16384), False)


@pytest.mark.parametrize("claims", [True, False])
@pytest.mark.parametrize(
    ("scores", "baselines", "entries"),
    [
        ({}, [], 0),
        ({"a": [1]}, [], 1),
        ({"a": [1, 2], "b": [2, 3]}, ["a", "b"], 0),
        ({"a": [None], "b": [None]}, [], 2),
        ({"a": [1.7e308, 1.7e308], "b": [-1.7e308, 0], "c": [1.7e308, 0]}, [], 3),
    ],
)
def test_odd_fields_give_strict_json_of_the_declared_shape(scores, baselines, entries, claims):
    board = rank_one(scores, baselines=baselines, claims=claims)
    assert len(board["entries"]) == entries
    assert TypeAdapter(Ranking).validate_json(json.dumps(board, allow_nan=False)) == board


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": {"x": [1, 2]}, "b": {"x": [1]}}, {}, "did not play the same lanes"),
        ({"a": {"x": [1]}, "b": {"y": [1]}}, {}, "'b' has no scores for the task 'x'"),
        ({"a": {"x": [1, np.inf]}}, {}, "lane 1 is infinite"),
        ({"a": {"x": ["good"]}}, {}, "not an array of numbers"),
        ({"a": {"x": []}}, {}, "at least one lane"),
        ({"a": {"x": [1]}}, {"by": "means"}, "did you mean 'mean'"),
        ({"a": {"x": [1], "y": [1]}}, {"scales": {"x": (1, 1)}}, "scale of 'x'"),
        ({str(i): {"x": [1]} for i in range(2001)}, {}, "at most 2,000 entries"),
    ],
)
def test_bad_input_is_named(scores, options, message):
    with pytest.raises(InputError, match=message):
        rank(scores, **options)


def test_ranking_loads_no_heavy_library():
    code = (
        "import sys, blindtrial_eval.terminal.rankings; print('numpy' in sys.modules); "
        "import blindtrial._local.compare; "
        "print({'scipy.stats', 'numba', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"set()"]
