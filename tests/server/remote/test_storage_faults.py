"""A locked database or a full disk gives 503, and loses nothing that was acknowledged."""

import resource
import sqlite3
import sys
import threading
from contextlib import closing, contextmanager

import pytest

import blindtrial
from blindtrial_envs.engine.lanes import Lanes
from tests.support.agents import Wobbly, coast, push
from tests.support.server import ServerProcess, car_competition, ok, refused, serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving(home, database_url="", database_wait_seconds=0.2) as host:
        # Only the test's own lock is to cause a 503, not a slow save of the server's.
        host.context.database._wait = 60
        yield host


@contextmanager
def locked(server):
    file = server.settings.home / "blindtrial.db"
    with closing(
        sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
    ) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def test_a_locked_database_gives_503_and_the_step_did_not_happen(server):
    slug = server.create()
    team, twin = server.team(slug), server.team(slug).open("test")
    run = team.open("test")
    with locked(server):
        refused(run.post(0), 503, "storage_unavailable")
    assert team.quota("test")["used"] == 0

    assert run.step(0)["observations"] == twin.step(0)["observations"]
    with locked(server):
        response = run.post(1, 0)
        refused(response, 503, "storage_unavailable")
        assert response.headers["Retry-After"] == "1"
        assert server.board(slug, "validation")["entries"] == []
    assert run.step(1, 2)["observations"] == twin.step(1, 2)["observations"]


def test_the_last_step_is_not_acknowledged_until_its_scores_are_saved(server):
    task = {"episodes": 1, "max_episode_steps": 2, "theta": {"start": "fixed"}}
    run = server.team(server.create(car_competition(task))).open("practice")
    run.play(coast, until=1)
    with locked(server):
        refused(run.post(2, 1), 503, "storage_unavailable")
    assert all(run.step(2, 1)["done"])
    assert run.view()["scores"] == {"car": [-2.0] * 3}


def test_the_sdk_waits_for_the_database(server):
    team, calls = server.team(server.create()), []

    def hold_lock_briefly(taken):
        with locked(server):
            taken.set()
            threading.Event().wait(0.8)

    def blocker(observation):
        calls.append(None)
        if len(calls) == 50:
            threading.Thread(target=hold_lock_briefly, args=(taken := threading.Event(),)).start()
            taken.wait()
        return push(observation)

    assert team.run(blocker).scores["car"].tolist() == team.run(push).scores["car"].tolist()
    assert len(calls) > 50


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_gives_503_and_loses_nothing_even_if_the_server_then_dies(tmp_path):
    with ServerProcess(tmp_path / "home", env={"BLINDTRIAL_DATABASE_URL": ""}) as process:
        competition = car_competition({"theta": {"start": "fixed", "sensor_noise": 0.01}})
        team = process.team(process.create(competition))
        run = team.open("test")
        replies = [run.step(0), *(run.step(seq, 2) for seq in range(1, 6))]

        # No file of the server's can grow now.
        resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        refused(run.post(6, 2), 503, "storage_unavailable")
        refused(team.ask("practice"), 503, "storage_unavailable")
        process.restart()

        for seq in range(run.view()["tasks"][0]["saved_seq"] + 1, 6):
            refused(run.post(seq, 0), 409, "actions_changed")
            assert run.step(seq, 2)["observations"] == replies[seq]["observations"]
        run.play(push, run.step(6, 0))
        assert run.view()["status"] == "finished"


def test_a_platform_fault_is_retried_without_changing_scores(server, monkeypatch):
    competition = car_competition()
    team = server.team(server.create(competition))
    keys = {"secret": server.secret(team.slug), "stage": "test"}
    expected = blindtrial.evaluate(competition, Wobbly, **keys)
    real, calls = Lanes.step, []

    def faulty(self, *arguments):
        calls.append(real(self, *arguments))
        if len(calls) == 10:
            raise MemoryError
        return calls[-1]

    monkeypatch.setattr(Lanes, "step", faulty)
    assert team.run(Wobbly, "test").scores["car"].tolist() == expected.scores["car"].tolist()


def test_a_lasting_platform_fault_is_never_scored_or_charged(server, monkeypatch):
    team = server.team(server.create())
    run = team.open("test")
    run.step(0)

    def broken(self, *arguments):
        raise ZeroDivisionError("force = 0.00123")

    monkeypatch.setattr(Lanes, "step", broken)
    for _ in range(3):
        assert "0.00123" not in refused(run.post(1, 2), 503, "platform_fault")["message"]
    assert "not charged" in refused(run.post(1, 2), 409, "run_ended")["message"]
    assert ok(server.admin.get(f"/runs/{run.id}"))["reason"] == "platform_fault"
    assert team.quota("test")["left"] == 1
    server.close_competition(team.slug)
    assert server.board(team.slug, "test")["entries"] == []
