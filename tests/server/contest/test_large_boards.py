"""A large board serves its pairs in pages. Most tests here treat a small one as large."""

import json
import zipfile
from itertools import combinations, pairwise

import pytest

import blindtrial
from blindtrial._client.api import Api
from blindtrial_eval.stats import pairs
from tests.support.boards import crowd, enter
from tests.support.organizing import brief_competition, cli, cli_json, play, reveal
from tests.support.server import ok, refused

LANES = 12
SCORES = crowd(9, LANES)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_LISTED", 0)
    monkeypatch.setattr("blindtrial._client.api._PAGE_SIZE", 20)


def board_of(server, stage, scores=SCORES, **sections):
    slug = server.create(brief_competition(**{stage: {"lanes": LANES}}, **sections))
    with server.session() as session:
        enter(session, slug, stage, scores)
    return slug


def ask(http, slug, **query):
    return http.get(f"/competitions/{slug}/pairs", params=query)


def names_of(found):
    return [(pair["a"], pair["b"]) for pair in found]


def test_the_pairs_leave_the_board_above_200_entries(server, monkeypatch):
    monkeypatch.setattr("blindtrial_server.contest.boards._MOST_LAG_SECONDS", 0)
    scores = crowd(201, LANES)
    newcomer = dict([scores.popitem()])
    slug = board_of(server, "validation", scores)
    board = server.board(slug, "validation")
    assert len(board["pairs"]) == 19_900 and "pair_count" not in board
    assert ok(ask(server.visitor, slug, offset=19_850))["items"] == board["pairs"][-50:]
    with server.session() as session:
        enter(session, slug, "validation", newcomer)

    board = server.board(slug, "validation")
    assert "pairs" not in board and board["pair_count"] == 20_100
    assert names_of(board["neighbour_pairs"]) == list(pairwise(x["name"] for x in board["entries"]))


def test_the_pages_hold_every_pair_once_with_its_own_counts(server, large):
    slug = board_of(server, "test")
    server.close_competition(slug)
    with blindtrial.Client(server.url) as client:
        board, found = client.leaderboard(slug), client.pairs(slug)
        names = [entry["name"] for entry in board["entries"]]
        own = client.pairs(slug, entry=names[4])
    assert names_of(found) == list(combinations(names, 2))
    for pair in found:
        a, b = SCORES[pair["a"]], SCORES[pair["b"]]
        assert (pair["wins"], pair["losses"]) == (sum(a > b), sum(a < b)) and pair["p_holm"]
    assert own == [pair for pair in found if names[4] in (pair["a"], pair["b"])]
    page = ok(ask(server.visitor, slug, entry=names[4], offset=3, limit=2))
    assert (page["items"], page["total"], page["stage"]) == (own[3:5], 8, "test")
    assert ok(ask(server.visitor, slug, offset=36))["items"] == []
    assert "neighbours at the top, 8 of 36" in board._repr_html_()

    printed = cli("board", slug, env=server.env()).stdout
    assert "neighbours at the top (--entry NAME" in printed
    assert cli_json("board", slug, "--entry", names[4], env=server.env()) == own
    printed = cli("board", slug, "--entry", names[4], env=server.env()).stdout
    assert printed.count(names[4]) == 8 and "Holm p" in printed


def test_a_sealed_board_shows_no_pair_to_anyone(server, large):
    slug = board_of(server, "test")
    for http in server.visitor, server.admin:
        assert ok(ask(http, slug))["stage"] == "validation"
        for query in {}, {"entry": "team 1"}, {"entry": "nobody"}:
            refused(ask(http, slug, stage="test", **query), 409, "sealed")


def test_pairs_name_a_team_only_to_itself_and_to_staff(server, large):
    slug = server.create(brief_competition(validation={"lanes": LANES}, pseudonyms=True))
    team, *_ = [server.team(slug, name) for name in SCORES]
    with server.session() as session:
        enter(session, slug, "validation", SCORES)
    for http, known in (
        (server.admin, set(SCORES)),
        (team.http, {"team 1"}),
        (server.visitor, set()),
    ):
        board = ok(http.get(f"/competitions/{slug}/leaderboard"))
        names = [entry["name"] for entry in board["entries"]]
        assert set(names) & set(SCORES) == known and "pairs" not in board
        assert names_of(board["neighbour_pairs"]) == list(pairwise(names))
        assert names_of(ok(ask(http, slug))["items"]) == list(combinations(names, 2))
        assert {name for name in SCORES if ask(http, slug, entry=name).is_success} == known
    refused(ask(server.visitor, slug, entry="team 1"), 404, "entry_not_found")


@pytest.mark.parametrize("changes", [1, 3])
def test_pages_of_different_boards_are_never_joined(server, large, monkeypatch, changes):
    slug, get, seeds = board_of(server, "validation"), Api.get, list(range(1, changes + 1))

    def get_while_it_changes(api, path, **query):
        if query["offset"] and seeds:
            with server.session() as session:
                enter(session, slug, "validation", crowd(9, LANES, seeds.pop()))
        return get(api, path, **query)

    monkeypatch.setattr(Api, "get", get_while_it_changes)
    with blindtrial.Client(server.url) as client:
        if changes == 1:
            assert client.pairs(slug) == ok(ask(server.visitor, slug))["items"]
        else:
            with pytest.raises(blindtrial.RefusedError, match="keeps changing"):
                client.pairs(slug)


@pytest.mark.parametrize("listed", [True, False])
def test_a_large_bundle_verifies_with_its_pairs_or_without(server, monkeypatch, tmp_path, listed):
    slug, bundle = server.create(brief_competition()), tmp_path / "bundle.zip"
    monkeypatch.setattr(pairs, "MOST_LISTED", 3 * listed)
    for name in "abc":
        play(server.team(slug, name), "test")
    server.close_competition(slug)
    ok(reveal(server, slug))
    cli("export", slug, "--bundle", "--out", bundle, env=server.env())
    with zipfile.ZipFile(bundle) as archive:
        assert ("pairs" in json.loads(archive.read("board.json"))) == listed
    monkeypatch.setattr(pairs, "MOST_LISTED", 0)
    cli("verify", bundle)
    monkeypatch.setattr(pairs, "MOST_LISTED", 3)
    cli("verify", bundle, status=0 if listed else 1)


def test_only_the_latest_state_of_a_board_stays_in_memory(server):
    slug = board_of(server, "test")
    assert server.board(slug, "test")["sealed"]
    server.close_competition(slug)
    server.board(slug, "test")
    kept = [own.board.ranking for own in server.context.boards._boards.values()]
    assert [own["sealed"] for own in kept if own["competition"] == slug] == [False]
