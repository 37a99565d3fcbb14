"""Replaying a stage after a platform fault."""

import json

import pytest

from blindtrial_server.worker.orders import PartResult
from tests.support.agents import push
from tests.support.commands import blindtrial
from tests.support.jobs import ByHand, small, submit, view
from tests.support.server import ok, refused

pytestmark = pytest.mark.usefixtures("hosting")

# Nobody reaches the goal in five steps, so two episodes score -10.
FIXED = {"max_episode_steps": 5, "theta": {"start": "fixed"}}


def means(host, slug, stage):
    return {entry["name"]: entry["mean"] for entry in host.board(slug, stage)["entries"]}


def lose(worker):
    worker.hand_in(worker.next(), PartResult())
    while order := worker.next():
        worker.give_back(order, "the disk failed")


def test_differences_are_shown_first_and_reach_the_board_only_when_accepted(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    slug = host.create(small(FIXED, lanes=1))
    teams = {name: host.team(slug, name) for name in ("lost", "remote", "sound", "wronged")}
    teams["remote"].run(push, "test")
    submit(teams["lost"], stage="test")
    lose(worker)
    sound = submit(teams["sound"], stage="test")
    worker.drain()
    wronged = submit(teams["wronged"], stage="test")
    worker.finish(worker.next())
    played = worker.play(order := worker.next())
    played.outcome.trial_scores[:] = -99  # as a broken machine might
    worker.hand_in(order, played)
    worker.drain()
    assert host.close_competition(slug)["waiting_for"] == ["a ruling on 1 open fault"]

    path = f"/competitions/{slug}/replays/test"
    assert not ok(host.admin.post(path))["ended"]
    refused(host.admin.post(f"{path}/accept"), 409, "replay_under_way")
    worker.drain()
    words = "jobs", "replay", slug, "--stage", "test"
    shown = blindtrial(*words, env=host.env()).stdout
    assert "lost: its run was lost to a platform fault; lanes that differ: 1" in shown
    assert "sound: no score differs" in shown
    assert "wronged: lanes that differ: 1\n  car, lane 0: -99.0 → -10.0" in shown
    assert host.board(slug, "test")["sealed"] and view(teams["wronged"], wronged)["charged"]

    accepted = json.loads(blindtrial(*words, "--accept", "--json", env=host.env()).stdout)
    assert [run["job"]["team"] for run in accepted["runs"]] == ["lost", "wronged"]
    assert means(host, slug, "test") == dict.fromkeys(teams, -10)
    assert [team.quota("test")["used"] for team in teams.values()] == [1, 1, 1, 1]
    old = view(teams["wronged"], wronged)
    assert (old["scores"], old["charged"]) == ({"car": [-99]}, False)
    assert view(teams["sound"], sound)["charged"]
    refused(host.admin.post(f"{path}/accept"), 404, "replay_not_found")


def test_a_team_that_has_played_again_meanwhile_keeps_that_run(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    team = host.team(slug := host.create(small(FIXED, lanes=1)))
    submit(team, stage="test")
    lose(worker)
    ok(host.admin.post(path := f"/competitions/{slug}/replays/test"))
    worker.drain()
    team.run(push, "test")
    assert ok(host.admin.post(f"{path}/accept"))["runs"] == []
    assert team.quota("test")["used"] == 1


def test_a_discarded_rerun_stops_and_an_abandoned_run_is_not_rerun(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    team = host.team(slug := host.create(small(FIXED, lanes=1)))
    path = f"/competitions/{slug}/replays/validation"
    submit(team)
    lose(worker)
    ok(host.admin.post(path))
    assert host.admin.delete(path).status_code == 204
    assert worker.next() is None

    run_id = submit(team)
    worker.hand_in(worker.next(), PartResult())
    worker.next()
    ok(team.http.post(f"/runs/{run_id}/abandon"))
    refused(host.admin.post(path), 409, "nothing_to_replay")


def test_a_rerun_cannot_be_accepted_once_the_result_is_revealed(idle_server):
    slug = idle_server.create(small(FIXED, lanes=1))
    submit(idle_server.team(slug), stage="test")
    ByHand(idle_server).drain()
    idle_server.close_competition(slug)
    ok(idle_server.admin.post(f"/competitions/{slug}/reveal"))
    path = f"/competitions/{slug}/replays/test"
    ok(idle_server.admin.post(path))
    ByHand(idle_server).drain()
    refused(idle_server.admin.post(f"{path}/accept"), 409, "revealed")


def test_a_rerun_covers_the_entry_even_after_an_older_run_was_replaced(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    team = host.team(slug := host.create(small(FIXED, lanes=1)))
    submit(team)
    worker.finish(worker.next())
    played = worker.play(order := worker.next())
    played.outcome.trial_scores[:] = -99
    worker.hand_in(order, played)
    path = f"/competitions/{slug}/replays/validation"
    ok(host.admin.post(path))
    worker.drain()
    newer = submit(team, seed=1)
    assert len(ok(host.admin.post(f"{path}/accept"))["runs"]) == 1
    worker.drain()
    assert [run["job"]["run"] for run in ok(host.admin.post(path))["runs"]] == [newer]
    host.admin.delete(path)
