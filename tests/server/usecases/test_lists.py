import numpy as np

from tests.support.agents import PushAll
from tests.support.organizing import brief_competition, cli, cli_json, play
from tests.support.server import car_competition, ok, refused, wait_until


def test_pages_cover_every_team_once_with_its_quota(server):
    slug = server.create(brief_competition())
    teams = [server.team(slug, f"t{i}") for i in range(5)]
    play(teams[3])
    path = f"/competitions/{slug}/teams"
    pages = [ok(server.admin.get(path, params={"offset": at, "limit": 2})) for at in (0, 2, 4)]
    assert [page["total"] for page in pages] == [5, 5, 5]
    assert [(t["name"], t["quotas"]["validation"]["left"]) for p in pages for t in p["items"]] == [
        *(("t0", 5), ("t1", 5), ("t2", 5), ("t3", 4), ("t4", 5))
    ]
    refused(server.admin.get(path, params={"limit": 1001}), 422, "invalid_request")


def test_a_team_lists_its_own_runs_and_an_organizer_everyones_with_progress(server):
    slug = server.create(brief_competition({"episodes": 2}))
    one, other = server.team(slug, "one"), server.team(slug, "other")
    ended, halfway = play(one), other.open("test")
    halfway.play(lambda observation: 1, until=2)

    def listed(*flags, token=None):
        return [
            (r["id"], r["progress"]) for r in cli_json("runs", slug, *flags, env=server.env(token))
        ]

    wait_until(lambda: listed() == [(halfway.id, 0.5), (ended.id, 1)])
    assert listed("--team", "other", token=one.token) == [(ended.id, 1)]
    assert listed("--team", "ONE") == listed("--status", "finished") == [(ended.id, 1)]
    assert listed("--stage", "test") == listed("--limit", 1) == [(halfway.id, 0.5)]
    assert "50%" in cli("runs", slug, env=server.env()).stdout
    refused(server.visitor.get(f"/competitions/{slug}/runs"), 401, "token_missing")
    stranger = server.team(server.create())
    refused(stranger.http.get(f"/competitions/{slug}/runs"), 403, "forbidden")


def test_scores_and_curves_are_the_entrys_own_and_wait_for_the_seal(server):
    slug = server.create(car_competition())
    result = server.team(slug).run(PushAll, "test")

    def fetch(what):
        return server.visitor.get(f"/competitions/{slug}/{what}", params={"stage": "test"})

    refused(fetch("scores"), 409, "sealed"), refused(fetch("curves"), 409, "sealed")
    server.close_competition(slug)
    assert ok(fetch("scores"))["items"][0]["scores"] == {"car": result.scores["car"].tolist()}
    curve = ok(fetch("curves"))["items"][0]["curves"]["car"]
    assert (curve["x"], curve["lanes"]) == ([1, 2], [8, 8])
    assert np.isclose(sum(curve["y"]), result.scores["car"].mean())
