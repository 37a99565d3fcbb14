"""Opening, charging and ending remote runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import coast, push
from tests.support.server import JsonRun, car_competition, ok, refused, wait_until


def at_once(action, times=20):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(lambda _: action(), range(times)))


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_twenty_simultaneous_starts_make_one_run_and_one_charge(server, stage):
    team = server.team(server.create())

    def start():
        run = JsonRun(team.http, ok(team.ask(stage)))
        return run.id, str(run.step(0))

    assert len(set(at_once(start))) == 1
    assert team.quota(stage)["used"] == 1


def test_simultaneous_teams_never_exceed_their_quota(server):
    slug = server.create(car_competition(validation={"lanes": 2, "runs_per_day": 3}))
    team = server.team(slug)

    def start_and_abandon():
        charged = set()
        while (asked := team.ask()).is_success:
            run = JsonRun(team.http, asked.json())
            if run.post(0).is_success:
                charged.add(run.id)
                ok(team.http.post(f"/runs/{run.id}/abandon"))
        refused(asked, 429, "quota_spent")
        return charged

    assert len(set().union(*at_once(start_and_abandon, 8))) == 3
    assert team.quota()["used"] == 3


def test_there_is_one_test_run_and_practice_is_free(server):
    team = server.team(server.create())
    team.run(push, "test")
    assert "one test run" in refused(team.ask("test"), 409, "quota_spent")["message"]
    for _ in range(7):
        ok(team.open("practice").post(0))
    assert team.quota()["used"] == 0


def test_only_practice_chooses_its_lanes(server):
    team = server.team(server.create())
    assert team.open("practice", lanes=11).lanes == 11
    refused(team.ask("validation", lanes=11), 422, "invalid_input")
    assert "'car'" in refused(team.ask("practice", tasks=["cra"]), 422, "invalid_input")["message"]


def test_the_test_board_is_sealed_until_close_and_only_it_claims_significance(server):
    slug = server.create(car_competition({"max_episode_steps": 200}, test={"lanes": 20}))
    before = server.board(slug, "test")
    for agent in (push, coast):
        team = server.team(slug, agent.__name__)
        team.run(agent, "validation")
        team.run(agent, "test")
    assert server.board(slug, "test") == before
    assert (before["sealed"], before["entries"], before["pairs"]) == (True, [], [])
    (pair,) = server.board(slug, "validation")["pairs"]
    assert (pair["p"], pair["significant"]) == (None, None)

    server.close_competition(slug)
    board = server.board(slug, "test")
    assert [(entry["name"], entry["copeland"]) for entry in board["entries"]] == [
        ("push", 1),
        ("coast", 0),
    ]
    assert board["pairs"][0]["significant"]
    refused(server.team(slug).ask("test"), 409, "stage_closed")


def test_abandoning_a_run_that_goes_badly_gains_nothing(server):
    team = server.team(server.create(car_competition({"theta": {"start": "fixed"}})))
    team.run(push)
    run = team.open()
    run.step(0)
    assert server.board(team.slug, "validation")["entries"][0]["failed"] == 0
    ok(team.http.post(f"/runs/{run.id}/abandon"))
    assert server.board(team.slug, "validation")["entries"][0]["failed"] == 6
    assert team.quota()["used"] == 2


def test_an_idle_run_fails_its_unfinished_lanes_and_the_team_goes_on(server, clock):
    task = {"episodes": 1, "max_episode_steps": 500}
    team = server.team(
        server.create(car_competition(task, validation={"lanes": 40}, idle_minutes=10))
    )
    run = team.open()
    reply = run.play(push, until=40)
    assert 0 < sum(reply["done"]) < 40
    wait_until(lambda: run.view()["tasks"][0]["saved_seq"] == 40)

    clock.advance(minutes=11)
    wait_until(lambda: run.view()["status"] == "failed")
    view = run.view()
    assert [score is not None for score in view["scores"]["car"]] == reply["done"]
    assert set(view["failures"]["car"].values()) == {"idle"}
    assert "idle" in refused(run.post(41, 0), 409, "run_ended")["message"]
    assert team.open().id != run.id


def test_abandoning_keeps_the_scores_of_lanes_that_had_finished(server):
    task = {"episodes": 1, "max_episode_steps": 500}
    team = server.team(server.create(car_competition(task, validation={"lanes": 40})))
    run = team.open()
    reply = run.play(push, until=40)
    view = ok(team.http.post(f"/runs/{run.id}/abandon"))
    assert any(reply["done"])
    assert [score is not None for score in view["scores"]["car"]] == reply["done"]


def test_a_mistyped_competition_is_refused_with_the_key_and_what_would_be_right(server):
    competition = car_competition({"episodes": None, "episods": 3})
    refusal = refused(
        server.admin.post("/competitions", json=competition), 422, "invalid_competition"
    )
    assert refusal["problems"] == {"tasks[0].episods": "unknown key; did you mean 'episodes'?"}
    refused(
        server.visitor.get(f"/competitions/{competition['slug']}"), 404, "competition_not_found"
    )


def test_a_slug_is_taken_in_any_letter_case(server):
    twin = car_competition(slug=server.create().upper())
    refused(server.admin.post("/competitions", json=twin), 409, "slug_taken")
