"""Under `ranking = "mean"`, a failure score that is set too high does not make failing pay."""

import numpy as np
import pytest
from sqlalchemy import update

import blindtrial
from blindtrial_server.store.tables import CompetitionRow
from tests.support.organizing import brief_competition, play_for

SCORES = {"steady": [-10, -20, -30, -40], "quitter": [-11, np.nan, np.nan, -41]}


@pytest.mark.parametrize(
    ("old", "means"),
    [
        (False, [("steady", -25), ("quitter", (-11 - 20 - 30 - 41) / 4)]),
        (True, [("quitter", (-11 - 41) / 4), ("steady", -25)]),
    ],
)
def test_only_a_competition_of_0_1_0_keeps_the_rule_that_it_committed_to(server, old, means):
    file = brief_competition({"failure_score": 0}, ranking="mean", test={"lanes": 4})
    slug = server.create(file)
    with server.session() as session:
        if old:
            session.execute(update(CompetitionRow).filter_by(slug=slug).values(signing_key=None))
    for name, scores in SCORES.items():
        play_for(server.team(slug, name), "test", scores)
    server.close_competition(slug)
    assert [(e["name"], e["mean"]) for e in server.board(slug, "test")["entries"]] == means


@pytest.mark.parametrize(
    ("failure_score", "lower", "mean"), [(-25, False, -26.75), (-25, True, -24.25)]
)
def test_compare_counts_the_worse_of_the_two(failure_score, lower, mean):
    ranking = blindtrial.compare(SCORES, failure_score=failure_score, lower_is_better=lower)
    assert {e["name"]: e["mean"] for e in ranking["entries"]}["quitter"] == mean
