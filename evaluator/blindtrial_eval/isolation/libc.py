"""Calls for which Python has no function of its own."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    passed = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(_libc, function)(*passed)
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result
