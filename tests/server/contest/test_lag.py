"""A large validation board is ranked in the background; no other board ever lags."""

import pytest

from tests.support.boards import crowd, enter
from tests.support.server import wait_until


def leader_after_a_change(server, stage, entries):
    """Return a function that reads the leader, just after a newcomer has taken first place."""
    slug = server.create()
    with server.session() as session:
        enter(session, slug, stage, crowd(entries, 8))
    server.close_competition(slug)
    server.board(slug, stage)
    with server.session() as session:
        enter(session, slug, stage, {"newcomer": [0.0] * 8})
    return lambda: server.board(slug, stage)["entries"][0]["name"]


def test_a_large_validation_board_answers_at_once_and_catches_up(server, monkeypatch):
    monkeypatch.setattr("blindtrial_server.contest.boards._MOST_LAG_SECONDS", 3600)
    leader = leader_after_a_change(server, "validation", 100)
    assert leader() != "newcomer"
    wait_until(lambda: leader() == "newcomer")


def test_past_the_limit_of_its_lag_a_request_waits_for_the_ranking(server, monkeypatch):
    monkeypatch.setattr("blindtrial_server.contest.boards._MOST_LAG_SECONDS", 0)
    assert leader_after_a_change(server, "validation", 100)() == "newcomer"


@pytest.mark.parametrize(("stage", "entries"), [("validation", 99), ("test", 100)])
def test_other_boards_never_lag(server, stage, entries):
    assert leader_after_a_change(server, stage, entries)() == "newcomer"
