"""Neither a server that is down nor a client that sleeps costs a team its test run."""

from contextlib import closing

from blindtrial_server.contest.deadlines import Sweeper
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import RunRow
from tests.support.agents import coast
from tests.support.organizing import brief_competition
from tests.support.server import JsonRun, Team, serving, wait_until

CLOSING = {"lanes": 8, "closes": "2031-03-01T12:00:00Z", "grace_minutes": 10}


def sweep(host):
    Sweeper(host.context.database).sweep()


def test_grace_stops_running_while_the_server_is_down(tmp_path, clock):
    clock.set("2031-03-01T11:50:00Z")
    with serving(tmp_path / "home", workers=0) as host:
        slug = host.create(brief_competition(test=CLOSING))
        teams = [host.team(slug), host.team(slug)]
        runs = [team.open("test") for team in teams]
        replies = [run.step(0) for run in runs]
        views = [run.view() for run in runs]
        clock.set("2031-03-01T12:04:00Z")
        sweep(host)
    clock.set("2031-03-01T15:00:00Z")
    with serving(tmp_path / "home", workers=0) as host:
        prompt, slow = (
            JsonRun(Team(host, slug, team.name, team.token).http, view)
            for team, view in zip(teams, views, strict=True)
        )
        clock.set("2031-03-01T15:05:00Z")
        sweep(host)
        assert slow.view()["status"] == "running"
        prompt.play(coast, replies[0])
        assert prompt.view()["status"] == "finished"
        # Four of its ten minutes were used before the outage.
        clock.set("2031-03-01T15:07:00Z")
        assert wait_until(lambda: slow.view()["reason"]) == "closed"


def test_a_server_that_was_frozen_gives_that_time_back_too(tmp_path, clock):
    clock.set("2031-03-01T11:50:00Z")
    with serving(tmp_path / "home", workers=0) as host:
        run = host.team(host.create(brief_competition(test=CLOSING))).open("test")
        run.step(0)
    with closing(Database(host.settings)) as database:
        frozen = Sweeper(database)
        frozen._swept_at -= 3 * 3600
        clock.set("2031-03-01T15:00:00Z")
        for now, reason in ("15:00", None), ("15:09", None), ("15:11", "closed"):
            clock.set(f"2031-03-01T{now}:00Z")
            frozen.sweep()
            with database.read() as session:
                assert session.get_one(RunRow, run.id).reason == reason


def test_an_idle_test_run_can_be_resumed_until_the_close_and_its_grace(server, clock):
    clock.set("2031-02-01T12:00:00Z")
    team = server.team(server.create(brief_competition(test=CLOSING)))
    test, validation = team.open("test"), team.open("validation")
    reply = test.step(0)
    validation.step(0)
    clock.set("2031-03-01T11:00:00Z")
    assert wait_until(lambda: validation.view()["reason"]) == "idle"
    clock.set("2031-03-01T12:08:00Z")
    sweep(server)
    test.play(coast, reply)
    assert test.view()["status"] == "finished"
