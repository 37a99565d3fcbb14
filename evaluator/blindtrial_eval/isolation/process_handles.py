"""A handle on a process, which unlike its id can never come to mean another.

Conda builds Python without `os.pidfd_open`, so the system calls are made by number. The numbers
are the same on every machine.
"""

import ctypes
import os
import signal

_PIDFD_OPEN, _PIDFD_SEND_SIGNAL = 434, 424


def open_handle(pid: int) -> int:
    """A descriptor that is not inherited, and becomes readable when the process has ended."""
    return _call(_PIDFD_OPEN, pid, 0)


def send_kill(handle: int) -> None:
    _call(_PIDFD_SEND_SIGNAL, handle, signal.SIGKILL, 0, 0)


def _call(*arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result
