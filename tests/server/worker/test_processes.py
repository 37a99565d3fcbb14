"""Real workers, pools and clusters, killed and paused."""

import os
import signal
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest

from blindtrial_server.worker import worker_registry
from tests.support import uploads
from tests.support.cars import car, save
from tests.support.commands import command
from tests.support.jobs import (
    PAST_STEP_20,
    alive,
    dask_cluster,
    descendants,
    jobs,
    small,
    submit,
    view,
    worker_process,
)
from tests.support.organizing import cli, cli_json
from tests.support.server import ServerProcess, ok, serving, wait_until

pytestmark = pytest.mark.usefixtures("hosting")


def processes(name, pid):
    found = []
    for process in descendants(pid):
        with suppress(psutil.NoSuchProcess):
            found += [process] if alive(process) and process.name() == name else []
    return found


def held(pid):
    """Wait until this process has a lane of `Held`, which stays under way until it is released."""
    return wait_until(lambda: processes("held", pid), 180)


def assert_scored_once_as_if_undisturbed(team, run_id, pid):
    def release():
        for agent in processes("held", pid):
            with suppress(psutil.NoSuchProcess):
                agent.nice(agent.nice() + 1)
        return view(team, run_id)["ended_at"]

    wait_until(release, 180)
    remote = team.host.team(team.slug).run(uploads.Erratic)
    assert view(team, run_id)["scores"]["car"] == remote.scores["car"].tolist()
    assert team.quota()["used"] == 1


def test_the_pool_starts_late_survives_a_killed_child_and_dies_with_its_server(tmp_path):
    with ServerProcess(tmp_path / "home", "--workers", "1") as host:
        slug = host.create(small(PAST_STEP_20, lanes=1))
        pid, team = host.process.pid, host.team(slug)
        assert descendants(pid) == []

        run_id = submit(team, "Held")
        held(pid)
        [child] = psutil.Process(pid).children()
        child.kill()
        assert_scored_once_as_if_undisturbed(team, run_id, pid)
        assert "signal 9" in jobs(host, slug, "faulted")[0]["fault"]

        submit(team, "Held")
        held(pid)
        [job] = jobs(host, slug, "queue")
        assert job["id"] in cli("jobs", "list", env=host.env()).stdout
        assert "1 of 1 slots busy" in cli("jobs", "workers", env=host.env()).stdout
        cli("jobs", "cancel", job["id"], env=host.env())
        wait_until(lambda: not processes("bwrap", pid) and not processes("held", pid))

        submit(team, "Held")
        held(pid)
        left = descendants(pid)
        host.kill()
        wait_until(lambda: not any(map(alive, left)))


def test_a_paused_or_killed_workers_lanes_go_to_another_and_are_scored_once(tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDTRIAL_JOB_LEASE_SECONDS", "1")
    monkeypatch.setattr(worker_registry, "_SILENCE", timedelta(hours=1))
    with serving(tmp_path / "home", workers=0) as host:
        team = host.team(slug := host.create(small(PAST_STEP_20, lanes=2)))
        with worker_process(host, "--workers", 1) as paused:
            run_id = submit(team, "Held")
            held(paused.pid)
            with host.session():  # on SQLite, pausing a writer would pause every other
                paused.send_signal(signal.SIGSTOP)
            wait_until(lambda: not ok(host.admin.get("/workers"))[0]["busy"])
            with worker_process(host, "--workers", 1) as killed:
                held(killed.pid)
                assert jobs(host, slug, "faulted")
                assert len(ok(host.admin.get("/workers"))) == 2
            paused.send_signal(signal.SIGCONT)
            assert_scored_once_as_if_undisturbed(team, run_id, paused.pid)

            # One that is told to stop gives its lane back at once, and that is no fault.
            submit(team, "Held")
            held(paused.pid)
            paused.terminate()
            assert paused.wait(120) == 0
            assert jobs(host, slug, "queue")[0]["faults"] == 0


def test_a_worker_that_is_given_another_folder_says_so(tmp_path):
    done = command("blindtrial-server", "worker", "--home", tmp_path, status=1)
    assert "not a server's home" in done.stderr


def test_a_dask_cluster_plays_lanes_and_candidates_though_a_worker_is_killed(tmp_path):
    with dask_cluster(tmp_path) as (address, workers):
        file = save(car(), tmp_path / "car.toml")
        tune = "tune", file, "tests.support.cars:pump", "--grid", "push=1,2"
        done = cli_json(*tune, "--scheduler", address, "--out", tmp_path / "best.toml")
        assert done["params"] == {"push": 2}

        with ServerProcess(tmp_path / "home", "--scheduler", address) as host:
            team = host.team(host.create(small(PAST_STEP_20, lanes=3)))
            run_id = submit(team, "Held")
            for worker in workers:
                held(worker.pid)
            os.kill(workers[0].pid, signal.SIGKILL)
            assert_scored_once_as_if_undisturbed(team, run_id, workers[1].pid)
            assert descendants(host.process.pid) == []
            assert host.stop() == 0


def test_a_schedulers_address_is_checked(tmp_path):
    flags = "--home", tmp_path / "home", "--port", 0, "--scheduler", "nowhere"
    assert "such as tcp://" in command("blindtrial-server", "serve", *flags, status=1).stderr


def test_a_mistyped_python_for_agents_stops_the_server_at_its_start(tmp_path):
    flags = "--home", tmp_path / "home", "--port", 0, "--agent-python", tmp_path / "pyhton"
    assert "pyhton" in command("blindtrial-server", "serve", *flags, status=1).stderr
