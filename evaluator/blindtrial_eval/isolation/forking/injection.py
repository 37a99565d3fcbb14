"""Makes system calls in a process that ptrace has stopped, and runs none of its own code.

The registers and the calls' numbers are those of x86-64.
"""

import ctypes
import os
import signal
import struct
from typing import Self

from blindtrial_eval.isolation import libc
from blindtrial_eval.isolation.errors import NotForkable
from blindtrial_eval.isolation.tracer import THREADS_TOO, ask, event_message

_CALLS = {
    "open": 2,
    "close": 3,
    "mmap": 9,
    "munmap": 11,
    "alarm": 37,
    "clone": 56,
    "chdir": 80,
    "setsid": 112,
    "capset": 126,
    "prctl": 157,
    "dup3": 292,
    "setns": 308,
    "pidfd_open": 434,
    "close_range": 436,
}
_PEEK, _POKE, _GET_REGISTERS, _SET_REGISTERS, _DETACH, _TO_NEXT_CALL = 2, 5, 12, 13, 17, 24
_SET_OPTIONS, _RESTART_AREA = 0x4200, 0x420F
# Mark the stops at calls, follow forks, and kill the process if its tracer ends.
_OPTIONS = 0x1 | 0x2 | 0x100000
_AT_CALL, _AT_FORK, _AT_BIRTH = signal.SIGTRAP | 0x80, signal.SIGTRAP | 1 << 8, 5 | 128 << 8
# Places in user_regs_struct.
_REGISTERS = struct.Struct("27q")
_RESULT, _NUMBER, _NEXT_INSTRUCTION, _CODE_SEGMENT = 10, 15, 16, 17
_ARGUMENTS = (14, 13, 12, 7, 9, 8)
_SYSCALL, _64_BIT = b"\x0f\x05", 0x33


class StoppedProcess:
    """`registers` are those with which it will go on."""

    def __init__(self, pid: int, registers: tuple[int, ...]) -> None:
        self.pid = pid
        self._registers = registers

    @classmethod
    def after_its_call(cls, pid: int) -> Self:
        """Take over a process that is stopped within a call, whose instruction serves for ours."""
        libc.call("ptrace", _SET_OPTIONS, pid, 0, _OPTIONS)
        _advance(pid, _AT_CALL)
        process = cls(pid, registers := _read_registers(pid))
        # From within a restartable sequence, the kernel would jump to the process's own code.
        if area := int.from_bytes(ask(_RESTART_AREA, pid, 24)[:8], "little"):
            process.write(area + 8, bytes(8))
        code = ctypes.create_string_buffer(8)
        at = registers[_NEXT_INSTRUCTION] - len(_SYSCALL)
        libc.call("syscall", 101, _PEEK, pid, at, ctypes.addressof(code))  # ptrace, unwrapped
        if not code.raw.startswith(_SYSCALL) or registers[_CODE_SEGMENT] != _64_BIT:
            raise NotForkable("It stopped in no ordinary call.")
        return process

    def call(self, name: str, *arguments: int) -> int:
        self._enter(name, *arguments)
        _advance(self.pid, _AT_CALL)
        if (result := _read_registers(self.pid)[_RESULT]) < 0:
            raise OSError(-result, f"{name}: {os.strerror(-result)}")
        return result

    def fork(self, flags: int = 0) -> Self:
        """A copy, stopped too."""
        self._enter("clone", flags | signal.SIGCHLD, 0, 0, 0, 0)
        _advance(self.pid, _AT_FORK)
        child = event_message(self.pid)
        _advance(self.pid, _AT_CALL)
        _expect(child, _AT_BIRTH)
        return type(self)(child, self._registers)

    def write(self, address: int, data: bytes) -> None:
        """In whole words, even to pages that the process itself can only read."""
        for index, (word,) in enumerate(struct.iter_unpack("q", data + bytes(-len(data) % 8))):
            libc.call("ptrace", _POKE, self.pid, address + 8 * index, word)

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, THREADS_TOO)

    def hand_over(self) -> None:
        """Stop tracing it. It stays stopped until SIGCONT."""
        libc.call("ptrace", _SET_REGISTERS, self.pid, 0, _REGISTERS.pack(*self._registers))
        os.kill(self.pid, signal.SIGSTOP)
        libc.call("ptrace", _DETACH, self.pid, 0, 0)

    def _enter(self, name: str, *arguments: int) -> None:
        wanted = dict(zip(_ARGUMENTS, arguments, strict=False))
        registers = dict(enumerate(self._registers)) | wanted | {_RESULT: _CALLS[name], _NUMBER: -1}
        registers[_NEXT_INSTRUCTION] -= len(_SYSCALL)
        libc.call("ptrace", _SET_REGISTERS, self.pid, 0, _REGISTERS.pack(*registers.values()))
        _advance(self.pid, _AT_CALL)
        entered = _read_registers(self.pid)
        if any(entered[at] != value for at, value in (wanted | {_NUMBER: _CALLS[name]}).items()):
            raise NotForkable("It began a call of its own.")


def _advance(pid: int, stop: int) -> None:
    libc.call("ptrace", _TO_NEXT_CALL, pid, 0, 0)
    _expect(pid, stop)


def _expect(pid: int, stop: int) -> None:
    _, status = os.waitpid(pid, THREADS_TOO)
    if not os.WIFSTOPPED(status) or status >> 8 != stop:
        raise NotForkable("It was signalled, or could not be copied.")


def _read_registers(pid: int) -> tuple[int, ...]:
    return _REGISTERS.unpack_from(ask(_GET_REGISTERS, pid))
