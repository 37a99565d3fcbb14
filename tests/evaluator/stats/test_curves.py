import json

import numpy as np
import pytest
from scipy import stats

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.summaries import describe_curves
from blindtrial_eval.stats.curves import Curves

X = np.array([10.0, 20, 30, 40])


def noisy(means, lanes=12, seed=0):
    return Curves(X, np.random.default_rng(seed).normal(means, 1, (lanes, len(X))))


@pytest.mark.parametrize("unmatched", [False, True])
def test_each_checkpoint_gets_scipys_t_test(unmatched):
    a, b = noisy([1, 1, 2, 3]), noisy([0, 1, 3, 3], lanes=7 if unmatched else 12, seed=1)
    test = stats.ttest_ind(a.y, b.y, equal_var=False) if unmatched else stats.ttest_rel(a.y, b.y)
    result = describe_curves({"a": a, "b": b}, unmatched=unmatched)
    assert result["pairs"][0]["p"] == pytest.approx(test.pvalue)
    assert min(result["pairs"][0]["p_holm"]) == pytest.approx(4 * min(test.pvalue))
    assert result["agents"][0]["final"] == pytest.approx(a.y[:, -1].mean())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_fast_learner_is_told_from_one_that_ends_better(sign):
    fast, slow = (
        noisy(sign * np.array([9, 20, 20, 20])),
        noisy(sign * np.array([0, 9, 30, 40]), 12, 1),
    )
    result = describe_curves(
        {"td": fast, "neat": slow}, threshold=sign * 15, lower_is_better=sign < 0
    )
    assert result["summary"] == (
        "neat is ahead of td from 30 to the end. td is ahead of neat from 10 to 20. "
        f"td reaches {sign * 15} sooner than neat."
    )
    assert [own["mean_to_threshold"] for own in result["agents"]] == [30, 20]
    assert result["pairs"][0]["threshold_p"] == pytest.approx(2 / 2**12)


def test_a_lane_that_never_reaches_the_threshold_counts_as_slowest():
    a = Curves(X, np.array([[5, 5, 5, 5], [0, 0, 5, 0], [0, 0, 0, 0.0]]))
    own = describe_curves({"a": a, "b": noisy(0, 3)}, threshold=5)["agents"][0]
    assert (own["reached"], own["median_to_threshold"], own["mean_to_threshold"]) == (2, 30, None)


def test_a_failed_lane_is_not_dropped():
    a = noisy(5)
    a.y[0, 2:] = np.nan
    result = json.loads(json.dumps(describe_curves({"a": a, "b": noisy(0)}), allow_nan=False))
    assert result["agents"][0]["means"][2:] == result["pairs"][0]["p"][2:] == [None, None]
    filled = describe_curves({"a": a, "b": noisy(0)}, failure_score=-100)
    assert filled["agents"][0]["final"] == pytest.approx((a.y[1:, 3].sum() - 100) / 12)


def test_curves_without_spread_prove_no_more_than_a_sign_test():
    a, b = Curves(X, np.array([[0, 1, 1, 1.0]] * 3)), Curves(X, np.zeros((3, 4)))
    assert describe_curves({"a": a, "b": b})["pairs"][0]["p"] == [1, 0.25, 0.25, 0.25]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Curves(X + 1, np.zeros((12, 4))), "different checkpoints"),
        (noisy(0, lanes=5), "same number of lanes"),
        (noisy(0, lanes=1), "at least two curves"),
    ],
)
def test_curves_that_do_not_match_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        describe_curves({"a": noisy(0), "b": other})
