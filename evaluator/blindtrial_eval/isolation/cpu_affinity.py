"""Keeps a quick agent on the same core as its engine.

The two only ever take turns, and waking another core for each turn costs more than the step.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from blindtrial_eval.isolation.usage import Usage

_WINDOW_SECONDS = 0.09
# A slower agent gains little, and may have a use for several cores.
_QUICK_STEPS_A_SECOND = 2000
# With less of the core than this, the pair is sharing it, and another may be free.
_OWN_CORE = 0.7


class CoreSharing:
    """Use it from the thread that steps the engine."""

    def __init__(self) -> None:
        self._cores = os.sched_getaffinity(0)
        self._paired = False
        self._last = (time.monotonic(), 0, time.thread_time())

    def review(self, steps: int, usage: Usage) -> None:
        now = (time.monotonic(), steps, time.thread_time() + usage.cpu_seconds)
        seconds, stepped, worked = (new - old for new, old in zip(now, self._last, strict=True))
        if seconds < _WINDOW_SECONDS:
            return
        self._last = now
        quick = stepped > _QUICK_STEPS_A_SECOND * worked and stepped > 0
        if not self._paired and quick:
            self._move({_current_core()}, usage.threads)
        elif self._paired and not (quick and worked > _OWN_CORE * seconds):
            self._move(self._cores, usage.threads)  # the kernel spreads the load for a while

    def close(self) -> None:
        if self._paired:
            self._move(self._cores, [])

    def _move(self, cores: set[int], threads: list[int]) -> None:
        self._paired = cores != self._cores
        for thread in (0, *threads):
            with suppress(OSError):
                os.sched_setaffinity(thread, cores)


def _current_core() -> int:
    return int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])
