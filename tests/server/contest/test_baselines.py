"""`[[baselines]]`: checked at creation, played by the server, and kept in line with the file."""

from contextlib import closing

import pytest

import blindtrial
from blindtrial_server.store.database import Database
from blindtrial_server.worker.leases import Leases
from tests.support.jobs import EASY, ByHand, jobs
from tests.support.server import car_competition, ok, refused, serving, wait_until

DICE = {"name": "dice", "agent": "random", "seed": 7}


def baselines(host, slug, stage="validation"):
    return {row["name"]: row["mean"] for row in host.board(slug, stage)["baselines"]}


def amend(host, slug, **changes):
    return host.admin.patch(f"/competitions/{slug}", json=changes)


def test_the_server_plays_baselines_as_evaluate_would_and_they_do_not_vote(server):
    file = car_competition(EASY, baselines=[DICE])
    slug = server.create(file)
    wait_until(lambda: not jobs(server, slug, "queue"))
    assert server.board(slug, "test")["baselines"] == []
    server.close_competition(slug)
    for stage in ("validation", "test"):
        local = blindtrial.evaluate(file, "random", seed=7, stage=stage, secret=server.secret(slug))
        assert len(set(local.scores["car"])) > 1
        assert baselines(server, slug, stage) == {"dice": pytest.approx(local.scores["car"].mean())}
        assert server.board(slug, stage)["entries"] == []


@pytest.mark.parametrize(
    ("baseline", "task", "place", "words"),
    [
        ({"agent": "sarza"}, {}, "agent", "did you mean 'sarsa'?"),
        ({"agent": "agent.py:Mine"}, {}, "agent", "no files"),
        ({"agent": "os:getcwd"}, {}, "agent", "--allow-module os"),
        ({"agent": "sarsa", "params": {"alpah": 0.1}}, {}, "params", "'alpha'"),
        ({"agent": "sarsa", "params": {"alpha": -1}}, {}, "params", "alpha"),
        (
            {"agent": "sarsa", "params": {"alpha": 0.1}},
            {"domain": "helicopter", "theta": None},
            "agent",
            "cannot be built for task car",
        ),
    ],
)
def test_a_baseline_that_cannot_play_is_refused_at_its_place(server, baseline, task, place, words):
    listed = [DICE, {"name": "b", **baseline}]
    created = server.admin.post("/competitions", json=car_competition(task, baselines=listed))
    amended = amend(server, server.create(car_competition(task)), baselines=listed)
    for response in (created, amended):
        [(at, fault)] = refused(response, 422, "invalid_competition")["problems"].items()
        assert at == f"baselines[1].{place}"
        assert words in fault


def test_a_module_that_the_operator_allowed_supplies_a_baseline(tmp_path):
    with serving(tmp_path / "home", workers=0, allowed_modules=["tests.support"]) as host:
        rule = {"name": "rule", "agent": "tests.support.agents:coast"}
        slug = host.create(car_competition({"theta": {"start": "fixed"}}, baselines=[rule]))
        ByHand(host).drain()
        assert baselines(host, slug) == {"rule": -120}  # two episodes, cut off at 60 steps


def test_baselines_follow_amendments_and_unchanged_ones_are_not_played_again(idle_server):
    host, other = idle_server, {"name": "other", "agent": "random"}
    slug, worker = host.create(car_competition(EASY, baselines=[DICE, other])), ByHand(host)
    worker.drain()
    first = baselines(host, slug)

    ok(amend(host, slug, baselines=[DICE, other | {"seed": 7}, other | {"name": "third"}]))
    assert baselines(host, slug) == {"dice": first["dice"]}
    assert sorted(job["team"] for job in jobs(host, slug, "queue")) == ["other"] * 2 + ["third"] * 2
    worker.drain()
    assert baselines(host, slug) == {
        "dice": first["dice"],
        "other": first["dice"],
        "third": first["other"],
    }

    [task] = car_competition({"max_episode_steps": 3, "theta": {"start": "fixed"}})["tasks"]
    ok(amend(host, slug, tasks=[task], baselines=[DICE]))
    assert baselines(host, slug) == {}
    worker.drain()
    assert baselines(host, slug) == {"dice": -6}
    host.team(slug, "Other")  # its name is free again
    refused(amend(host, slug, baselines=[other]), 422, "invalid_competition")


def test_a_baseline_that_is_amended_while_it_plays_writes_nothing(idle_server):
    host, worker = idle_server, ByHand(idle_server)
    slug = host.create(car_competition(EASY, baselines=[DICE]))
    orders = [worker.next(), worker.next()]
    played = [worker.play(order) for order in orders]
    ok(amend(host, slug, baselines=[DICE | {"seed": 8}]))
    for order, result in zip(orders, played, strict=True):
        worker.hand_in(order, result)
    assert baselines(host, slug) == {}


def test_a_worker_that_may_not_import_a_domain_leaves_its_jobs_to_others(tmp_path):
    with serving(tmp_path / "home", workers=0, allowed_modules=["tests.support"]) as host:
        task = {"domain": "gym:tests.support.gym_zoo:Counter", "theta": None}
        slug = host.create(car_competition(task, baselines=[DICE]))
        narrow = host.settings.model_copy(update={"allowed_modules": ()})
        with closing(Database(narrow)) as database:
            assert Leases(narrow, database, "narrow").take(hosts=True) is None
        ByHand(host).drain()
        assert list(baselines(host, slug)) == ["dice"]


def test_the_cheater_can_be_an_organizers_baseline(idle_server):
    slug = idle_server.create(car_competition(baselines=[{"name": "c", "agent": "cheater-sarsa"}]))
    ByHand(idle_server).drain()
    assert baselines(idle_server, slug)["c"] < 0
