"""The first process of a template's sandbox. It makes copies of the template, one at a time.

It starts as a supervisor does, and at the fork point sends "ready 0". For each copy it is then
sent a byte with four descriptors: three pipes, and the control socket of the copy's own first
process. It is sent nothing else, and holds those only until that process has them.

Its capabilities put it out of the template's reach, and no copy can see either of them.
"""

import mmap
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from blindtrial_eval.isolation import libc, supervisor
from blindtrial_eval.isolation.errors import NotForkable
from blindtrial_eval.isolation.forking import inspection, namespaces
from blindtrial_eval.isolation.forking.injection import StoppedProcess
from blindtrial_eval.isolation.mounts import AGENT_FOLDER
from blindtrial_eval.isolation.tracer import Tracer

_IDLE_SECONDS = 60
_LOOK_SECONDS = 0.5
_SAME_PARENT = 0x8000
_SET_DUMPABLE = 4
_PATH_BYTES = 4096


def supervise_template(run: Callable[[], None]) -> NoReturn:
    """Call `run` as `supervise` would, and copy it as it is when it calls `fork_point`."""
    control = socket.socket(fileno=int(sys.argv[1]))
    streams = inspection.streams_of(os.getpid())
    tracer = supervisor.start(control.fileno(), run, namespaces.confine_template)
    supervisor.report(control.fileno(), tracer.endings(until_fork_point=True))
    if not tracer.at_fork_point:
        supervisor.wait_for_end()
    try:
        # It would pass such a limit on to its copies, whose tracers would not know.
        if tracer.may_signal:
            raise NotForkable("It has set a timer or a limit, or sent a signal.")
        forker = _Forker(streams)
        control.sendall(b"ready 0\n")
        while _is_asked(control):
            forker.serve(socket.recv_fds(control, 1, 4)[1])
    except (NotForkable, OSError) as error:
        print(error, file=sys.stderr)
        control.sendall(b"refused 0\n")
    os._exit(0)


def _is_asked(control: socket.socket) -> bool:
    """Wait for a request. A template ends once its folder is deleted, or nobody uses it."""
    for _ in range(int(_IDLE_SECONDS / _LOOK_SECONDS)):
        if select.select([control], [], [], _LOOK_SECONDS)[0]:
            return bool(control.recv(1, socket.MSG_PEEK))
        if not any(Path(AGENT_FOLDER).iterdir()):
            break
    return False


class _Forker:
    def __init__(self, streams: list[str]) -> None:
        pid = supervisor.AGENT_ID
        inspection.check_template(pid)
        self._held = inspection.descriptors(pid, streams)
        self._folder = bytes(Path(f"/proc/{pid}/cwd").readlink())
        self._template = StoppedProcess.after_its_call(pid)
        if self._template.call("alarm", 0):
            raise NotForkable("It has set an alarm.")
        namespaces.freeze_scratch()

    def serve(self, passed: list[int]) -> None:
        """Make one copy, and return when its sandbox has ended."""
        ours, theirs = supervisor.control_pair()
        with ours:
            with theirs:
                if not (maker := os.fork()):
                    _become_first(passed, theirs.fileno())
            for fd in passed:
                os.close(fd)
            os.waitpid(maker, 0)
            first = supervisor.await_first(ours)
            copy = self._copy_into(first)
            inspection.check_copy(copy.pid, first, supervisor.AGENT_ID, self._held)
            copy.hand_over()
            ours.sendall(b"!")
        os.waitpid(first, 0)

    def _copy_into(self, first: int) -> StoppedProcess:
        """One fork enters the namespaces, its child is born in them, and its child is orphaned."""
        outer = self._template.fork(_SAME_PARENT)
        outer.call("setns", outer.call("pidfd_open", first, 0), namespaces.ALL_NAMESPACES)
        private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        page = outer.call("mmap", 0, _PATH_BYTES, mmap.PROT_READ, private, -1, 0)

        def place(data: bytes) -> int:
            outer.write(page, data + b"\0")
            return page

        for capability in namespaces.capabilities():
            outer.call("prctl", namespaces.DROP_FROM_BOUNDS, capability)
        outer.call("capset", place(namespaces.NO_CAPABILITIES), page + 8)
        outer.call("chdir", place(self._folder))
        outer.call("close_range", 0, 2**32 - 1, 0)
        for number, stream, flags in self._held:
            path = os.devnull if stream is None else f"/proc/1/fd/{stream}"
            if (opened := outer.call("open", place(path.encode()), flags)) != number:
                outer.call("dup3", opened, number, flags & os.O_CLOEXEC)
                outer.call("close", opened)
        outer.call("munmap", page, _PATH_BYTES)
        inner = outer.fork(_SAME_PARENT)
        outer.kill()
        copy = inner.fork()
        inner.kill()
        copy.call("setsid")
        return copy


def _become_first(passed: list[int], forker: int) -> NoReturn:
    """Make a copy's namespaces, and supervise it there. It waits for the caller's orders."""
    try:
        for number, fd in enumerate(passed[:3]):
            os.dup2(fd, number)
        control = passed[3]
        for fd in inspection.numbered("/proc/self/fd") - {0, 1, 2, control, forker}:
            os.closerange(fd, fd + 1)
        namespaces.enter_namespaces()
        if os.fork():
            os._exit(0)
        namespaces.furnish_namespaces()
        os.write(forker, b"!")
        if not os.read(forker, 1):
            os._exit(0)
        for fd in (0, 1, forker):
            os.close(fd)
        libc.call("prctl", _SET_DUMPABLE, 0)  # its memory was the forker's, which served others
        os.waitpid(supervisor.AGENT_ID, os.WUNTRACED)
        tracer = Tracer(supervisor.AGENT_ID)
        supervisor.await_orders(control)
        os.kill(supervisor.AGENT_ID, signal.SIGCONT)
        supervisor.report(control, tracer.endings())
        supervisor.wait_for_end()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
