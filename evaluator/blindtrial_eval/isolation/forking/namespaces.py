"""Gives a copy what bubblewrap gives a fresh sandbox, within the sandbox of its template."""

import fcntl
import os
import shutil
import socket
import stat
import struct
from pathlib import Path

from blindtrial_eval.isolation import libc
from blindtrial_eval.isolation.errors import NotForkable
from blindtrial_eval.isolation.mounts import SCRATCH

_MOUNTS = 0x20000
# With cgroups, host name, IPC, users, processes and network.
ALL_NAMESPACES = _MOUNTS | 0x7E000000
DROP_FROM_BOUNDS = 24
# For capset: a header, and at its ninth byte three empty sets.
NO_CAPABILITIES = struct.pack("Ii24x", 0x20080522, 0)
_READ_ONLY, _NO_SUID_OR_DEVICES, _NO_PROGRAMS, _AGAIN, _BIND, _RECURSIVE = 1, 6, 8, 32, 4096, 16384
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def capabilities() -> range:
    return range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1)


def confine_template() -> None:
    """Called in the template, before its code: give up what only the forker may have."""
    libc.call("unshare", _MOUNTS)
    _give_up_power()


def freeze_scratch() -> None:
    libc.call("mount", 0, SCRATCH.encode(), 0, _AGAIN | _READ_ONLY | _NO_SUID_OR_DEVICES, 0)


def enter_namespaces() -> None:
    """The caller's next child is the first process in them."""
    user, group = os.getuid(), os.getgid()
    libc.call("unshare", ALL_NAMESPACES)
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def furnish_namespaces() -> None:
    """Called in their first process, which is left without any capability."""
    libc.call("mount", b"proc", b"/proc", b"proc", _NO_SUID_OR_DEVICES | _NO_PROGRAMS, 0)
    Path("/proc/sys/user/max_user_namespaces").write_text("0")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.chdir(SCRATCH)  # the template's, which the mount is about to cover
    room = os.statvfs(".")
    size = b"size=%d" % (room.f_blocks * room.f_frsize)
    libc.call("mount", b"tmpfs", SCRATCH.encode(), b"tmpfs", _NO_SUID_OR_DEVICES, size)
    _copy(Path(), Path(SCRATCH), Path().stat().st_dev)
    os.chdir("/")
    _give_up_power()


def _copy(source: Path, target: Path, scratch: int) -> None:
    """What the template left in its scratch space, and any library that is mounted in there."""
    found = source.lstat()
    if stat.S_ISDIR(found.st_mode):
        target.mkdir(exist_ok=True)
    if found.st_dev != scratch:
        if not target.exists():
            target.touch()
        libc.call("mount", bytes(source), bytes(target), 0, _BIND | _RECURSIVE, 0)
    elif stat.S_ISDIR(found.st_mode):
        for entry in reversed(list(source.iterdir())):  # listed newest first
            _copy(entry, target / entry.name, scratch)
        shutil.copystat(source, target)
    elif stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK) and found.st_nlink == 1:
        shutil.copy2(source, target, follow_symlinks=False)
    else:
        raise NotForkable("Its scratch space holds more than plain files.")


def _give_up_power() -> None:
    flags = _AGAIN | _BIND | _READ_ONLY | _NO_SUID_OR_DEVICES | _NO_PROGRAMS
    libc.call("mount", 0, b"/proc", 0, flags, 0)
    for capability in capabilities():
        libc.call("prctl", DROP_FROM_BOUNDS, capability)
    libc.call("capset", NO_CAPABILITIES, NO_CAPABILITIES[8:])
