"""What the close does to hosted runs and nominations."""

import pytest

from tests.support.agents import push
from tests.support.jobs import ByHand, jobs, small, submit, upload, view
from tests.support.organizing import to_team
from tests.support.server import ok, refused, wait_until

pytestmark = pytest.mark.usefixtures("hosting")

CLOSING = {"lanes": 1, "closes": "2030-03-01T12:00:00Z", "grace_minutes": 5}


def nominations(team):
    items = ok(team.http.get(f"/competitions/{team.slug}/submissions"))["items"]
    return [own["nomination"] for own in reversed(items)]


def test_an_upload_accepted_before_the_close_counts_however_late_it_runs(idle_server, clock):
    clock.set("2030-03-01T11:30:00Z")
    team = idle_server.team(slug := idle_server.create(small(test=CLOSING)), "late")
    run_id = submit(team, stage="test")
    clock.advance(days=3)
    idle_server.close_competition(slug)
    assert idle_server.board(slug, "test")["sealed"]
    ByHand(idle_server).drain()
    assert view(team, run_id)["status"] == "finished"
    assert [entry["name"] for entry in idle_server.board(slug, "test")["entries"]] == ["late"]


def test_a_run_counts_against_the_day_on_which_it_was_accepted(idle_server, clock):
    clock.set("2030-03-01T23:30:00Z")
    team = idle_server.team(idle_server.create(small(lanes=1)))
    run_id = submit(team)
    clock.advance(minutes=35)
    ByHand(idle_server).drain()
    assert view(team, run_id)["charged"]
    assert team.quota()["used"] == 0


@pytest.mark.parametrize("by_hand", [True, False])
def test_the_latest_nomination_is_played_at_the_close(idle_server, clock, by_hand):
    host = idle_server
    clock.set("2030-03-01T11:00:00Z")
    slug = host.create(small(test=CLOSING))
    sleeper, eager, doubter = (host.team(slug, name) for name in ("sleeper", "eager", "doubter"))
    ok(upload(sleeper, "typo", None, nominate=True))
    for team in (sleeper, eager, doubter):
        ok(upload(team, "push", None, nominate=True))
    eager.run(push, "test")
    assert doubter.http.delete(f"/competitions/{slug}/nomination").status_code == 204
    assert jobs(host, slug) == []

    if by_hand:
        assert host.close_competition(slug)["sealed"]
    else:
        clock.advance(hours=1)
    assert host.board(slug, "test")["sealed"]
    refused(sleeper.http.delete(f"/competitions/{slug}/nomination"), 409, "stage_closed")
    [job] = wait_until(lambda: jobs(host, slug))
    assert job["team"] == "sleeper"
    assert host.board(slug, "test")["sealed"]

    ByHand(host).drain()
    entries = host.board(slug, "test")["entries"]
    assert {e["name"]: e["play"] for e in entries} == {"sleeper": "hosted", "eager": "remote"}
    assert [nominations(team) for team in (sleeper, eager, doubter)] == [
        [None, "played"],
        ["unused"],
        [None],
    ]


def test_a_nomination_stands_in_for_a_remote_run_that_never_began(idle_server):
    team = idle_server.team(slug := idle_server.create(small(lanes=1)))
    ok(upload(team, "push", None, nominate=True))
    team.open("test")
    assert idle_server.close_competition(slug)["sealed"]
    wait_until(lambda: jobs(idle_server, slug))


def test_a_nomination_waits_for_its_teams_extension(idle_server, clock):
    clock.set("2030-03-01T11:00:00Z")
    slug = idle_server.create(small(test=CLOSING))
    extended, other = idle_server.team(slug, "extended"), idle_server.team(slug, "other")
    later = {"stage": "test", "closes": "2030-03-02T12:00:00Z"}
    ok(idle_server.admin.post(f"/competitions/{slug}/teams/extended/extension", json=later))
    for team in (extended, other):
        ok(upload(team, "push", None, nominate=True))
    clock.advance(hours=2)
    assert [job["team"] for job in wait_until(lambda: jobs(idle_server, slug))] == ["other"]
    clock.advance(days=1)
    wait_until(lambda: len(jobs(idle_server, slug)) == 2)


def output_is_sealed(team, run_id):
    return ok(team.http.get(f"/runs/{run_id}/output"))["sealed"]


def test_the_reveal_waits_for_an_upload_and_spoils_no_entry(idle_server):
    slug = idle_server.create(small(lanes=1))
    hosted, remote = idle_server.team(slug), idle_server.team(slug)
    remote.run(push)
    remote.open().step(0)
    run_id = submit(hosted)
    idle_server.close_competition(slug)
    refused(idle_server.admin.post(f"/competitions/{slug}/reveal"), 409, "run_under_way")
    ByHand(idle_server).drain()
    ok(idle_server.admin.post(f"/competitions/{slug}/reveal"))
    assert view(hosted, run_id)["status"] == "finished"
    assert [entry["failed"] for entry in idle_server.board(slug, "validation")["entries"]] == [0, 0]


def test_output_stays_sealed_while_its_own_stage_is_open(idle_server, clock):
    clock.set("2030-03-01T11:00:00Z")
    later = {"lanes": 1, "closes": "2030-03-02T12:00:00Z"}
    team = idle_server.team(idle_server.create(small(test=CLOSING, validation=later)))
    clock.advance(hours=2)
    run_id = submit(team)
    ByHand(idle_server).drain()
    assert output_is_sealed(team, run_id)
    clock.advance(days=1)
    assert not output_is_sealed(team, run_id)


def test_a_cancelled_nominated_run_tells_nothing_and_an_extension_plays_it_again(
    idle_server, clock
):
    clock.set("2030-03-01T11:00:00Z")
    team = idle_server.team(slug := idle_server.create(small(test=CLOSING | {"lanes": 2})), "late")
    ok(upload(team, stage=None, nominate=True))
    clock.advance(hours=2)
    (job,) = wait_until(lambda: jobs(idle_server, slug, "queue"))
    worker = ByHand(idle_server)
    for _rehearsal_and_first_lane in range(2):
        worker.finish(worker.next())
    ok(idle_server.admin.post(f"/jobs/{job['id']}/cancel"))
    (run,) = ok(team.http.get(f"/competitions/{slug}/runs"))["items"]
    assert not idle_server.board(slug, "test")["sealed"]
    assert output_is_sealed(team, run["id"])

    ok(to_team(team, "extension", closes="2030-03-01T14:00:00Z"))
    clock.advance(hours=2)
    wait_until(lambda: jobs(idle_server, slug, "queue"))
    worker.drain()
    assert [entry["name"] for entry in idle_server.board(slug, "test")["entries"]] == ["late"]
