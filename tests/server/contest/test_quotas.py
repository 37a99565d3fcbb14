import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.organizing import (
    audit,
    brief_competition,
    names_on,
    play,
    play_for,
    refund,
)
from tests.support.server import JsonRun, ok, refused, wait_until


@pytest.fixture
def far_from_greenwich():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "XXX-13")
        time.tzset()
        yield
    time.tzset()


def rationed(server, **quota):
    return server.team(server.create(brief_competition(validation={"lanes": 6, **quota})))


def test_the_daily_count_resets_at_midnight_utc_and_the_refusal_says_when(
    server, clock, far_from_greenwich
):
    clock.set("2031-03-05T10:00:00Z")
    team = rationed(server, runs_per_day=2)
    play(team), play(team)
    clock.set("2031-03-05T23:58:00Z")  # the server's own midnight is long past
    answer = team.ask()
    assert "2031-03-06 00:00:00 UTC" in refused(answer, 429, "quota_spent")["message"]
    assert 60 < int(answer.headers["Retry-After"]) <= 120
    clock.set("2031-03-06T00:00:00Z")
    assert team.quota() == {"limit": 2, "used": 0, "left": 2, "resets_at": "2031-03-07T00:00:00Z"}
    play(team)


def test_a_weekly_count_resets_on_monday(server, clock):
    clock.set("2031-03-04T10:00:00Z")  # a Tuesday
    team = rationed(server, runs_per_week=1)
    play(team)
    clock.set("2031-03-09T23:00:00Z")
    assert refused(team.ask(), 429, "quota_spent")["resets_at"].startswith("2031-03-10T00:00:00")
    clock.set("2031-03-10T00:00:00Z")
    play(team)


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_twenty_simultaneous_starts_make_one_run_and_one_charge(server, stage):
    team = rationed(server)

    def start(_):
        run = JsonRun(team.http, ok(team.ask(stage)))
        run.step(0)
        return run.id

    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(start, range(20)))) == 1
    assert team.quota(stage)["used"] == 1


def test_a_run_that_never_began_is_free(server):
    team = rationed(server)
    ok(team.http.post(f"/runs/{team.open('test').id}/abandon"))
    assert team.quota("test")["left"] == 1


def test_a_run_lost_to_a_platform_fault_is_free(server, monkeypatch):
    team = rationed(server)
    run = team.open("test")
    run.step(0)
    monkeypatch.setattr("blindtrial_envs.engine.lanes.Lanes.step", lambda *arguments: 1 / 0)
    wait_until(lambda: run.post(1, 0).status_code == 409)
    assert (run.view()["reason"], team.quota("test")["left"]) == ("platform_fault", 1)


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_a_refund_gives_back_exactly_one_run_however_often_it_is_sent(server, stage):
    team = rationed(server, runs_per_day=1)
    run = play(team, stage)
    with ThreadPoolExecutor(4) as pool:
        assert not any(ok(x)["charged"] for x in pool.map(refund, [server] * 4, [run] * 4))
    play(team, stage)
    ok(refund(server, run))
    assert team.ask(stage).json()["code"] == "quota_spent"
    assert [entry["action"] for entry in audit(server, team.slug)].count("refund") == 1


def test_refunding_yesterdays_run_gives_one_back_today(server, clock):
    clock.set("2031-03-05T23:00:00Z")
    team = rationed(server, runs_per_day=1)
    run = play(team)
    clock.set("2031-03-06T09:00:00Z")
    ok(refund(server, run)), ok(refund(server, run))
    play(team), play(team)
    refused(team.ask(), 429, "quota_spent")


def test_a_refund_ends_an_open_run(server):
    team = rationed(server)
    run = team.open("test")
    run.step(0)
    assert ok(refund(server, run))["reason"] == "cancelled"
    refused(run.post(1, 0), 409, "run_ended")
    assert team.open("test").id != run.id


def test_a_refunded_entry_gives_way_to_the_run_before_it(server):
    team = rationed(server)
    first, second = play_for(team, "validation", 1), play_for(team, "validation", 2)
    assert server.board(team.slug, "validation")["entries"][0]["mean"] == 2
    ok(refund(server, second))
    assert server.board(team.slug, "validation")["entries"][0]["mean"] == 1
    ok(refund(server, first))
    assert names_on(server, team.slug, "validation") == []


def test_a_practice_run_has_nothing_to_refund(server):
    refused(refund(server, rationed(server).open("practice")), 409, "not_scored")
