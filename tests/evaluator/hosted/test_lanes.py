"""Programs, limits and the life of a sandbox."""

import json
import os
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from blindtrial_eval.isolation.errors import LaneCancelled, SandboxUnavailable
from tests.support.hosting import play_files, real_sandbox, small_draw
from tests.support.server import wait_until

ANSWER_ALL = "read opening; while read step; do echo 1; done"


def shell(script):
    return {"agent.sh": script, "agent.toml": 'command = ["sh", "agent.sh"]'}


@pytest.fixture(autouse=True)
def _an_agent_has_time_to_end(monkeypatch):
    monkeypatch.setattr("blindtrial_eval.hosted.players.SECONDS_TO_END", 60)


@pytest.fixture
def mark():
    """A time to sleep for, by which a test knows its own processes."""
    return f"40.{uuid.uuid4().int % 10**12}"


def sleepers(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


def test_a_program_is_told_each_step_and_may_answer_anything_where_it_rests(tmp_path):
    script = """read opening; while read step; do echo "$step" >&2
        case "$step" in *'"truncated": true'*) echo;; *) echo 1;; esac; done
        echo '"bye"' >/dev/stderr"""
    draw = small_draw(task={"episodes": 2, "max_episode_steps": 2})
    result = play_files(tmp_path, shell(script), draw)
    *steps, bye = map(json.loads, result.output.splitlines())
    assert [(step["reward"], [k for k, v in step.items() if v is True]) for step in steps] == [
        (0, ["first", "new_trial"]),
        (-1, []),
        (-1, ["truncated"]),
        (0, ["first"]),
        (-1, []),
        (-1, ["truncated", "done"]),
    ]
    assert (bye, result.outcome.trial_scores.item(), result.steps) == ("bye", -4, 5)


@pytest.mark.parametrize(
    ("script", "failure", "says"),
    [
        ("echo Starting", "invalid_action", "print everything else to standard error"),
        ("echo NaN", "invalid_action", "NaN"),
        ("echo '[1, 2]'", "invalid_action", "shape"),
        ("echo '{\"action\": 1}'", "invalid_action", "must be numbers"),
        ("echo 99999999999999999999999", "invalid_action", "must be numbers"),
        ("printf '\\377\\n'", "invalid_action", "expected an action as JSON"),
        ("head -c 4000 /dev/zero | tr '\\0' '['; echo", "invalid_action", "as JSON"),
        ("head -c 1000000 /dev/zero", "invalid_action", "longer than"),
        ("printf 'a\\0\\377' >&2; kill -SEGV $$", "error", "a?�The agent ended (signal 11"),
        ("exec <&- >&- 2>&-; sleep 20", "timeout", "more than 1 s"),
        ("yes 1 | head -n 100000; sleep 20", "timeout", "more than 1 s"),
        ("for i in $(seq 20); do sleep 20 & done", "process_limit", "limit of 8"),
    ],
)
def test_a_bad_program_loses_its_lane(script, failure, says, tmp_path):
    draw = small_draw(
        task={"episodes": 200}, processes=8, **{"wall_seconds": 1} if failure == "timeout" else {}
    )
    result = play_files(tmp_path, shell(script), draw)
    assert result.failure == failure, result
    assert says in result.output + result.error


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"agent.toml": 'command = ["no-such-program"]'}, "Cannot run 'no-such-program'"),
        ({"agent.toml": 'command = ["a"]', "a": "#!/bin/sh\r\n"}, "Windows line endings"),
        ({"agent.toml": 'agent = "sarsaa"'}, "did you mean 'sarsa'?"),
        ({"a.py": "import nothing\ndef f(o): ..."}, 'File "/agent/a.py", line 1'),
        ({"a.py": "def f(o): raise ValueError('a\\0b')"}, "ValueError: a?b"),
        ({"a.py": "def f(o): raise KeyboardInterrupt"}, "KeyboardInterrupt"),
        ({"a.py": "def f(o): raise ValueError('long' * 10**6)"}, "[...]"),
    ],
)
def test_an_agent_that_cannot_start_is_at_fault_and_is_told_why(files, says, tmp_path):
    result = play_files(tmp_path, files)
    assert result.failure == "error"
    assert says in result.output + result.error


def test_a_submission_cannot_take_the_place_of_the_runners_modules(tmp_path):
    files = dict.fromkeys(["json.py", "sitecustomize.py", "numpy/__init__.py"], "raise SystemExit")
    files |= {"agent.toml": 'agent = "src.mine:f"', "weights": "1"}
    files["src/mine.py"] = "def f(o): return int(open('weights').read())"
    assert play_files(tmp_path, files).failure is None


def test_a_sandbox_that_does_not_start_is_the_platforms_fault(tmp_path):
    broken = replace(real_sandbox(), python="/nowhere/python")
    with pytest.raises(SandboxUnavailable, match="/nowhere/python"):
        play_files(tmp_path, shell(ANSWER_ALL), sandbox=broken)


def test_numpy_scipy_and_numba_work_under_the_default_limits_on_one_thread(tmp_path):
    source = """
import numba, numpy as np, os, scipy.linalg

@numba.njit(cache=True)
def double(x):
    return 2 * x

def agent(observation):
    assert numba.config.NUMBA_NUM_THREADS == 1
    answer = scipy.linalg.solve(np.eye(200) @ np.eye(200), np.ones(200))[0]
    assert len(os.listdir("/proc/self/task")) == 1
    return double(answer)
"""
    result = play_files(tmp_path, {"a.py": source})
    assert result.failure is None, result.error


def test_an_agent_may_use_a_pool_of_processes(tmp_path):
    source = """
import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
def agent(observation): return 1
"""
    result = play_files(tmp_path, {"a.py": source})
    assert (result.failure, result.output) == (None, "[1, 2]\n")


def test_forks_that_share_memory_are_charged_for_it_once(tmp_path):
    source = """
import os, time
table = b"x" * (90 * 2**20)
for _ in range(4):
    if not os.fork():
        time.sleep(20)
        os._exit(0)
time.sleep(0.4)
def agent(observation): return 1
"""
    assert play_files(tmp_path, {"a.py": source}, small_draw(memory_mb=256)).failure is None


def test_time_without_a_core_is_not_charged(tmp_path):
    result = play_files(tmp_path, shell(f"sleep 0.8; {ANSWER_ALL}"), small_draw(cpu_seconds=0.2))
    assert result.failure is None


def test_cpu_time_counts_children_that_have_ended(tmp_path):
    spin = "perl -e '1 while (times)[0] + (times)[1] < 0.15'"
    result = play_files(tmp_path, shell(f"{spin}; {spin}; {ANSWER_ALL}"))
    assert 0.28 <= result.cpu_seconds < 0.6


def test_an_agent_that_neither_answers_nor_computes_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr("blindtrial_eval.isolation.watchdog.STUCK_SECONDS", 0.3)
    result = play_files(tmp_path, shell("sleep 20"))
    assert (result.failure, "neither answered" in result.error) == ("timeout", True)


def test_an_agent_that_answers_ahead_is_still_held_to_its_limits(tmp_path):
    script = "read opening; yes 1 | head -n 2000; while read step; do echo $step >&2; done"
    draw = small_draw(task={"episodes": 90}, output_kb=1)
    assert play_files(tmp_path, shell(script), draw).failure == "output_limit"


def test_a_score_stands_whatever_the_agent_does_after_its_last_action(tmp_path):
    script = f"{ANSWER_ALL}; yes | head -c 100000 >&2; exit 1"
    result = play_files(tmp_path, shell(script), small_draw(output_kb=1))
    assert (result.failure, result.error, len(result.output)) == (None, None, 1024)


def test_sandboxes_do_not_use_up_each_others_processes(tmp_path, mark):
    files, draw = shell(f"sleep {mark} & sleep {mark} & wait"), small_draw(processes=3)
    sandbox, over = real_sandbox(), []
    with ThreadPoolExecutor(3) as pool:
        lanes = [
            pool.submit(play_files, tmp_path, files, draw, sandbox, cancelled=lambda: bool(over))
            for _ in range(3)
        ]
        try:
            wait_until(lambda: len(sleepers(mark)) == 6)
            assert 0 not in {sleeper.uids().real for sleeper in sleepers(mark)}
        finally:
            over.append(True)
    assert [type(lane.exception()) for lane in lanes] == [LaneCancelled] * 3
    assert not sleepers(mark)


def test_a_quick_agent_shares_a_core_with_its_engine_until_the_lane_ends(tmp_path):
    source = """
import os
def agent(observation):
    assert len(os.sched_getaffinity(0)) > 1, "paired"
    return 1
"""
    before = os.sched_getaffinity(0)
    result = play_files(tmp_path, {"a.py": source}, small_draw(task={"episodes": 10_000}))
    assert result.error.endswith("paired")
    assert os.sched_getaffinity(0) == before


def test_nothing_outlives_its_lane(tmp_path, mark):
    me = psutil.Process()
    before = set(me.children())
    script = f"(setsid sleep {mark} &); until grep -qs '^sleep$' /proc/*/comm; do :; done"
    assert play_files(tmp_path, shell(f"{script}; {ANSWER_ALL}")).failure is None
    assert not sleepers(mark)
    assert set(me.children()) <= before


def test_nothing_outlives_its_worker(tmp_path, mark):
    real_sandbox()
    code = f"""
from pathlib import Path
from blindtrial_eval.hosted.sandbox import HostedSpec, Manifest, find_sandbox
manifest = Manifest(command=["sh", "-c", "setsid sleep {mark}"])
agent = find_sandbox().start(Path.cwd(), HostedSpec(), manifest)
agent.begin()
agent.read(1)
"""
    tmp_path.chmod(0o755)
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as worker:
        try:
            wait_until(lambda: sleepers(mark))
        finally:
            worker.send_signal(signal.SIGKILL)
    wait_until(lambda: not sleepers(mark))


def test_an_agent_has_no_privilege_and_sees_no_more_of_the_checkout_than_it_needs(tmp_path):
    checkout = Path(__file__).parents[3]
    script = f"""exec 3>&1 >&2
        grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\\t'
        ls /blindtrial; find /blindtrial -name 'step*.nbc'; ls /proc/self/fd | wc -l
        for path in {checkout}/tests {checkout}/server /etc/shadow /sys; do ls -d $path; done 2>&-
        for path in / /dev /usr /blindtrial /proc/1/mem; do test -w $path && echo $path; done
        unshare --user true 2>&- && echo nested
        exec >&3; {ANSWER_ALL}"""
    assert play_files(tmp_path, shell(script)).output.split() == [
        *("CapEff:0000000000000000", "NoNewPrivs:1", "Seccomp:2"),
        *("blindtrial", "blindtrial_envs", "blindtrial_eval"),
        "5",  # the standard three, the script's own, and the listing's
    ]
