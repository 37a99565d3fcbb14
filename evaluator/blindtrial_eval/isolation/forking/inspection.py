"""What a template may hold, and what a copy must be. All is asked of the kernel, through /proc.

A fork copies private memory. Whatever else it would share with the template, or lose, is refused.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from blindtrial_eval.isolation.errors import NotForkable
from blindtrial_eval.isolation.mounts import SCRATCH

_NAMESPACES = ("user", "mnt", "pid", "pid_for_children", "net", "ipc", "uts", "cgroup")
_CAPABILITIES = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
# In smaps: writes reach others, and left out of a fork.
_UNCOPIED = {b"sh", b"dc"}
_LARGE_FILE = 0o100000  # which opening always adds


class Descriptor(NamedTuple):
    """`stream` is which of the sandbox's three pipes it leads to, or None for /dev/null."""

    number: int
    stream: int | None
    flags: int


def streams_of(pid: int) -> list[str]:
    return [_link(pid, f"fd/{number}") for number in range(3)]


def descriptors(pid: int, streams: Sequence[str]) -> list[Descriptor]:
    """Those that can be opened anew for a copy. There must be no others."""
    found = []
    for number in sorted(numbered(f"/proc/{pid}/fd")):
        target = _link(pid, f"fd/{number}")
        if target not in (*streams, os.devnull):
            raise NotForkable("It holds a file, a pipe or a socket open.")
        flags = int(_fields(f"/proc/{pid}/fdinfo/{number}")["flags"], 8) | _LARGE_FILE
        found.append(
            Descriptor(number, None if target == os.devnull else streams.index(target), flags)
        )
    return found


def check_template(pid: int) -> None:
    """Nothing can change meanwhile: any other process is traced, and stops at its next fork."""
    status, ours = _status(pid), _status(os.getpid())
    if status["Threads"] != "1":
        raise NotForkable("It has threads.")
    if numbered("/proc") != {os.getpid(), pid}:
        raise NotForkable("It has started other processes.")
    # A filter of its own could feign the success of our calls.
    if int(status["Seccomp_filters"]) != int(ours["Seccomp_filters"]) + 1:
        raise NotForkable("It filters its own calls.")
    if not Path(f"/proc/{pid}/exe").samefile("/proc/self/exe"):
        raise NotForkable("It has become another program.")
    device = Path(SCRATCH).stat().st_dev
    scratch = b"%02x:%02x" % (os.major(device), os.minor(device))
    for line in Path(f"/proc/{pid}/smaps").read_bytes().split(b"\n"):
        if line.startswith(b"VmFlags:"):
            if not _UNCOPIED.isdisjoint(line.split()):
                raise NotForkable("It has memory that a fork would share, or lose.")
        elif line and not line[:1].isupper():
            _, _, _, disk, _, *name = line.split(maxsplit=5)
            if disk == scratch or (name and not name[0].startswith((b"/", b"["))):
                raise NotForkable("It has mapped a scratch file or a socket.")


def check_copy(pid: int, first: int, inner_id: int, held: list[Descriptor]) -> None:
    """It must be a powerless child of `first`, in its namespaces, and hold only its pipes."""
    status = _status(pid)
    confined = (
        all(
            _link(pid, f"ns/{n}") == _link(first, f"ns/{n}") != _link(1, f"ns/{n}")
            for n in _NAMESPACES
        )
        and not any(int(status[kind], 16) for kind in _CAPABILITIES)
        and (status["NoNewPrivs"], status["PPid"]) == ("1", str(first))
        and status["NSpid"].split() == status["NSsid"].split() == [str(pid), str(inner_id)]
        and Path(f"/proc/{pid}/root{SCRATCH}").samefile(f"/proc/{first}/root{SCRATCH}")
        and not Path(f"/proc/{pid}/root{SCRATCH}").samefile(SCRATCH)
        and descriptors(pid, streams_of(first)) == held
    )
    if not confined:
        raise NotForkable("Its copy is not confined.")


def numbered(folder: str) -> set[int]:
    return {int(entry.name) for entry in Path(folder).iterdir() if entry.name.isdigit()}


def _link(pid: int, name: str) -> str:
    return str(Path(f"/proc/{pid}/{name}").readlink())


def _status(pid: int) -> dict[str, str]:
    return _fields(f"/proc/{pid}/status")


def _fields(path: str) -> dict[str, str]:
    # Split at line feeds alone: the kernel escapes no other character of a process's name.
    lines = Path(path).read_bytes().decode(errors="replace").split("\n")
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
