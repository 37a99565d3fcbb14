"""Reference agents as a team's agents, through a real server."""

import pytest
from numpy.testing import assert_array_equal

import blindtrial
from tests.support.server import car_competition


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("sarsa", {}),
        ("adaptive-sarsa", {}),
        ("neat", {"population": 4, "episodes_per_evaluation": 1}),
    ],
)
def test_remote_scores_are_the_fused_ones(server, name, params):
    source = car_competition({"episodes": 12})
    slug = server.create(source)
    remote = server.team(slug).run(name, params=params)
    local = blindtrial.evaluate(
        source, name, params=params, stage="validation", secret=server.secret(slug)
    )
    assert_array_equal(remote.scores["car"], local.scores["car"])


def test_the_cheater_is_refused_before_a_run_is_charged(server):
    team = server.team(server.create())
    before = team.quota()
    with pytest.raises(blindtrial.AgentError, match="only in a local evaluation"):
        team.run("cheater-sarsa")
    assert team.quota() == before
