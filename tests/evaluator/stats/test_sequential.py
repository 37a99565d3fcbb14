import json

import numpy as np
import pytest
from scipy import integrate, stats

from blindtrial import InputError, compare, power
from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.spec.criteria import Criteria, Criterion
from blindtrial_eval.stats.sequential import e_value
from studies.false_claims import watching
from tests.support.rankings import column, rank_one


def against_zero(results, **options):
    return compare({"a": results, "b": np.zeros(len(results))}, sequential=True, **options)


def integrated(wins, losses):
    def ratio(q):
        return (2 * q) ** wins * (2 - 2 * q) ** losses * 2 * 630 * (q * (1 - q)) ** 4

    return integrate.quad(ratio, 0.5, 1)[0]


def test_published_values():
    expected = [1.246094, 7.100999, 21.978788, 19.458087, 3.628870, 1080.281443]
    found = e_value([1, 7, 10, 37, 60, 70], [0, 0, 0, 17, 40, 30])
    assert found == pytest.approx(expected, abs=1e-6)


def test_p_comes_from_the_most_evidence_so_far():
    for results in np.random.default_rng(0).choice([1, 0, -1], (10, 60), p=[0.6, 0.1, 0.3]):
        path = list(map(integrated, np.cumsum(results > 0), np.cumsum(results < 0)))
        [pair] = against_zero(results)["pairs"]
        assert pair["e_value"] == pytest.approx(path[-1])
        assert pair["p_holm"] == pytest.approx(min(1, 2 / max(path)))


def test_a_claim_outlasts_its_evidence_but_not_its_lead():
    board = against_zero([1] * 12 + [-1] * 8)
    assert board["summary"] == "a beats b."
    assert column(board, "place_interval") == {"a": [1, 1], "b": [2, 2]}
    assert not against_zero([-1] * 8 + [1] * 12)["pairs"][0]["significant"]
    assert not against_zero([1] * 12 + [-1] * 13)["pairs"][0]["significant"]


def test_the_order_of_tasks_or_of_named_lanes_is_no_evidence(tmp_path):
    split = {f"task {i:02}": [1 if i < 16 else -1] * 2 for i in range(30)}
    [pair] = rank({"a": split, "b": dict.fromkeys(split, (0, 0))}, sequential=True)["pairs"]
    assert not pair["significant"]
    table = tmp_path / "games.csv"
    rows = [f"{game},{1 if game < 'm' else -1},0" for game in "abcdefghijklmnopqrst"]
    table.write_text("\n".join(["game,x,y", *rows]))
    assert not compare(table, sequential=True)["pairs"][0]["significant"]


def test_constraints_and_rank_by_decide_the_lanes():
    metrics = {"fuel": Criterion("lower"), "risk": Criterion("lower", at_most=1)}
    board = rank(
        {"a": {"t": [0] * 12}, "b": {"t": [9] * 12}},
        {
            "a": {"t": {"fuel": [1] * 6 + [5] * 6, "risk": [0] * 12}},
            "b": {"t": {"fuel": [2] * 12, "risk": [0] * 6 + [2] * 6}},
        },
        {"t": Criteria(rank_by=("fuel",), metrics=metrics)},
        sequential=True,
    )
    assert board["summary"] == "a beats b."
    assert board["pairs"][0]["p_holm"] == pytest.approx(2 / integrated(12, 0))


def test_huge_evidence_is_still_json():
    json.dumps(against_zero([1] * 5000), allow_nan=False)


def test_independent_runs_are_refused():
    with pytest.raises(InputError, match="independent"):
        against_zero([1, 2, 3], unmatched=True)


def test_the_study_stops_where_the_ranking_first_claims():
    results = np.where(np.random.default_rng(3).random((5, 200)) < 0.75, 1, -1)
    for own, lanes in zip(results, watching.lanes_used(results, entries=2), strict=True):
        for size, claimed in (int(lanes) - 1, False), (int(lanes), True):
            board = rank_one({"a": own[:size], "b": np.zeros(size)}, sequential=True)
            assert board["pairs"][0]["significant"] == claimed


def test_looking_after_every_lane_is_safe_only_with_the_sequential_test():
    watched, fixed = watching.false_claims(entries=2, lanes=300, competitions=2000)
    assert 0.01 < watched <= 0.05 and fixed > 0.25


def test_a_pilot_gives_a_range_of_lanes():
    plan = power({"a": [1] * 31 + [-1] * 7, "b": [0] * 38}, entries=10)
    [pair] = plan["pairs"]
    assert (pair["win_chance"], pair["lanes_needed"]) == (0.8, 45)
    assert pair["win_interval"] == pytest.approx(stats.binomtest(31, 38).proportion_ci())
    # The chance is between 66% and 92%; 60% takes 431 lanes, 70% 107 and 90% 25.
    fewest, most = pair["lanes_interval"]
    assert fewest <= 25 and 107 < most < 431
    [close] = power({"a": [1] * 6 + [-1] * 4, "b": [0] * 10})["pairs"]
    assert close["lanes_interval"][1] is None
    [level] = power({"a": [0] * 4, "b": [0] * 4})["pairs"]
    assert level["lanes_needed"] is None


def test_the_runs_that_an_unmatched_pilot_asks_for_have_the_power():
    [pair] = power({"a": np.arange(8) + 3.5, "b": np.arange(8)}, unmatched=True)["pairs"]
    lead = stats.norm.ppf(pair["win_chance"]) * np.sqrt(2)
    a, b = np.random.default_rng(0).normal(size=(2, 1000, pair["lanes_needed"]))
    assert 0.76 < (stats.mannwhitneyu(a + lead, b, axis=1).pvalue <= 0.05).mean() < 0.9
