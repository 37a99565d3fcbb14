from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binomtest, trim_mean

from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.spec.criteria import Criteria, Criterion
from tests.support.rankings import column, counts, find_pair, rank_one

NAN = np.nan
SUCCESS_THEN_EFFORT = Criteria(
    rank_by=("score", "effort"), metrics={"effort": Criterion(better="lower")}
)
SAFE = Criteria(metrics={"effort": Criterion(better="lower", at_most=5)})


def board_of(entries, criteria, **options):
    """Each entry is its scores and its efforts."""
    scores = {name: {"task": own[0]} for name, own in entries.items()}
    metrics = {name: {"task": {"effort": own[1]}} for name, own in entries.items()}
    return rank(scores, metrics, {"task": criteria}, **options)


def test_the_next_metric_breaks_only_ties():
    a, b = ([1, 1, 0, 1, NAN], [9, 2, 0, 3, NAN]), ([0, 1, 1, 1, 0], [0, 3, 9, 3, 99])
    board = board_of({"a": a, "b": b}, SUCCESS_THEN_EFFORT)
    assert counts(board, "a", "b") == (2, 1, 2)
    assert column(board, "metrics") == {"a": {"effort": None}, "b": {"effort": 22.8}}
    assert "higher score, and on a tie to the lower effort" in board["notes"][0]


def test_a_broken_lane_loses_to_a_kept_one_and_beats_a_failed_one():
    a, b = ([9, 9, 9, 9], [6, 5, 6, 6]), ([1, 1, NAN, 1], [5, 5, NAN, 7])
    board = board_of({"a": a, "b": b}, SAFE)
    assert counts(board, "a", "b") == (3, 0, 1)
    assert column(board, "broken") == {"a": 3, "b": 1}


def test_under_meta_a_constraint_is_on_the_lanes_mean_and_trials_vote():
    # The first lane of `a` is kept, though one trial is over the limit. Its second is not.
    a = [[1, 1, -50], [9, 9, 9]], [[9, 0, 0], [9, 9, 0]]
    board = board_of({"a": a, "b": (np.zeros((2, 3)), np.zeros((2, 3)))}, SAFE)
    assert counts(board, "a", "b") == (1, 0, 1)


def test_wins_and_tests_agree_with_comparing_tuples():
    random = np.random.default_rng(0)
    entries = {name: random.integers(0, 8, (2, 60)).astype(float) for name in "abcd"}
    board = board_of(entries, Criteria(rank_by=("score", "effort"), metrics=SAFE.metrics))
    keys = {name: [(e <= 5, s, -e) for s, e in own.T.tolist()] for name, own in entries.items()}
    for a, b in permutations(entries, 2):
        wins, _, losses = counts(board, a, b)
        assert wins == sum(x > y for x, y in zip(keys[a], keys[b], strict=True))
        assert find_pair(board, a, b)["p"] == pytest.approx(binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize("lanes", [1, 2, 7, 12])
def test_the_median_and_the_iqm_are_numpys_and_scipys(lanes):
    scores = dict(zip("abc", np.random.default_rng(lanes).normal(size=(3, lanes)), strict=True))
    for by, oracle in (("median", np.median), ("iqm", lambda own: trim_mean(own, 0.25))):
        entries = rank_one(scores, by=by)["entries"]
        expected = sorted(map(oracle, scores.values()), reverse=True)
        assert [own["placed_by"]["score"] for own in entries] == pytest.approx(expected)
        assert all(own["place_interval"] is None for own in entries)


def test_aggregates_decide_in_turn_and_the_error_of_a_sum_breaks_no_tie():
    entries = {"a": ([0.1, 0.2], [5, 5]), "b": ([0.3, 0.0], [4, 4]), "c": ([0.1, 0.1], [0, 0])}
    for by in ("mean", "median", "iqm"):
        board = board_of(entries, SUCCESS_THEN_EFFORT, by=by)
        assert column(board, "place") == {"b": 1, "a": 2, "c": 3}


@pytest.mark.parametrize("by", ["copeland", "mean", "median", "iqm"])
@pytest.mark.parametrize("loss", ["fails", "breaks"])
def test_losing_a_lane_never_lifts_an_entry_over_its_old_self(by, loss):
    criteria = Criteria(rank_by=("score", "effort"), metrics=SAFE.metrics)
    random = np.random.default_rng(0)
    for _ in range(25):
        honest = np.array([random.integers(-3, 0, 6), random.integers(0, 7, 6)], float)
        sly = honest.copy()
        # It gives up its worst lanes, under a failure score that is far too generous.
        worst = np.argsort(honest[0])[: random.integers(1, 6)]
        if (honest[1, worst] > 5).any():
            continue
        sly[:, worst] = NAN if loss == "fails" else [[100], [6]]
        entries = {"honest": honest, "sly": sly}
        board = board_of(entries, criteria, by=by, failure_scores={"task": 0})
        assert column(board, "place") == {"honest": 1, "sly": 2}


def test_several_tasks_are_pooled_by_their_scales_and_baselines_take_no_place():
    scores = {"a": {"x": [10, 10], "y": [0, 0]}, "b": {"x": [4, 5], "y": [700, 900]}}
    scores["base"] = {"x": [10, 10], "y": [1000, 1000]}
    board = rank(scores, by="median", scales={"x": [0, 10], "y": [0, 1000]}, baselines=["base"])
    assert column(board, "placed_by") == {"b": {"score": 0.6}, "a": {"score": 0.5}}
    assert column(board["tasks"]["x"], "place") == {"a": 1, "b": 2}
