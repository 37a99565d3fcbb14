"""Environments that crash or hang on a server, and the workers that remote runs may hold."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_server.remote.live_tasks import Address
from blindtrial_server.remote.worker_budget import Holder, WorkerBudget
from tests.support.jobs import ended, small, submit
from tests.support.mishaps import MISHAP, noted
from tests.support.server import ServerProcess, ok, refused, serving, wait_until
from tests.support.shared import ROOT

ALLOWED = {"allowed_modules": ["tests.support"]}
# No tryout climbs this far without once staying.
HIGH = 30


def competition(event, note="", lanes=2):
    theta = {"event": event, "at": HIGH, "note": noted(note)}
    task = {"domain": MISHAP, "theta": theta, "episodes": 1, "max_episode_steps": HIGH + 3}
    return small({**task, "unchecked": list(theta)}, lanes)


def climb(run, steps):
    """The first lane climbs, and the second stays."""
    return [run.step(0), *(run.step(seq, [1, 0]) for seq in range(1, steps + 1))][-1]


def test_a_crash_that_was_shown_outlasts_a_restart_and_the_mending(tmp_path):
    (shown := tmp_path / "shown").mkdir()
    (note := shown / "note").touch()
    flags, env = ("--allow-module", "tests.support"), {"PYTHONPATH": f"{shown}:{ROOT}"}
    with ServerProcess(tmp_path / "home", *flags, "--workers", "0", env=env) as server:
        run = server.team(server.create(competition("crash_while_noted", note))).open("test")
        before = climb(run, HIGH)
        assert before["done"] == [True, False]
        note.unlink()
        server.restart()
        assert run.step(HIGH, [1, 0])["observations"] == before["observations"]
        run.play(lambda seen: 1, before)
        assert run.view()["failures"] == {"car": {"0": "environment_error"}}


def test_shown_info_outlasts_a_restart(tmp_path):
    task = {"domain": "gym:tests.support.labs:Walk", "theta": {"length": 4}, "info": ["fuel"]}
    flags, env = ("--allow-module", "tests.support"), {"PYTHONPATH": str(ROOT)}
    with ServerProcess(tmp_path / "home", *flags, "--workers", "0", env=env) as server:
        run = server.team(server.create(small(task | {"episodes": 1}, 2))).open("test")
        assert repr(climb(run, 2)["info"]) == repr([{"fuel": 0}] * 2)
        wait_until(lambda: run.view()["tasks"][0]["saved_seq"] == 2)
        server.restart()
        assert repr(run.step(2, [1, 0])["info"]) == repr([{"fuel": 0}] * 2)
        reply = run.step(3, [1, 0])
        assert reply["info"] == [{"fuel": 0.5}] * 2
        run.play(lambda seen: 1, reply)
        assert run.view()["scores"] == {"car": [4, 4]}


def test_nothing_else_waits_for_a_hung_environment(tmp_path):
    with serving(tmp_path, workers=0, environment_step_seconds=3600, **ALLOWED) as host:
        tasks, slug = host.context.live_tasks, host.create(competition("hang"))
        tasks._services.engines._max_workers = 1
        team = host.team(slug)
        run = team.open()
        climb(run, HIGH - 1)
        with ThreadPoolExecutor(1) as thread:
            hung = thread.submit(run.post, HIGH, [1, 0])
            wait_until(lambda: tasks.loaded[Address(run.id, "car")].busy)
            for other in (slug, host.create()):
                assert all(host.team(other).open().play(lambda seen: 0)["done"])
            assert not hung.done()
            ok(team.http.post(f"/runs/{run.id}/abandon"))
            assert not hung.result().is_success


def test_a_hosted_lane_whose_environment_crashes_is_a_fault(tmp_path):
    with serving(tmp_path, workers=1, **ALLOWED) as host:
        team = host.team(host.create(competition("crash", lanes=1)))
        run = ended(team, submit(team, packed_climber(tmp_path)))
        assert run["failures"] == {"car": {"0": "environment_error"}}


def packed_climber(folder):
    (source := folder / "climber.py").write_text("def climb(observation):\n    return 1\n")
    return pack(source)


def test_a_run_waits_for_a_worker_until_an_idle_one_gives_way(tmp_path):
    with serving(tmp_path, workers=0, max_environment_workers=1, **ALLOWED) as host:
        slug = host.create(competition("none"))
        first, second = host.team(slug).open(), host.team(slug).open()
        held = lambda run: host.context.live_tasks.loaded[Address(run.id, "car")]  # noqa: E731
        climb(first, 2)
        held(first).used_at += 3600
        refused(second.post(0), 503, "busy")
        held(first).used_at -= 7200
        climb(second, 1)
        held(second).used_at -= 3600
        assert [seen[0] for seen in first.step(3, 1)["observations"]] == [3, 1]


def holder(team, used_at, workers=1, idle=False):
    return Holder(team, workers, used_at, idle, loading=False)


@pytest.mark.parametrize(
    ("holders", "newcomer", "leaving"),
    [
        ([holder(1, 0), holder(1, 1)], Holder(1, 1), []),
        ([holder(1, 0), holder(1, 1), holder(1, 2)], Holder(1, 1), None),
        ([holder(1, 5), holder(1, 1), holder(1, 2)], Holder(2, 1), [1]),
        ([holder(1, 0), holder(1, 1), holder(2, 2)], Holder(2, 1), None),
        ([holder(1, 0), holder(1, 1), holder(2, 2, idle=True)], Holder(3, 1), [2]),
        ([Holder(1, 3)], Holder(2, 1), None),
        ([holder(1, 0, idle=True)], Holder(2, 40), [0]),
    ],
)
def test_idle_tasks_give_way_and_then_teams_with_more(holders, newcomer, leaving):
    assert WorkerBudget(3).must_leave(dict(enumerate(holders)), newcomer) == leaving
