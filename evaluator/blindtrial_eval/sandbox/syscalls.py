"""A seccomp filter: system calls that an agent is told do not exist.

They would hold memory that no process is charged for, keep data beyond the lane, reach into the
sandbox's first process, or open parts of the kernel that no agent needs.
"""

import errno
import struct

# For each machine: its AUDIT_ARCH, and its column below.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

DENIED = {
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    "mq_open": (240, 180),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "syslog": (103, 116),
}
_SOCKET = (41, 198)
# Unix, IPv4, IPv6 and netlink end at the network namespace. Others, such as vsock, do not.
_FAMILIES = (1, 2, 10, 16)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT = 0, 4, 16
_X32 = 0x40000000
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_DENY = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)


def seccomp_filter(machine: str) -> bytes:
    """Classic BPF. An instruction is: what, how many to skip if so, how many if not, a value."""
    arch, column = MACHINES[machine]
    program = [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, 1, 0, arch), _DENY]
    program += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _DENY]
    for numbers in DENIED.values():
        program += [(_IF_EQUAL, 0, 1, numbers[column]), _DENY]
    program += [(_IF_EQUAL, 1, 0, _SOCKET[column]), _ALLOW, (_LOAD, 0, 0, _FIRST_ARGUMENT)]
    for family in _FAMILIES:
        program += [(_IF_EQUAL, 0, 1, family), _ALLOW]
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in [*program, _DENY])
