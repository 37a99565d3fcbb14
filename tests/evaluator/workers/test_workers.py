"""Environments in worker processes: whatever one does, only its own lane is touched."""

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import psutil
import pytest

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.bare import BareEnvironments
from blindtrial_envs.step import DONE, TRUNCATED
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_eval.workers import pace, sandboxes, wire
from blindtrial_eval.workers.hosts import local_host, server_host
from blindtrial_eval.workers.pool import pool
from blindtrial_eval.workers.worker import WorkerLimits, WorkersUnavailable
from tests.support.lanes import act, assert_same_play, open_lanes, play, structure
from tests.support.mishaps import MISHAP, noted
from tests.support.server import wait_until
from tests.support.shared import ROOT, missing

TASK = {"episodes": 2, "max_episode_steps": 4}


def guarded(tmp_path, **limits):
    return server_host(tmp_path / "home", ["tests.support"], WorkerLimits(**limits), ())


@pytest.fixture
def sandbox():
    try:
        sandboxes.check_sandbox()
    except SandboxUnavailable as error:
        missing(str(error))


def refuse():
    raise SandboxUnavailable("There is no sandbox.")


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr(sandboxes, "check_sandbox", refuse)


def opened(host, count, domain=MISHAP, drawing=False, **task):
    made = parse_competition(structure(domain, **task), host)
    return Draw(made, local_secret(0), "local").open(made.tasks[0], range(count), drawing=drawing)


def mishaps(host, *events, **theta):
    return opened(host, len(events), table=[{"event": x, **theta} for x in events], **TASK)


def late(observations):
    """It first reaches the third rung in the second episode, so there is something to replay."""
    return (observations[:, 1] >= 4).astype(int)


def assert_only_these_fail(lanes, failing):
    played, expected = play(lanes, late), play(open_lanes(MISHAP, lanes.count, **TASK), late)
    assert lanes.failures == dict.fromkeys(failing, "environment_error")
    sound = [lane for lane in range(lanes.count) if lane not in failing]
    for name in ("observations", "rewards", "flags"):
        own, right = getattr(played, name), getattr(expected, name)
        np.testing.assert_array_equal(own[:, sound], right[: len(own), sound])
    assert (played.flags[8, failing] == TRUNCATED | DONE).all()
    assert lanes.trial_scores[sound].tolist() == [[10]] * len(sound)


def test_crashes_fail_their_own_lanes_and_the_log_says_where(sandbox, tmp_path, caplog):
    assert_only_these_fail(mishaps(guarded(tmp_path), "none", "crash", "none", "leave"), [1, 3])
    assert "signal 11" in caplog.text and "mishaps.py" in caplog.text and "status 3" in caplog.text
    assert "most recent call first" in caplog.text


@pytest.mark.parametrize(
    ("event", "limits", "cause"),
    [
        ("hang", {"step_seconds": 0.5}, "more than 0.5 s"),
        ("spin", {"step_seconds": 0.5}, "more than 0.5 s"),
        ("swell", {"memory_mb": 200}, "more than 200 MiB"),
        ("babble", {}, "a reply of 4,294,967,295 bytes"),
    ],
)
def test_a_lane_past_a_limit_fails_alone(sandbox, tmp_path, caplog, event, limits, cause):
    assert_only_these_fail(mishaps(guarded(tmp_path, **limits), "none", event, "none"), [1])
    assert cause in caplog.text


def test_without_a_sandbox_there_are_still_workers_but_no_runtimes(no_sandbox, tmp_path):
    host = guarded(tmp_path, step_seconds=0.5)
    assert_only_these_fail(mishaps(host, "hang", "none", "crash"), [0, 2])
    with pytest.raises(SpecError, match="runs only in a sandbox"):
        opened(host, 1, "gym:CartPole-v1", runtime={"requirements": ["gymnasium"]})


def test_a_crash_that_does_not_repeat_is_no_fault(no_sandbox, tmp_path):
    theta = {"event": "crash_once", "note": noted(note := tmp_path / "note"), "action_noise": 0.1}
    task = {**TASK, "trials_per_lane": 2, "theta": theta}
    expected = play(open_lanes(MISHAP, 5, **task), late)

    def late_and_noting(observations):
        if next(steps) == 16:  # in the second trial's second episode
            note.touch()
        return late(observations)

    steps = itertools.count()
    assert_same_play(play(opened(guarded(tmp_path), 5, **task), late_and_noting), expected)
    assert next(steps) > 16 and not note.exists()


def test_a_snapshot_makes_a_fault_recur_without_meeting_it_again(no_sandbox, tmp_path):
    (note := tmp_path / "note").touch()
    events = "crash_while_noted", "none"
    with closing(mishaps(guarded(tmp_path), *events, note=noted(note))) as first:
        play(first, 1, limit=4)
    note.unlink()
    with closing(mishaps(guarded(tmp_path), *events, note=noted(note))) as again:
        again.restore(first.snapshot(), [(np.int32([1, 1]), ())] * 4)
    assert again.failures == first.failures == {0: "environment_error"}
    assert again.latest().observations.tolist() == first.latest().observations.tolist()


def test_a_lane_that_replays_differently_is_a_fault(no_sandbox, tmp_path, caplog):
    lanes = mishaps(guarded(tmp_path), "wander", "crash", "none", at=2)
    lanes.start()
    for actions in ([1, 1, 0], [1, 0, 0], [0, 1, 0]):
        act(lanes, actions)
    lanes.close()
    assert set(lanes.failures) == {0, 1} and "other observations" in caplog.text


def test_an_environment_prints_and_writes_freely(sandbox, tmp_path, capfd):
    assert_only_these_fail(mishaps(guarded(tmp_path), "chatter", "chatter"), [])
    assert "chatter" not in "".join(capfd.readouterr()) and not (ROOT / "MUJOCO_LOG.TXT").exists()


def test_an_environment_sees_neither_the_home_nor_the_network(sandbox, tmp_path, monkeypatch):
    (home := tmp_path / "shown" / "home").mkdir(parents=True)
    for folder in (home, home.parent):
        (folder / "file").touch()
    monkeypatch.syspath_prepend(home.parent)
    host = server_host(home, ["tests.support"], WorkerLimits(), [home])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        table = [
            {"event": "pay_if_readable", "note": noted(home.parent / "file")},
            {"event": "pay_if_readable", "note": noted(home / "file")},
            {"event": "pay_if_listening", "note": noted(listener.getsockname()[1])},
        ]
        task = {"table": table, "episodes": 1, "max_episode_steps": 3}
        inside, outside = opened(host, 3, **task), open_lanes(MISHAP, 3, **task)
        play(inside, 1), play(outside, 1)
    assert outside.trial_scores.ravel().tolist() == [1006, 1006, 1006]
    assert inside.trial_scores.ravel().tolist() == [1006, 6, 6]


def test_a_worker_that_gets_no_core_is_not_blamed(no_sandbox, tmp_path, monkeypatch):
    """The worker is said to be ready to run, and to get no time, for several looks."""
    watched = []

    def starved(worker):
        watched.append(worker)
        return 0.0, 0, True

    with closing(mishaps(guarded(tmp_path, step_seconds=0.1), "hang", at=2)) as lanes:
        lanes.start(), act(lanes, 1)
        pool.discard_idle()
        monkeypatch.setattr("blindtrial_eval.workers.worker.Worker._measure", starved)
        closer = threading.Thread(
            target=lambda: (wait_until(lambda: len(watched) > 5), lanes.close())
        )
        closer.start()
        with pytest.raises(WorkersUnavailable, match="closed"):
            act(lanes, 1)
        closer.join()
    assert not lanes.failures


def test_an_environment_that_crashes_as_it_is_described_is_refused(sandbox, tmp_path):
    with pytest.raises(SpecError, match="signal 11"):
        opened(guarded(tmp_path), 1, "gym:tests.support.mishaps:Stillborn")


def test_a_worker_draws_even_the_last_step(sandbox, tmp_path):
    with closing(opened(guarded(tmp_path), 2, drawing=True, **TASK)) as lanes:
        play(lanes, lambda seen: np.array([0, 1]))
        assert [lanes.render(lane).tolist() for lane in (0, 1)] == [
            [[[rung] * 3] * 4] * 2 for rung in (0, 4)
        ]


OWNER = """
import sys
from pathlib import Path
import numpy as np
from blindtrial_envs.gym.environments import RESET, STEP, Orders
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_eval.workers.hosts import WorkerLimits, local_host, server_host

host = server_host(Path(sys.argv[1]), ["tests.support"], WorkerLimits(600), ())
host = host if sys.argv[2] == "sandboxed" else local_host()
recipe, theta = Recipe("gym:tests.support.mishaps:Mishap"), {"event": "spin", "at": 1}
batch = host.open(recipe, *host.describe(recipe, [{}]), 1, apart=True)
for kind in (RESET, STEP):
    batch.play(Orders(np.uint8([kind]), np.int32([1]), np.ones((1, 3), "i8"), {0: theta}))
    print(flush=True)
"""


@pytest.mark.parametrize("kind", ["sandboxed", "local"])
def test_a_hung_worker_dies_with_its_owner(sandbox, tmp_path, kind):
    command = [sys.executable, "-c", OWNER, tmp_path, kind]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        family = psutil.Process(owner.pid).children(recursive=True)
        spent = family[-1].cpu_times().user
        wait_until(lambda: family[-1].cpu_times().user > spent + 0.05)
        owner.send_signal(signal.SIGKILL)
    try:
        wait_until(lambda: not any(map(is_alive, family)))
    finally:
        for process in filter(is_alive, family):
            process.kill()
    if kind == "sandboxed":  # a server ends its pool's processes like this, each time
        assert not list(tmp_path.glob("blindtrial-*"))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def eager(monkeypatch):
    """Any installed environment is taken to gain from workers."""
    for name in ("_LEAST_SECONDS", "_LEAST_ROUND_SECONDS", "_FEWEST_STEPS"):
        monkeypatch.setattr(pace, name, 0)
    monkeypatch.setattr(pace, "_is_debugged", lambda: False)
    return local_host(cores=2)


def is_in_process(lanes):
    return isinstance(lanes._environments, BareEnvironments)


def test_local_workers_play_as_this_process_does(eager):
    task = {"steps": 30, "theta": {"action_noise": 0.3, "sensor_noise": 0.1}}
    lanes, here = (
        opened(eager, 3, "gym:Pendulum-v1", **task),
        open_lanes("gym:Pendulum-v1", 3, **task),
    )
    assert pool.busy and not is_in_process(lanes) and is_in_process(here)
    assert_same_play(play(lanes, lambda seen: seen[:, :1]), play(here, lambda seen: seen[:, :1]))


def test_ones_own_code_and_ones_own_changes_stay_in_this_process(eager, monkeypatch):
    assert is_in_process(opened(eager, 3))
    changed = replace(gymnasium.spec("Pendulum-v1"), kwargs={"g": 1.0})
    monkeypatch.setitem(gymnasium.registry, "Pendulum-v1", changed)
    assert is_in_process(opened(eager, 3, "gym:Pendulum-v1"))


@pytest.mark.parametrize(
    "faults", [[[2, "a"]], [[-1, "a"]], [[0, ["a"]]], [[1e999, "a"]], [[0]], {"0": 1}, 7, [[0, {}]]]
)
def test_a_reply_that_is_no_list_of_faults_is_refused(faults):
    with pytest.raises(wire.ReplyError):
        wire.read_faults(wire.JSON + json.dumps(faults).encode(), 2)


@pytest.mark.parametrize("reply", [b"", b"p", b"p\1\0\1\0ab", b"p\0\0\0\0", b"j[", b"rno"])
def test_a_reply_that_is_no_picture_is_refused(reply):
    with pytest.raises(InputError):
        wire.read_picture(reply)
