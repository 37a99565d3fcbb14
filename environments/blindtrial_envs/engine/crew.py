"""Shares each step of a compiled domain between threads, for as long as that is the quicker way.

Each thread has a fixed part of the lanes. No lane depends on another, so the results are those of
one thread. A step may take only microseconds, which is less than handing over the GIL does, so
the threads meet inside compiled code, at the plain locks of Python's C API.
"""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from time import perf_counter
from types import FunctionType
from typing import Any

import llvmlite.binding
import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from blindtrial_envs.compiling import compile_loop, kernel
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.records import Arrays, record_types
from blindtrial_envs.engine.stepping import step_loop

_MOST_THREADS = 8
_LEAST_PART_SECONDS = 15e-6
# A waiting thread tries its lock this often before it sleeps: for some tens of microseconds.
_TRIES = 2000
# Seconds of stepping: to time one thread, to time the crew, and to wait after the crew has lost.
_FIRST_SPELL, _CREW_SPELL, _BUSY_SPELL = 0.01, 0.1, 0.5

# Whoever takes `go` plays the part. `bell` wakes its thread, which ends once it is `closed`.
_LOCKS = "go", "done", "bell"
_PART = np.dtype([(name, "i8") for name in ("first", "last", "playing", "closed", *_LOCKS)])


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    function = ctypes.CFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))
    llvmlite.binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return function


_allocate = _c_function("PyThread_allocate_lock", ctypes.c_void_p)
_free = _c_function("PyThread_free_lock", None, ctypes.c_void_p)
_acquire = _c_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_release = _c_function("PyThread_release_lock", None, ctypes.c_void_p)
# The same two, for kernels.
_ACQUIRE = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_RELEASE = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))


class Crew:
    """Stands in for `alone`, the engine's loop over these arrays. `close` ends its threads."""

    def __init__(
        self, domain: Domain, arrays: Arrays, alone: Callable[..., int], cores: int
    ) -> None:
        self._domain, self._arrays, self._alone = domain, arrays, alone
        self._most = min(cores, _MOST_THREADS, len(arrays.lanes))
        self._threads: list[threading.Thread] = []
        self._error: Exception | None = None
        self._play = alone
        self._alone_seconds = 0.0
        self._spell, self._seconds, self._steps = _FIRST_SPELL, 0.0, 0

    def __call__(self, *buffers: NDArray[Any]) -> int:
        began = perf_counter()
        playing = self._play(*buffers)
        self._seconds += perf_counter() - began
        self._steps += 1
        if self._seconds > self._spell:
            self._choose(buffers)
        return playing

    def close(self) -> None:
        self._play, self._most = self._alone, 1
        while self._threads:
            part, thread = self._parts[len(self._threads)], self._threads.pop()
            part["closed"] = True
            _acquire(int(part["bell"]), 0)  # an open lock must not be released
            _release(int(part["bell"]))
            if thread.is_alive():  # one that starts later finds its part closed
                thread.join()
            for name in _LOCKS:
                _free(int(part[name]))

    def _choose(self, buffers: tuple[NDArray[Any], ...]) -> None:
        """Other work may have the cores, and a crew is then slower than one thread."""
        mean, self._seconds, self._steps = self._seconds / self._steps, 0.0, 0
        if self._play is self._alone:
            self._alone_seconds, self._spell = mean, _CREW_SPELL
            if (size := min(self._most, int(mean / _LEAST_PART_SECONDS))) > 1:
                if not self._threads:
                    self._start(size, buffers)
                self._play = self._together
        elif mean > self._alone_seconds:
            self._play, self._spell = self._alone, _BUSY_SPELL

    def _start(self, size: int, buffers: tuple[NDArray[Any], ...]) -> None:
        """The caller's thread takes the first part. This may compile."""
        self._buffers = tuple(np.empty_like(buffer) for buffer in buffers)
        self._parts = parts = np.zeros(size, _PART)
        bounds = np.arange(size + 1) * len(self._arrays.lanes) // size
        parts["first"], parts["last"] = bounds[:-1], bounds[1:]
        arguments = *self._arrays, *self._buffers, parts
        code = _crew_loop(self._domain).compile(tuple(map(typeof, (*arguments, 0))))
        self._take_part = partial(code, *arguments)
        for place in range(1, size):
            for name in _LOCKS:
                parts[place][name] = lock = _allocate()
                _acquire(lock, 1)
        # All are listed before any starts, so that `close` finds them after Ctrl-C.
        serving = partial(threading.Thread, target=self._serve, name="blindtrial-crew", daemon=True)
        self._threads = [serving(args=[place]) for place in range(1, size)]
        for thread in self._threads:
            with suppress(RuntimeError):  # the system has none to spare, so the caller plays on
                thread.start()

    def _serve(self, place: int) -> None:
        try:
            self._take_part(place)
        except Exception as error:  # a kernel's own, for the caller's thread to raise
            self._error = error
            _release(int(self._parts[place]["done"]))

    def _together(self, actions: Any, observations: Any, rewards: Any, flags: Any) -> int:
        own = self._buffers
        own[0][:] = actions
        playing: int = self._take_part(0)
        if self._error:
            raise self._error
        observations[:], rewards[:], flags[:] = own[1:]
        return playing


@kernel
def _is_soon_open(lock: int) -> bool:
    tries = 0
    while tries < _TRIES and not _ACQUIRE(lock, 0):
        tries += 1
    return tries < _TRIES


_step_lanes: Any = None  # each domain's copy of `_take_part` has its own


def _take_part(
    lanes: Any,
    thetas: Any,
    rules: Any,
    scores: Any,
    curves: Any,
    probes: Any,
    actions: Any,
    observations: Any,
    rewards: Any,
    flags: Any,
    parts: Any,
    place: int,
) -> int:
    """With `place` 0, take one step of all lanes. With another, serve until told to end."""
    arrays = lanes, thetas, rules, scores, curves, probes, actions, observations, rewards, flags
    own = parts[place]
    if place:
        while not own.closed:
            if _is_soon_open(own.go):
                own.playing = _step_lanes(own.first, own.last, *arrays)
                _RELEASE(own.done)
            else:
                _ACQUIRE(own.bell, 1)
        return 0

    for i in range(1, len(parts)):
        other = parts[i]
        _RELEASE(other.go)
        _ACQUIRE(other.bell, 0)
        _RELEASE(other.bell)
    playing: int = _step_lanes(own.first, own.last, *arrays)
    for i in range(1, len(parts)):
        other = parts[i]
        if _ACQUIRE(other.go, 0):  # its thread has not come, so do not wait for it
            playing += _step_lanes(other.first, other.last, *arrays)
        else:
            if not _is_soon_open(other.done):
                _ACQUIRE(other.done, 1)
            playing += other.playing
    return playing


@cache
def _crew_loop(domain: Domain) -> Any:
    # Not a closure: Numba's cache would miss, since it tells compiled functions apart by chance.
    names = globals() | {"_step_lanes": step_loop(domain)}
    copy = FunctionType(_take_part.__code__, names)
    return compile_loop(copy, nogil=True, layout=record_types(domain))
