import numpy as np
import pytest
from scipy import stats

from blindtrial_eval.stats.unmatched import mann_whitney, rank_unmatched
from tests.support.rankings import column, counts


@pytest.mark.parametrize(
    ("sizes", "digits", "method"),
    [
        ((1, 4), 9, "exact"),
        ((25, 25), 9, "exact"),
        ((4, 6), 0, stats.PermutationMethod()),
        ((30, 45), 0, "asymptotic"),
    ],
)
def test_p_values_agree_with_scipy(sizes, digits, method):
    random = np.random.default_rng(1)
    a, b = random.normal(0.5, 1, sizes[0]).round(digits), random.normal(size=sizes[1]).round(digits)
    expected = [
        stats.mannwhitneyu(a, b, alternative=side, method=method).pvalue
        for side in ("greater", "less")
    ]
    assert mann_whitney(a, b) == pytest.approx(expected)


def test_every_run_meets_every_run_and_a_failure_loses():
    runs = {"a": np.array([1, 2, np.nan]), "b": np.array([2.0, 9])}
    assert counts(rank_unmatched(runs), "a", "b") == (0, 1, 5)
    board = rank_unmatched(runs, lower_is_better=True, failure_score=30)
    assert counts(board, "a", "b") == (3, 1, 2)
    assert column(board, "mean") == {"a": 11, "b": 5.5}
    assert board["disagreement"]["mean_favours"] == "b"


def test_the_interval_for_a_difference_is_welchs():
    a, b = np.array([5.0, 9, 7, 12]), np.array([1.0, 2, 2.5])
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    (pair,) = rank_unmatched({"a": a, "b": b})["pairs"]
    assert pair["difference_interval"] == pytest.approx(expected)
