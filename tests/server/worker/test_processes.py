"""Real workers, pools and clusters, killed and paused."""

import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support import uploads
from tests.support.cars import car, save
from tests.support.commands import blindtrial, command
from tests.support.jobs import (
    EASY,
    alive,
    dask_cluster,
    descendants,
    ended,
    jobs,
    small,
    submit,
    view,
    worker_process,
)
from tests.support.server import ServerProcess, ok, serving, wait_until

pytestmark = pytest.mark.usefixtures("hosting")


def sandboxes(pid):
    found = []
    for process in descendants(pid):
        with suppress(psutil.NoSuchProcess):
            found += [process] if alive(process) and process.name() == "bwrap" else []
    return found


def playing(team, run_id, pid):
    """Wait until the rehearsal is over and this process has a lane in a sandbox."""
    wait_until(lambda: view(team, run_id)["status"] == "running" and sandboxes(pid))


def assert_scored_once_as_if_undisturbed(team, run_id):
    run = ended(team, run_id)
    remote = team.host.team(team.slug).run(uploads.Erratic)
    assert run["scores"]["car"] == remote.scores["car"].tolist()
    assert team.quota()["used"] == 1


def test_the_pool_starts_late_survives_a_killed_child_and_dies_with_its_server(tmp_path):
    with ServerProcess(tmp_path / "home", "--workers", "1") as host:
        pid, team = host.process.pid, host.team(slug := host.create(small(EASY, lanes=1)))
        assert descendants(pid) == []

        playing(team, run_id := submit(team, "Slow"), pid)
        [child] = psutil.Process(pid).children()
        child.kill()
        assert_scored_once_as_if_undisturbed(team, run_id)
        assert "signal 9" in jobs(host, slug, "faulted")[0]["fault"]

        playing(team, run_id := submit(team, "Stuck"), pid)
        [job] = jobs(host, slug, "queue")
        assert job["id"] in blindtrial("jobs", "list", env=host.env()).stdout
        assert "1 of 1 slots busy" in blindtrial("jobs", "workers", env=host.env()).stdout
        blindtrial("jobs", "cancel", job["id"], env=host.env())
        wait_until(lambda: not sandboxes(pid))

        playing(team, submit(team, "Stuck"), pid)
        left = descendants(pid)
        host.kill()
        wait_until(lambda: not any(map(alive, left)))


def test_a_paused_or_killed_workers_lanes_go_to_another_and_are_scored_once(tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDTRIAL_JOB_LEASE_SECONDS", "2")
    with serving(tmp_path / "home", workers=0) as host:
        team = host.team(slug := host.create(small(EASY, lanes=3)))
        with worker_process(host, "--workers", 1) as paused:
            playing(team, run_id := submit(team, "Slow"), paused.pid)
            with host.session():  # on SQLite, pausing a writer would pause every other
                paused.send_signal(signal.SIGSTOP)
            with worker_process(host, "--workers", 1) as killed:
                wait_until(lambda: jobs(host, slug, "faulted") and sandboxes(killed.pid))
                assert len(ok(host.admin.get("/workers"))) == 2
            paused.send_signal(signal.SIGCONT)
            assert_scored_once_as_if_undisturbed(team, run_id)

            # One that is told to stop gives its lane back at once, and that is no fault.
            playing(team, submit(team, "Stuck"), paused.pid)
            paused.terminate()
            assert paused.wait(30) == 0
            assert jobs(host, slug, "queue")[0]["faults"] == 0


def test_a_worker_that_is_given_another_folder_says_so(tmp_path):
    done = command("blindtrial-server", "worker", "--home", tmp_path, status=1)
    assert "not a server's home" in done.stderr


def test_a_dask_cluster_plays_lanes_and_candidates_though_a_worker_is_killed(tmp_path):
    with dask_cluster(tmp_path) as (address, workers):
        file = save(car(), tmp_path / "car.toml")
        tune = "tune", file, "tests.support.cars:pump", "--grid", "push=1,2", "--json"
        done = blindtrial(*tune, "--scheduler", address, "--out", tmp_path / "best.toml")
        assert json.loads(done.stdout)["params"] == {"push": 2}

        with ServerProcess(tmp_path / "home", "--scheduler", address) as host:
            team = host.team(host.create(small(EASY, lanes=4)))
            run_id = submit(team, "Slow")
            wait_until(lambda: all(sandboxes(worker.pid) for worker in workers))
            os.kill(workers[0].pid, signal.SIGKILL)
            assert_scored_once_as_if_undisturbed(team, run_id)
            assert descendants(host.process.pid) == []
            assert host.stop() == 0


def test_a_schedulers_address_is_checked(tmp_path):
    flags = "--home", tmp_path / "home", "--port", 0, "--scheduler", "nowhere"
    assert "such as tcp://" in command("blindtrial-server", "serve", *flags, status=1).stderr


def test_a_mistyped_python_for_agents_stops_the_server_at_its_start(tmp_path):
    flags = "--home", tmp_path / "home", "--port", 0, "--agent-python", tmp_path / "pyhton"
    assert "pyhton" in command("blindtrial-server", "serve", *flags, status=1).stderr
