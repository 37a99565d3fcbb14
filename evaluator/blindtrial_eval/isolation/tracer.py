"""Follows the agent's processes with ptrace, to tell a kill from outside from one of its own.

A signal that can be caught names its sender, and one from outside the sandbox names nobody.
SIGKILL tells nothing, so it is judged by elimination: every call by which an agent can bring it on
is either denied or shown to the tracer first (`syscalls.py`). In doubt it is the agent's,
because a retry would be a second try at the lane. Steps make no traced call, so they cost nothing.
"""

import ctypes
import os
import signal
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from blindtrial_eval.isolation import libc
from blindtrial_eval.isolation.syscalls import (
    FORK_POINT,
    SENDERS,
    STOP_REQUESTS,
    agent_filter,
    call_names,
)

_CONTINUE, _EVENT_MESSAGE, _SIGNAL_INFO = 7, 0x4201, 0x4202
_SEIZE, _LISTEN, _CALL_INFO = 0x4206, 0x4208, 0x420E
_FORK, _VFORK, _CLONE, _EXEC, _EXIT, _SECCOMP, _STOP = 1, 2, 3, 4, 6, 7, 128
_OPTIONS = sum(1 << event for event in (_FORK, _VFORK, _CLONE, _EXEC, _EXIT, _SECCOMP))
THREADS_TOO = 0x40000000
_PR_SET_SECCOMP, _FILTER_MODE = 22, 2
_SI_USER = 0
# From siginfo_t: the code and the sender. From ptrace_syscall_info: the number and three ints.
_SIGNAL = struct.Struct("=8xi4xi")
_CALL = struct.Struct("=24xQi4xi4xi4x")
_INFO_BYTES = 256


class Ending(NamedTuple):
    """`status` is an exit status, or minus a signal."""

    status: int
    from_outside: bool


def show_calls_to_tracer() -> None:
    """Called in the agent's process, before any of its code. Its children inherit the filter."""
    rules = agent_filter(os.uname().machine)
    code = ctypes.create_string_buffer(rules)
    program = ctypes.create_string_buffer(
        struct.pack("HP", len(rules) // 8, ctypes.addressof(code))
    )
    libc.call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program))


def fork_point() -> None:
    """In a template, each copy returns from here, and the template never. Elsewhere, nothing."""
    with suppress(OSError):
        libc.call("prctl", FORK_POINT)


class Tracer:
    def __init__(self, agent: int) -> None:
        libc.call("ptrace", _SEIZE, agent, 0, _OPTIONS)
        self.at_fork_point = False
        self._agent = agent
        self._names = call_names(os.uname().machine)
        # The signals that the agent may have sent to its own process, and to any of its processes.
        self._sent_to_agent: set[int] = set()
        self._sent_to_any: set[int] = set()

    @property
    def may_signal(self) -> bool:
        """Whether the agent has done anything that could end one of its processes."""
        return bool(self._sent_to_any)

    def endings(self, *, until_fork_point: bool = False) -> Iterator[Ending]:
        """The end of the agent's own process, and a kill from outside of any of its processes.

        The victim of a kill stays stopped, so what it was using can still be measured.
        """
        with suppress(ChildProcessError):
            while True:
                for thread, status in _events():
                    with suppress(ProcessLookupError):  # it has been killed since it stopped
                        if number := self._outside_signal(thread, status):
                            yield Ending(-number, from_outside=True)
                            return
                        if until_fork_point and self._is_fork_point(thread, status):
                            self.at_fork_point = True
                            return
                        if os.WIFSTOPPED(status):
                            self._resume(thread, status)
                        elif thread == self._agent:
                            yield Ending(os.waitstatus_to_exitcode(status), from_outside=False)

    def _outside_signal(self, thread: int, status: int) -> int | None:
        if not os.WIFSTOPPED(status):
            # Only the agent's id is still known for what it was, once a thread has gone.
            return self._outside_kill(status, in_agent=thread == self._agent)
        event, number = status >> 16, os.WSTOPSIG(status)
        if event == _EXIT:
            # Its files are still open, so nobody has seen it go and failed for that.
            return self._outside_kill(event_message(thread), in_agent=self._is_agent(thread))
        if event or number not in STOP_REQUESTS:
            return None
        nameless = _SIGNAL.unpack_from(ask(_SIGNAL_INFO, thread)) == (_SI_USER, 0)
        # The agent can make a signal look nameless, but only through a traced call.
        return number if nameless and number not in self._sent(self._is_agent(thread)) else None

    def _outside_kill(self, status: int, *, in_agent: bool) -> int | None:
        killed = status == signal.SIGKILL and signal.SIGKILL not in self._sent(in_agent)
        return signal.SIGKILL if killed else None

    def _sent(self, to_agent: bool) -> set[int]:
        return self._sent_to_agent if to_agent else self._sent_to_any

    def _resume(self, thread: int, status: int) -> None:
        event, number = status >> 16, os.WSTOPSIG(status)
        if event == _SECCOMP and not self._is_fork_point(thread, status):
            self._note_call(thread)
        if event == _STOP and number != signal.SIGTRAP:
            libc.call("ptrace", _LISTEN, thread, 0, 0)  # stopped by SIGSTOP, until SIGCONT
        else:
            libc.call("ptrace", _CONTINUE, thread, 0, 0 if event else number)

    def _is_fork_point(self, thread: int, status: int) -> bool:
        if thread != self._agent or status >> 16 != _SECCOMP:
            return False
        name, arguments = self._call_of(thread)
        return name == "prctl" and arguments[0] == FORK_POINT

    def _call_of(self, thread: int) -> tuple[str | None, list[int]]:
        call, *arguments = _CALL.unpack_from(ask(_CALL_INFO, thread, _INFO_BYTES))
        return self._names.get(call & 0xFFFFFFFF), arguments

    def _note_call(self, thread: int) -> None:
        name, arguments = self._call_of(thread)
        if name in SENDERS:
            numbers = {arguments[SENDERS[name]]}
            at_agent = self._may_reach_agent(thread, arguments[0])
        else:  # a timer, a limit or a parent's death, which strikes the caller or its children
            numbers, at_agent = {signal.SIGKILL, *STOP_REQUESTS}, self._is_agent(thread)
        # The agent's own filter may show the tracer any call, with any arguments.
        numbers &= {signal.SIGKILL, *STOP_REQUESTS}
        self._sent_to_any |= numbers
        if at_agent:
            self._sent_to_agent |= numbers

    def _may_reach_agent(self, sender: int, target: int) -> bool:
        """The agent leads its session and its group, and can leave neither."""
        if target == 0:
            return os.getsid(sender) == self._agent
        if target < 0:
            return target in (-1, -self._agent)
        try:
            status = Path(f"/proc/{target}/status").read_bytes()
        except OSError:
            return True  # a free id could be a new thread's by the time that the call is made
        return b"\nTgid:\t%d\n" % self._agent in status or b"\nTgid:\t0\n" in status

    def _is_agent(self, thread: int) -> bool:
        return os.access(f"/proc/{self._agent}/task/{thread}", os.F_OK)


def _events() -> list[tuple[int, int]]:
    """All that are waiting, so that busy threads cannot keep ended ones from being cleared away.

    Waiting for orphans too keeps their CPU time on the books.
    """
    events = [os.waitpid(-1, THREADS_TOO)]
    with suppress(ChildProcessError):
        while (event := os.waitpid(-1, THREADS_TOO | os.WNOHANG))[0]:
            events.append(event)
    return events


def ask(request: int, thread: int, size: int = 0) -> bytes:
    buffer = ctypes.create_string_buffer(_INFO_BYTES)
    libc.call("ptrace", request, thread, size, ctypes.addressof(buffer))
    return buffer.raw


def event_message(thread: int) -> int:
    return int.from_bytes(ask(_EVENT_MESSAGE, thread)[:4], "little")
