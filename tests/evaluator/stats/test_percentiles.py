import numpy as np
import pytest

import blindtrial
from blindtrial_eval.reports.documents import markdown, ranking_report
from blindtrial_eval.stats.aggregates import percentile
from tests.support.lanes import competition, structure
from tests.support.puppet import DOMAIN, says
from tests.support.rankings import column


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("lanes", [1, 2, 11])
def test_it_is_numpys_and_losing_a_lane_never_improves_it(sign, lanes):
    values = np.random.default_rng(lanes).normal(size=lanes)
    one_lost = np.where(np.eye(lanes), np.nan, values)
    for percent in range(101):
        [whole] = percentile(percent, [values[None]], sign)
        assert whole == pytest.approx(np.percentile(values, percent))
        assert not np.any(sign * percentile(percent, [one_lost], sign) > sign * whole)


def test_a_board_names_it_and_no_failure_score_fills_it():
    table, metrics = [{"weather": 1}, {"weather": 2}], [{"name": "score", "percentile": 20}]
    file = structure(DOMAIN, {"ranking": "mean"}, table=table, metrics=metrics, failure_score=0)
    scripts = {"steady": lambda weather, *_: weather, "fails": lambda weather, *_: {1: 9}[weather]}
    board = blindtrial.compare({n: blindtrial.evaluate(file, says(x)) for n, x in scripts.items()})
    assert column(board, "placed_by") == {"steady": {"score": 4.8}, "fails": {"score": None}}
    report = markdown(ranking_report(board))
    assert "steady is first by percentile" in report and "P20 score" in report
    assert "Over all lanes, score counts by its percentile 20." in report


@pytest.mark.parametrize(
    ("ranking", "name", "percent", "fault"),
    [
        ("copeland", "score", 20, "would decide nothing"),
        ("median", "steps", 20, "would decide nothing"),
        ("median", "score", 101, "percentile"),
        ("median", "score", 0.2, "percentile"),
    ],
)
def test_a_percentile_that_cannot_count_is_refused(ranking, name, percent, fault):
    with pytest.raises(blindtrial.InputError, match=fault):
        competition(top={"ranking": ranking}, metrics=[{"name": name, "percentile": percent}])
