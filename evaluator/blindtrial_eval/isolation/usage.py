"""What the processes of one sandbox are using, read from the host's /proc."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from blindtrial_eval.isolation.limits import KIB

_TICKS = os.sysconf("SC_CLK_TCK")
# What the kernel holds for a file in the scratch folder, however empty.
_FILE_BYTES = KIB
_ALL_PAGES = (b"RssAnon:", b"RssShmem:", b"VmSwap:")
_OWN_SHARE = (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")
_TEMPLATES_SHARE = (b"Pss_Anon:", b"Private_Dirty:")


@dataclass
class Usage:
    """`threads` holds the id of each of the agent's threads, in all its processes."""

    cpu_seconds: float = 0.0
    memory: int = 0
    threads: list[int] = field(default_factory=list)


class Meter:
    """Measures everything below `first`, the sandbox's first process, from now on."""

    def __init__(self, first: int, memory_limit: int) -> None:
        self._first = first
        self._memory_limit = memory_limit
        self._start = _ticks(first).family
        self._most = 0
        self._template: list[int] = []
        self._template_seconds = 0.0
        self._own: dict[tuple[int, int], int] = {}

    def continue_from(self, template: int, cpu_seconds: float) -> None:
        self._template, self._template_seconds = [template], cpu_seconds

    def read(self) -> Usage:
        ticks, processes, memory = 0, {}, {}
        for pid, threads in _family(self._first):
            with suppress(OSError):
                spent = _ticks(pid)
                ticks += spent.family
                if pid != self._first:
                    if spent.own:
                        self._own[pid, spent.born] = spent.own
                    processes[pid] = threads
                    memory[pid] = _memory(threads, "status", *_ALL_PAGES)
        if sum(memory.values()) > self._memory_limit:
            # Forks share pages. Counting each page once is slow, so it waits until it matters.
            for pid, threads in processes.items():
                with suppress(PermissionError):
                    memory[pid] = _memory(threads, "smaps_rollup", *_OWN_SHARE)
            # The kernel puts a part of their pages down to their template.
            held, alone = (_memory(self._template, "smaps_rollup", key) for key in _TEMPLATES_SHARE)
            memory[self._first] = max(held - alone, 0)
        # The first count misses children that nobody waited for, and the second those too brief
        # to be seen. Neither counts anything twice.
        self._most = max(self._most, ticks - self._start, sum(self._own.values()))
        threads = [thread for own in processes.values() for thread in own]
        seconds = self._template_seconds + self._most / _TICKS
        return Usage(seconds, sum(memory.values()) + self._file_memory(), threads)

    def _file_memory(self) -> int:
        try:
            scratch = os.statvfs(f"/proc/{self._first}/root/tmp")
        except OSError:
            return 0
        return (scratch.f_files - scratch.f_ffree) * _FILE_BYTES


class CpuClock:
    """The CPU seconds of everything below `first`, to the nanosecond.

    Only what a child used between the last reading and its end comes in the kernel's ticks.
    """

    def __init__(self, first: int) -> None:
        self._first = first
        self._own: dict[tuple[int, int], int] = {}
        self._seen = self._unseen = 0

    def __call__(self) -> float:
        own, reaped = {}, 0
        for pid, _ in _family(self._first):
            with suppress(OSError):
                ticks = _ticks(pid)
                if pid != self._first:
                    # As clock_getcpuclockid gives it, which Python lacks.
                    own[pid, ticks.born] = time.clock_gettime_ns(~pid << 3 | 2)
                reaped += (ticks.family - ticks.own) * 10**9 // _TICKS
        self._seen += sum(spent - self._own.get(key, 0) for key, spent in own.items())
        self._own |= own
        ended = self._seen - sum(own.values())
        self._unseen = max(self._unseen, reaped - ended)
        return (self._seen + self._unseen) / 10**9


def _family(first: int) -> Iterator[tuple[int, list[int]]]:
    """Each process with its threads, parents before children."""
    waiting, seen = [first], set()
    while waiting:
        if (pid := waiting.pop()) in seen:
            continue
        seen.add(pid)
        with suppress(OSError):
            tasks = list(Path(f"/proc/{pid}/task").iterdir())
            yield pid, [int(task.name) for task in tasks]
            for task in tasks:
                with suppress(OSError):
                    waiting += map(int, (task / "children").read_bytes().split())


class _Ticks(NamedTuple):
    """The CPU time of a process; `family` adds that of the children it has waited for."""

    own: int
    family: int
    born: int


def _ticks(pid: int) -> _Ticks:
    # The name in brackets is the agent's to choose.
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    times = [int(ticks) for ticks in fields[11:15]]
    return _Ticks(sum(times[:2]), sum(times), int(fields[19]))


def _memory(threads: list[int], file: str, *keys: bytes) -> int:
    """Any living thread tells of its whole process. The first may have ended before the rest."""
    for thread in threads:
        with suppress(FileNotFoundError, ProcessLookupError):
            lines = Path(f"/proc/{thread}/{file}").read_bytes().split(b"\n")
            if sizes := [int(line.split()[1]) for line in lines if line.startswith(keys)]:
                return sum(sizes) * KIB
    return 0
