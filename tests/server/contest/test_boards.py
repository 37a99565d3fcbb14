from math import nan

import pytest

from tests.support.organizing import brief_competition, cli, play_for, set_scores
from tests.support.server import ok


@pytest.mark.parametrize("ranking", ["copeland", "mean"])
def test_scores_sort_as_numbers_zero_is_shown_and_failure_comes_last(server, ranking):
    slug = server.create(brief_competition({"failure_score": -1000}, ranking=ranking))
    for name, score in {"a": nan, "b": -9, "c": 10, "d": -100, "e": 0}.items():
        play_for(server.team(slug, name), "validation", score)
    server.team(slug, "never played")
    entries = server.board(slug, "validation")["entries"]
    assert [(own["place"], own["name"], own["mean"]) for own in entries] == [
        *((1, "c", 10), (2, "e", 0), (3, "b", -9), (4, "d", -100), (5, "a", -1000))
    ]
    printed = [line.split() for line in cli("board", slug, env=server.env()).stdout.splitlines()]
    assert "0" in next(words for words in printed if words[:2] == ["2", "e"])


@pytest.mark.parametrize("arrival", ["abc", "cba"])
def test_identical_entries_share_a_place_whoever_came_first(server, arrival):
    slug = server.create(brief_competition())
    for name in arrival:
        play_for(server.team(slug, name), "test", 1 if name == "b" else 5)
    server.close_competition(slug)
    entries = server.board(slug, "test")["entries"]
    assert [(own["place"], own["name"]) for own in entries] == [(1, "a"), (1, "c"), (3, "b")]


def test_nothing_that_others_can_fetch_changes_with_test_scores_before_the_close(server):
    slug = server.create(brief_competition())
    team, rival = server.team(slug, "team"), server.team(slug, "rival")
    for own in team, rival:
        play_for(own, "validation", 1)
    play_for(rival, "test", 3)
    run = play_for(team, "test", 1)
    # Every route that the server documents, so that a new one is covered too.
    routes = ok(server.visitor.get(f"{server.url}/openapi.json"))["paths"]
    fills = {"slug": slug, "id": run.id, "task": "car", "table": "scores"}
    paths = [
        path.format_map(Blanks(fills))
        for path, methods in routes.items()
        if "get" in methods and ("{" in path or path.endswith("/competitions"))
    ]

    def everything():
        answers = [
            http.get(server.url + path + query)
            for http in (server.visitor, rival.http)
            for path in paths
            for query in ("", "?stage=validation", "?stage=test")
        ]
        return [(str(x.url), x.status_code, x.headers.get("etag"), x.content) for x in answers]

    before = everything()
    set_scores(server, run, [9, nan] * 4)
    assert everything() == before
    server.close_competition(slug)
    assert sorted(own["failed"] for own in server.board(slug, "test")["entries"]) == [0, 4]


class Blanks(dict):
    def __missing__(self, key):
        return "1"
