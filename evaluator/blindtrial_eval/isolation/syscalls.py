"""Two seccomp filters: one for the whole sandbox, and one more for the agent's processes.

Denied calls are said not to exist. They would hold memory that no process is charged for, keep
data beyond the lane, reach into the sandbox's first process, open parts of the kernel that no
agent needs, or let an agent kill itself unseen. Traced calls are shown to the first process, which
must know whether a signal can have come from the agent.
"""

import errno
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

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
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "syslog": (103, 116),
    # A filter cannot see the target or the signal of these. Libraries fall back on kill and clone.
    "pidfd_send_signal": (424, 424),
    "clone3": (435, 435),
    # A filter with a listener of the agent's own would outrank the tracing.
    "seccomp": (317, 277),
}
_NUMBERS = DENIED | {
    "socket": (41, 198),
    "ptrace": (101, 117),
    "clone": (56, 220),
    "unshare": (272, 97),
    "fcntl": (72, 25),
    "prctl": (157, 167),
    "setrlimit": (160, 164),
    "prlimit64": (302, 261),
    "timer_create": (222, 107),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
}
# Each call that sends a signal, and which argument that is. The first argument is the target.
SENDERS = {"kill": 1, "tkill": 1, "tgkill": 2, "rt_sigqueueinfo": 1, "rt_tgsigqueueinfo": 2}
# SIGINT, SIGQUIT and SIGTERM. Numbers, because this is imported on other systems too.
STOP_REQUESTS = (2, 3, 15)
_SIGKILL, _SIGCHLD = 9, 17
# Unix, IPv4, IPv6 and netlink end at the network namespace. Others, such as vsock, do not.
_FAMILIES = (1, 2, 10, 16)
_F_SETSIG, _PR_SET_PDEATHSIG = 10, 1
# No option of prctl: the call only tells the tracer that a template may be copied from here.
FORK_POINT = 0x464F524B
_NEW_USERS, _UNTRACED = 0x10000000, 0x800000
# RLIMIT_CPU and RLIMIT_RTTIME, which the kernel enforces with SIGKILL.
_FATAL_LIMITS = (0, 15)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16
_X32 = 0x40000000
_ALLOW, _TRACE, _DENY = 0x7FFF0000, 0x7FF00000, 0x00050000 | errno.ENOSYS

# Classic BPF. An instruction is: what, how many to skip if so, how many if not, a value.
_Instruction = tuple[int, int, int, int]


class _Argument(NamedTuple):
    """Holds if half of an argument, the lower by default, is one of `values` once masked."""

    position: int
    values: Sequence[int]
    mask: int = 0xFFFFFFFF
    half: int = 0


def sandbox_filter(machine: str) -> bytes:
    rules = [_rule(machine, name, _DENY) for name in DENIED]
    rules.append(_rule(machine, "socket", _ALLOW, _Argument(0, _FAMILIES)))
    rules.append(_rule(machine, "socket", _DENY))
    return _program(machine, rules)


def agent_filter(machine: str) -> bytes:
    """Of the rules for one call, the first that fits decides."""
    sent = (_SIGKILL, *STOP_REQUESTS)
    only_reads = _Argument(2, [0]), _Argument(2, [0], half=1)
    rules = [
        _rule(machine, "ptrace", _DENY),
        # A template's sandbox allows user namespaces, but only to its first process.
        _rule(machine, "unshare", _DENY, _Argument(0, [_NEW_USERS], mask=_NEW_USERS)),
        # A child may choose the signal that its parent gets when it ends, and so may a pipe.
        _rule(
            machine,
            "clone",
            _ALLOW,
            _Argument(0, (0, _SIGCHLD), mask=0xFF | _NEW_USERS | _UNTRACED),
        ),
        _rule(machine, "clone", _DENY),
        _rule(machine, "fcntl", _DENY, _Argument(1, [_F_SETSIG]), _Argument(2, sent)),
        # A limit set on another process could end the first one.
        _rule(machine, "prlimit64", _ALLOW, *only_reads),
        _rule(machine, "prlimit64", _TRACE, _Argument(0, [0]), _Argument(1, _FATAL_LIMITS)),
        _rule(machine, "prlimit64", _ALLOW, _Argument(0, [0])),
        _rule(machine, "prlimit64", _DENY),
        _rule(machine, "setrlimit", _TRACE, _Argument(0, _FATAL_LIMITS)),
        _rule(machine, "timer_create", _TRACE),
        _rule(machine, "prctl", _TRACE, _Argument(0, [_PR_SET_PDEATHSIG, FORK_POINT])),
        *(_rule(machine, name, _TRACE, _Argument(at, sent)) for name, at in SENDERS.items()),
    ]
    return _program(machine, rules)


def call_names(machine: str) -> dict[int, str]:
    return {numbers[MACHINES[machine][1]]: name for name, numbers in _NUMBERS.items()}


def _rule(machine: str, call: str, verdict: int, *conditions: _Argument) -> list[_Instruction]:
    """Built from its end, since a test that fails skips all that follows it."""
    code = [(_RETURN, 0, 0, verdict)]
    for position, values, mask, half in reversed(conditions):
        load = [(_LOAD, 0, 0, _ARGUMENTS + 8 * position + 4 * half), (_AND, 0, 0, mask)]
        tests = [
            (_IF_EQUAL, left, 0 if left else len(code), value) for left, value in enumerate(values)
        ]
        code = [*load, *reversed(tests), *code]
    number = _NUMBERS[call][MACHINES[machine][1]]
    return [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, len(code), number), *code]


def _program(machine: str, rules: Iterable[list[_Instruction]]) -> bytes:
    deny = (_RETURN, 0, 0, _DENY)
    program = [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, 1, 0, MACHINES[machine][0]), deny]
    program += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), deny]
    program += [instruction for rule in rules for instruction in rule]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in program)
