"""Turns, leases, faults and cancelling, with workers that the test moves by hand."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from blindtrial_server.worker.orders import PartResult
from tests.support.jobs import ByHand, jobs, small, submit, view
from tests.support.server import ok, refused, wait_until

pytestmark = pytest.mark.usefixtures("hosting")


@pytest.fixture(autouse=True)
def _long_leases(idle_server):
    """Only a test that moves the clock sees one lapse."""
    idle_server.settings.job_lease_seconds = 20 * 60


def rehearsed(worker):
    """Pass the rehearsal without a sandbox, and take the first lane."""
    worker.hand_in(worker.next(), PartResult())
    return worker.next()


def test_teams_take_turns_however_many_runs_each_has_queued(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    slug = host.create(small(lanes=3))
    greedy, modest = host.team(slug, "greedy"), host.team(slug, "modest")
    for seed in range(5):
        submit(greedy, stage="practice", seed=seed)
    order = worker.next()
    played = worker.play(order)
    worker.hand_in(order, played)
    late = submit(modest, stage="practice")
    assert ok(modest.http.get(f"/runs/{late}/queue"))["ahead"] == 0

    team_of, served = {job["id"]: job["team"] for job in jobs(host, slug)}, []
    for _ in range(6):
        worker.hand_in(order := worker.next(), played)
        served.append(team_of[order.job_id])
    assert served == ["modest", "greedy"] * 3
    assert view(modest, late)["status"] == "finished"


def test_slow_lanes_do_not_take_every_slot(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    slug = host.create(small(lanes=5))
    for name in ("slow", "quick"):
        submit(host.team(slug, name), stage="practice")
    slow, quick = worker.next(), worker.next()
    assert slow.job_id != quick.job_id
    worker.finish(quick)
    assert worker.next().job_id == quick.job_id


def test_a_teams_test_run_goes_before_its_practice(idle_server):
    team = idle_server.team(idle_server.create(small()))
    for stage in ("practice", "validation", "test"):
        submit(team, stage=stage)
    assert ByHand(idle_server).next().stage == "test"


def test_racing_workers_never_take_the_same_lane(idle_server):
    slug = idle_server.create(small(lanes=20))
    for _ in range(3):
        submit(idle_server.team(slug), stage="practice")

    def take_all(name):
        return [
            (order.job_id, order.lanes[0]) for order in iter(ByHand(idle_server, name).next, None)
        ]

    with ThreadPoolExecutor(6) as pool:
        taken = [lane for own in pool.map(take_all, "abcdef") for lane in own]
    assert len(taken) == len(set(taken)) == 60


def test_a_worker_that_wakes_after_losing_its_lease_writes_nothing(idle_server, clock):
    team = idle_server.team(slug := idle_server.create(small(lanes=1)))
    run_id, sleeper, other = submit(team), ByHand(idle_server, "sleeper"), ByHand(idle_server)
    stale = rehearsed(sleeper)
    played = sleeper.play(stale)
    wrong = PartResult(played.outcome._replace(trial_scores=played.outcome.trial_scores + 1000))
    assert other.next() is None
    clock.advance(minutes=15)
    assert sleeper.renew([stale.lease]) == {stale.lease}
    clock.advance(minutes=15)
    assert other.next() is None

    clock.advance(minutes=15)
    again = other.next()
    assert (again.number, stale.cancelled()) == (stale.number, True)
    assert sleeper.renew([stale.lease]) == set()
    sleeper.hand_in(stale, wrong)
    assert view(team, run_id)["status"] == "running"
    other.finish(again)
    finished = view(team, run_id)
    assert finished["scores"] == {"car": played.outcome.trial_scores[0].tolist()}

    sleeper.hand_in(stale, wrong)
    other.hand_in(again, wrong)
    sleeper.give_back(stale, "too late")
    assert view(team, run_id) == finished
    assert team.quota()["used"] == 1
    assert [job["status"] for job in jobs(idle_server, slug)] == ["finished"]


def test_a_lasting_platform_fault_is_retried_then_free_and_shown_to_organizers_only(idle_server):
    team = idle_server.team(slug := idle_server.create(small(lanes=1)))
    run_id, worker = submit(team, stage="test"), ByHand(idle_server)
    order, tries = rehearsed(worker), 0
    while order:
        worker.give_back(order, "force = 0.00123 broke it")
        order, tries = worker.next(), tries + 1
    run = view(team, run_id)
    assert (tries, run["reason"], run["charged"]) == (5, "platform_fault", False)
    assert team.quota("test")["left"] == 1
    assert "0.00123" in jobs(idle_server, slug, "faulted")[0]["fault"]
    for end in ("", "/queue", "/output"):
        assert "0.00123" not in team.http.get(f"/runs/{run_id}{end}").text


@pytest.mark.parametrize("begun", [False, True])
def test_a_job_that_an_organizer_cancels_is_free(idle_server, begun):
    team = idle_server.team(slug := idle_server.create(small()))
    run_id, worker = submit(team, stage="test"), ByHand(idle_server)
    if begun:
        rehearsed(worker)
    assert team.quota("test")["used"] == begun
    [job] = jobs(idle_server, slug, "queue")
    for _ in range(2):
        assert ok(idle_server.admin.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    assert (view(team, run_id)["reason"], team.quota("test")["used"]) == ("cancelled", 0)
    assert worker.next() is None
    audit = ok(idle_server.admin.get("/audit"))["items"]
    assert [entry["action"] for entry in audit].count("cancel_job") == 1
    refused(idle_server.admin.post("/jobs/%00/cancel"), 404, "job_not_found")


@pytest.mark.parametrize(("how", "charged"), [("abandon", True), ("refund", False)])
def test_a_job_stops_and_writes_nothing_once_its_run_has_ended(idle_server, how, charged):
    team = idle_server.team(idle_server.create(small(lanes=1)))
    run_id, worker = submit(team), ByHand(idle_server)
    played = worker.play(order := rehearsed(worker))
    ok((team.http if how == "abandon" else idle_server.admin).post(f"/runs/{run_id}/{how}"))
    before = view(team, run_id)
    assert (before["charged"], before["scores"]) == (charged, {"car": [None]})
    assert worker.renew([order.lease]) == set()
    worker.hand_in(order, played)
    assert view(team, run_id) == before
    wait_until(lambda: not order.folder.exists())


def test_abandoning_in_the_queue_is_free(idle_server):
    team = idle_server.team(idle_server.create(small()))
    assert not ok(team.http.post(f"/runs/{submit(team, stage='test')}/abandon"))["charged"]
    assert ByHand(idle_server).next() is None
    submit(team, stage="test")


def test_lanes_whose_logs_were_lost_with_the_jobs_folder_are_played_again(idle_server):
    team = idle_server.team(idle_server.create(small(lanes=1)))
    run_id, worker = submit(team, stage="test"), ByHand(idle_server)
    worker.finish(rehearsed(worker))
    shutil.rmtree(idle_server.settings.jobs)
    kinds = []
    while order := worker.next():
        worker.finish(order)
        kinds.append(order.kind)
    assert (kinds, view(team, run_id)["status"]) == (["lane", "merge"], "finished")
