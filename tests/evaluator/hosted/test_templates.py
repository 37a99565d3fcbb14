"""A forked lane is the same as a fresh one, only sooner."""

import json
import os
import uuid
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium
import psutil
import pytest

import blindtrial
from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.hosted.submission.manifest import read_manifest
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.forking.template import Template
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.mounts import Mount
from blindtrial_eval.spec.hosted import HostedSpec
from tests.support import jobs
from tests.support.hosting import (
    FORKS,
    count_forks,
    never_fork,
    real_sandbox,
    small_draw,
    unpacked,
    write_files,
)
from tests.support.kills import killing
from tests.support.server import wait_until

pytestmark = pytest.mark.skipif(not FORKS, reason="lanes are not forked on this machine")
PLAYS = "\ndef agent(observation): return 1\n"


@pytest.fixture
def forks(monkeypatch):
    return count_forks(monkeypatch)


@pytest.fixture
def submit(tmp_path):
    def submit(source, files=()):
        files = {"a.py": source, "agent.toml": 'agent = "a.py:agent"', **dict(files)}
        return unpacked(write_files(tmp_path / uuid.uuid4().hex, files), tmp_path)

    return submit


def play(folder, lane=0, draw=None):
    return play_lane(real_sandbox(), folder, draw or small_draw(), "car", lane)


SURROUNDINGS = """
import ctypes, json, numpy, os, socket
from pathlib import Path

def surroundings():
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    kept = ("Cap", "Seccomp", "NoNew", "Uid", "Gid", "Groups", "NS", "Sig", "PPid", "Umask")
    with socket.create_server(("127.0.0.1", 0)) as own:
        socket.create_connection(own.getsockname()).close()
    return {
        "status": {k: v for k, v in status.items() if k.startswith(kept) and k != "SigQ"},
        "limits": open("/proc/self/limits").read(),
        "first to go": open("/proc/self/oom_score_adj").read(),
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "processes": [name for name in os.listdir("/proc") if name.isdigit()],
        "writable": [p for p in ("/", "/agent", "/proc", "/usr", "/tmp", *numpy.__path__)
                     if not os.statvfs(p).f_flag & os.ST_RDONLY],
        "scratch": [os.statvfs("/tmp").f_blocks, os.stat("/tmp").st_mode, open("link").read()],
        "place": [os.getcwd(), socket.gethostname(), socket.if_nameindex()],
        "may nest": ctypes.CDLL(None).unshare(0x10000000) == 0,
    }

os.mkdir("/tmp/a"); os.chdir("/tmp/a"); Path("file").write_text("kept"); os.symlink("file", "link")
print(json.dumps(surroundings()))
def agent(observation):
    print(json.dumps(surroundings()))
    os._exit(0)
"""


def test_neither_a_template_nor_its_copy_has_more_than_a_fresh_sandbox(submit, forks, monkeypatch):
    folder = submit(SURROUNDINGS)
    at_import, forked = map(json.loads, play(folder).output.splitlines())
    never_fork(monkeypatch)
    _, fresh = map(json.loads, play(folder).output.splitlines())
    assert len(forks) == 1
    assert at_import == forked == fresh
    assert (fresh["writable"], fresh["may nest"]) == (["/tmp"], False)
    assert int(fresh["status"]["CapPrm"], 16) == 0


def test_lanes_that_run_at_once_share_no_namespace_or_scratch_space(submit):
    folder = submit(PLAYS)
    start = partial(real_sandbox().start, folder, HostedSpec(), read_manifest(folder))
    with closing(start()) as one, closing(start()) as other:
        pids = one.pid, other.pid, one._template.pid, other._template.pid, os.getpid()
        for name in ("user", "mnt", "pid", "net", "ipc", "uts"):
            assert len({Path(f"/proc/{pid}/ns/{name}").readlink() for pid in pids}) == 5
        assert len({Path(f"/proc/{pid}/root/tmp").stat().st_dev for pid in pids}) == 5


def test_one_template_serves_a_job_and_ends_with_it(idle_server, hosting, forks):
    team = idle_server.team(idle_server.create(jobs.small(lanes=3)))
    run_id = jobs.submit(team)
    jobs.ByHand(idle_server).drain()
    assert jobs.view(team, run_id)["status"] == "finished"
    assert forks == [forks[0]] * 4  # with the rehearsal
    wait_until(lambda: forks[0].has_ended, 30)


def test_a_template_that_was_killed_is_replaced(submit, forks):
    play(folder := submit(PLAYS))
    psutil.Process(forks[0].pid).kill()
    assert play(folder).failure is None
    assert len(set(forks)) == 2


def test_a_copy_that_kept_its_capabilities_would_never_run(submit):
    careless = """
from blindtrial_eval.hosted.inside.runner import run
from blindtrial_eval.isolation.forking import forker, injection
injection._CALLS["capset"] = 39  # getpid
forker.supervise_template(run)
"""
    folder = submit(PLAYS)
    library = write_files(folder.parent / "library", {"careless.py": careless})
    real = real_sandbox()
    sandbox = replace(
        real,
        python_path=(*real.python_path, "/library"),
        mounts=(*real.mounts, Mount(str(library), "/library")),
    )
    limits, named = Limits(20, 60, 256, 8, 4, 16), b'{"agent": "a.py:agent"}\n'
    with closing(Template(sandbox, folder, limits, "careless", named, bool)) as template:
        with pytest.raises(SandboxUnavailable):
            template.fork(bool, bool)
        wait_until(lambda: template.has_ended)
    assert template.output == b"Its copy is not confined.\n"


def test_every_lane_is_charged_for_the_import(submit, forks):
    spin = "import time\nbegan = time.process_time()\nwhile time.process_time() < began + 0.3: pass"
    folder = submit(spin + PLAYS)
    assert all(0.28 <= play(folder, lane).cpu_seconds < 0.55 for lane in (0, 1))
    assert len(forks) == 2


def test_memory_from_the_import_counts_in_full(submit, forks):
    source = """
import mmap, time
table = b"x" * (120 << 20)
def agent(observation):
    (more := mmap.mmap(-1, 150 << 20)).write(table)
    more.write(memoryview(table)[: 30 << 20])
    time.sleep(20)
"""
    result = play(submit(source), draw=small_draw(memory_mb=256, wall_seconds=10))
    assert (result.failure, len(forks)) == ("memory_limit", 1)


@pytest.mark.parametrize("victim", ["agent", "bwrap"])
def test_a_kill_from_outside_is_still_the_platforms_fault(victim, submit, forks):
    def play_until_killed(waits):
        return play(submit(f"def agent(observation): exec({waits!r})"))

    with pytest.raises(BlindtrialError, match=r"killed.* from outside"):
        killing(play_until_killed, victim, 9)
    assert len(forks) == 1


# It is made with the real library, and each of its parts changes the score.
PPO_AGENT = """
import pathlib, random
import numpy as np, torch
from stable_baselines3 import PPO

network = torch.nn.Linear(3, 1)
drawn = random.random() + np.random.rand()
drawn += np.random.default_rng().random() + random.Random().random()
model = PPO.load(pathlib.Path(__file__).with_name("model.zip"))

def agent(observation):
    action = model.predict(observation)[0] + network(torch.tensor(observation)).item()
    return np.clip((action + drawn + random.random() + np.random.rand()) / 10, -2, 2)
"""


@pytest.mark.pinned
def test_ppo_scores_the_same_forked_fresh_and_locally(submit, forks, tmp_path, monkeypatch):
    from stable_baselines3 import PPO  # which takes seconds

    PPO("MlpPolicy", gymnasium.make("Pendulum-v1")).save(tmp_path / "model.zip")
    folder = submit(PPO_AGENT, {"model.zip": (tmp_path / "model.zip").read_bytes()})
    draw = small_draw(task={"domain": "gym:Pendulum-v1"})

    def score(lane):
        result = play(folder, lane, draw)
        assert result.error is None
        return result.outcome.trial_scores.item()

    forked = [score(0), score(1)]
    never_fork(monkeypatch)
    assert (score(1), len(forks)) == (forked[1], 2)
    local = blindtrial.evaluate(
        draw.competition,
        f"{folder}/a.py:agent",
        lanes=2,
        stage="validation",
        secret=draw.secret.hex(),
    )
    assert local.scores["car"].tolist() == forked
