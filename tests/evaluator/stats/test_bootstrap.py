from itertools import combinations

import numpy as np
import pytest

from benchmarks.peers.rliable_side import ask
from blindtrial import InputError, compare
from blindtrial_eval.stats.bootstrap import AGGREGATES, Sample, aggregates, improvements, profiles
from tests.support.rankings import column

X, Y = np.array([[1, 2], [2, 2], [1, 1], [2, 1]]), np.array([[1, 1], [2, 2], [3, 3]])


def test_values_equal_rliables_and_intervals_agree():
    random = np.random.default_rng(1)
    # Tasks differ widely, so intervals that were not stratified would be far wider. Rounding ties.
    scores = {
        name: random.lognormal(np.array([-2, 0, 1]) + lead, 0.4, (runs, 3)).round(2)
        for name, lead, runs in [("a", 0.3, 15), ("b", 0, 11)]
    }
    thresholds = [0.15, float(scores["a"][0, 1]), 2.5]
    theirs = ask(scores, 1500, 400, thresholds)
    board = compare(scores, aggregates=True, resamples=20_000)
    samples = [Sample(list(own.T)) for own in scores.values()]
    [pair] = board["pairs"]
    ours = {
        "aggregates": [
            [[own[name], *own[f"{name}_interval"]] for name in AGGREGATES]
            for own in board["entries"]
        ],
        "improvements": [[[pair["improvement"], *pair["improvement_interval"]]]],
        "profiles": profiles(samples, np.array(thresholds), 20_000, 0),
    }
    # A bound's standard error is 2% of the width at 1,500 resamples, and 3.5% at 400. A profile
    # moves in steps of one run.
    for part, share, step in [
        ("aggregates", 0.08, 0),
        ("improvements", 0.14, 0),
        ("profiles", 0, 1 / 32),
    ]:
        found, expected = np.array(ours[part]), np.array(list(theirs[part]["rows"].values()))
        np.testing.assert_allclose(found[..., 0], expected[..., 0], rtol=1e-12)
        assert (abs(found - expected)[..., 1:] <= share * np.diff(expected[..., 1:]) + step).all()


def test_the_seed_alone_decides_the_intervals():
    scores = dict(zip("abc", np.random.default_rng(0).random((3, 8, 4)), strict=True))

    def interval(given, **options):
        return column(compare(given, aggregates=True, resamples=200, **options), "iqm_interval")[
            "a"
        ]

    assert interval(scores) == interval({"c": scores["c"], "a": scores["a"][::-1]})
    assert interval(scores) != interval(scores, seed=1)


def test_tasks_weigh_alike_however_many_runs_they_have():
    [found] = aggregates([Sample([[0.0] * 2, [1.0] * 6])], 100, 0)
    assert [own.value for own in found] == pytest.approx([0.5] * 4)
    [chance] = improvements([(Sample([[0, 0], [5] * 6]), Sample([[1] * 3, [1, 5]]))], 100, 0)
    assert chance.value == pytest.approx((0 + 0.75) / 2)


def test_working_in_small_groups_changes_nothing(monkeypatch):
    random = np.random.default_rng(0)
    samples = [Sample(list(random.random((2, runs)))) for runs in (4, 5, 4, 4)]
    pairs = list(combinations(samples, 2))
    whole = aggregates(samples, 100, 0), improvements(pairs, 100, 0)
    monkeypatch.setattr("blindtrial_eval.stats.bootstrap._KEPT", 1)
    assert (aggregates(samples, 100, 0), improvements(pairs, 100, 0)) == whole


def test_reference_scores_normalize(tmp_path):
    table = tmp_path / "reference.csv"
    table.write_text("game,Random,Human\nunused,0,1\nqbert,100,300\npong,-20,20\n")
    scores = {
        "x": {"pong": [0, 40], "qbert": [100, 200]},  # 0.5, 1.5; 0, 0.5
        "y": {"pong": [-20, -20], "qbert": [100, 100]},
    }
    x, _ = compare(scores, reference=table, resamples=100)["entries"]
    assert [x[name] for name in AGGREGATES] == pytest.approx([0.5, 0.625, 0.625, 0.5])
    costs = {n: {task: -np.array(own) for task, own in t.items()} for n, t in scores.items()}
    turned = {"pong": (20, -20), "qbert": (-100, -300)}
    same, _ = compare(costs, reference=turned, lower_is_better=True, resamples=100)["entries"]
    assert [same[name] for name in AGGREGATES] == [x[name] for name in AGGREGATES]
    for reference, cause in [
        ({"pong": (0, 1), "qbret": (0, 1)}, "no reference scores for 'qbert'.*qbret"),
        ({"pong": (0, 1), "qbert": (1, 1)}, "two different numbers"),
        (turned, "high to low"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare(scores, reference=reference)


def test_costs_improve_by_falling():
    board = compare({"x": X, "y": Y}, aggregates=True, lower_is_better=True, resamples=100)
    [pair] = board["pairs"]
    assert (pair["a"], pair["improvement"]) == ("x", pytest.approx(2 / 3))
    assert column(board, "iqm") == {"x": 1.5, "y": 2}
    assert column(board, "optimality_gap") == {"x": None, "y": None}


def test_one_run_of_a_task_gives_no_interval():
    board = compare({"x": X[:1], "y": Y[:1]}, aggregates=True)
    assert column(board, "iqm_interval") == {"x": None, "y": None}
    assert any("no intervals" in note for note in board["notes"])


def test_a_failed_run_is_never_dropped_and_never_pays():
    scores = {"x": [np.nan, -2, -4], "y": [-9, -3, -3]}
    with pytest.raises(InputError, match="failure score"):
        compare(scores, aggregates=True)
    board = compare(scores, aggregates=True, failure_score=0, resamples=100)
    assert column(board, "aggregate_mean")["x"] == -5
