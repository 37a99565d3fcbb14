"""A kill from outside is the platform's fault. One that the agent brings on is its own."""

import signal
from functools import partial

import pytest

from blindtrial_envs.errors import BlindtrialError
from blindtrial_eval.hosted.lane import rehearse_submission
from tests.support.hosting import play_files, real_sandbox, small_draw, unpacked, write_files
from tests.support.kills import killing

KILL, TERM = signal.SIGKILL, signal.SIGTERM
# An agent checks where it is, so that it can only ever signal the sandbox's own processes.
START = """
import ctypes, fcntl, os, resource, signal, socket, struct, subprocess, threading, time
from signal import SIGKILL, SIGTERM
assert socket.gethostname() == "sandbox" and os.getppid() == 1
libc, me = ctypes.CDLL(None, use_errno=True), os.getpid()
x86 = os.uname().machine == "x86_64"

def call(*arguments):
    longs = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    if (result := libc.syscall(*longs)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result

def in_child(action):
    if not (child := os.fork()):
        action()
        os._exit(0)
    return os.waitpid(child, 0)[1]

def thread():
    (own := threading.Thread(target=time.sleep, args=(20,), daemon=True)).start()
    return own.native_id

def timer(number):
    event, made = struct.pack("qii48x", 0, number, 0), ctypes.c_int()
    call(222 if x86 else 107, 1, event, ctypes.byref(made))
    call(223 if x86 else 110, made.value, 0, struct.pack("4q", 0, 0, 0, 1000), 0)
    time.sleep(20)

def spin():
    while time.process_time() < 10: pass
"""


def submission(code, after=""):
    return {"a.py": f"{START}\n{code}\n{after}", "agent.toml": 'agent = "a.py:agent"'}


def program(code, after=""):
    """As a command, which starts ten times as fast as an agent, since it imports no NumPy."""
    return submission(code, after) | {"agent.toml": 'command = ["python3", "-S", "a.py"]'}


def lane(tmp_path, before="", form=program):
    return lambda waits: play_files(tmp_path, form(before, waits))


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        *(("agent", number) for number in (KILL, TERM, signal.SIGINT)),
        *((victim, number) for victim in ("bwrap", "inner bwrap") for number in (KILL, TERM)),
        ("first", KILL),
    ],
)
def test_a_kill_from_outside_is_the_platforms_fault(victim, number, tmp_path):
    with pytest.raises(BlindtrialError, match=r"killed.* from outside"):
        killing(lane(tmp_path, form=submission if victim == "agent" else program), victim, number)


@pytest.mark.parametrize(
    ("before", "number"),
    [
        ("signal.signal(SIGTERM, lambda *_: os._exit(143))", TERM),
        ("(child := subprocess.Popen(['sleep', '20'])).kill(); child.wait()", KILL),
        ("(child := subprocess.Popen(['sleep', '20'])).terminate(); child.wait()", TERM),
        ("thread(); resource.getrlimit(resource.RLIMIT_CPU)", KILL),
        # The host's OOM killer picks the largest process, which may be a wrapper's child.
        ("if child := os.fork(): os.waitpid(child, 0); os._exit(137)", KILL),
        ("if os.fork(): time.sleep(20)", KILL),
    ],
)
def test_it_is_the_platforms_fault_whatever_else_the_agent_does(before, number, tmp_path):
    with pytest.raises(BlindtrialError, match=f"signal {number:d}.* from outside"):
        killing(lane(tmp_path, before), "agent", number)


def test_a_rehearsal_that_is_killed_is_not_failed(tmp_path):
    def rehearse(waits):
        folder = unpacked(write_files(tmp_path / "agent", submission(waits)), tmp_path)
        spec = small_draw().competition
        task = spec.public_task(spec.tasks[0])
        return rehearse_submission(real_sandbox(), folder, task, spec.hosted, lambda: False)

    with pytest.raises(BlindtrialError, match="from outside"):
        killing(rehearse, "agent", KILL)


def test_an_agent_that_is_over_its_memory_when_it_is_killed_is_at_fault(tmp_path, monkeypatch):
    # Without the regular measurements, as when it grows between two of them.
    monkeypatch.setattr("blindtrial_eval.isolation.watchdog.Watchdog.is_due", lambda *_: False)
    grows = "import mmap; held = mmap.mmap(-1, 150 << 20)\n"
    grows += "for at in range(0, len(held), 4096): held[at] = 1"
    play = partial(play_files, tmp_path, draw=small_draw(memory_mb=128))
    result = killing(
        lambda waits: play(submission("", f"def agent(o): exec({grows + waits!r})")), "agent", KILL
    )
    assert result.failure == "memory_limit", result
    assert "more than 128 MiB" in result.error


def test_a_host_that_runs_out_of_memory_kills_agents_first(tmp_path):
    code = "print(open('/proc/self/oom_score_adj').read(), end='')"
    result = play_files(tmp_path, submission(code, "def agent(observation): return 1"))
    assert result.output == "1000\n"


NO_SUCH_CALL = "Function not implemented"


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("os.kill(me, SIGKILL)", "signal 9"),
        ("os.kill(me, SIGTERM)", "signal 15"),
        ("signal.raise_signal(SIGKILL)", "signal 9"),
        ("os.abort()", "signal 6"),
        ("os._exit(137)", "status 137"),
        ("os.kill(0, SIGKILL)", "signal 9"),
        ("os.killpg(me, SIGKILL)", "signal 9"),
        ("os.kill(thread(), SIGKILL)", "signal 9"),
        ("call(200 if x86 else 130, thread(), SIGKILL + (1 << 32))", "signal 9"),
        ("in_child(lambda: os.kill(me, SIGKILL))", "signal 9"),
        ("in_child(lambda: (os.setsid(), os.kill(-1, SIGKILL)))", "signal 9"),
        ("os._exit(in_child(lambda: os.kill(os.getpid(), SIGKILL)))", "status 9"),
        ("os._exit(in_child(lambda: timer(SIGKILL)))", "status 9"),
        ("timer(SIGKILL)", "signal 9"),
        ("timer(SIGTERM)", "signal 15"),
        ("resource.setrlimit(resource.RLIMIT_CPU, (1, 1)); spin()", "signal 9"),
        # These two make a signal that names no sender.
        ("call(129 if x86 else 138, me, SIGTERM, bytes(128))", "signal 15"),
        (
            "resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0)); signal.raise_signal(SIGTERM)",
            "signal 15",
        ),
        ("resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))", NO_SUCH_CALL),
        ("fcntl.fcntl(os.pipe()[0], fcntl.F_SETSIG, SIGKILL)", NO_SUCH_CALL),
        ("call(56 if x86 else 220, SIGKILL, 0, 0, 0, 0) or os._exit(0)", NO_SUCH_CALL),
        ("call(424, call(434, me, 0), SIGKILL, 0, 0)", NO_SUCH_CALL),
        ("call(101 if x86 else 117, 0x4206, 1, 0, 0)", NO_SUCH_CALL),
    ],
)
def test_an_agent_that_kills_itself_fails_its_lane(code, says, tmp_path):
    result = play_files(tmp_path, program(code, "time.sleep(20)"))
    assert result.failure == "error", result
    assert says in result.output + result.error


def test_an_agent_may_stop_continue_and_end_its_own_children(tmp_path):
    code = """
def sleeper(**options): return subprocess.Popen(["sleep", "20"], **options)
(a := sleeper()).kill()
(b := sleeper()).terminate()
os.killpg((c := sleeper(start_new_session=True)).pid, SIGKILL)
(d := sleeper()).send_signal(signal.SIGSTOP)
assert os.WIFSTOPPED(os.waitpid(d.pid, os.WUNTRACED)[1])
d.terminate(); d.send_signal(signal.SIGCONT)
late = subprocess.run(["timeout", "-s", "KILL", "0.01", "sleep", "20"])
for _ in range(300):
    (brief := threading.Thread()).start(); brief.join()
in_child(lambda: (thread(), os.execvp("true", ["true"])))
print([child.wait() for child in (a, b, c, d)], late.returncode)
def agent(observation): return 1
"""
    result = play_files(tmp_path, submission(code))
    assert (result.error, result.output) == (None, "[-9, -15, -9, -15] -9\n")
