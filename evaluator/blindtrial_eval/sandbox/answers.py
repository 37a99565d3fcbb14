"""What the runner inside the sandbox answers to each step, which it gets as a reply frame.

    u8 0, then the action as i32 or f32[width]
    u8 index of the failure + 1, u32 length, then that many bytes of UTF-8

All little-endian. The agent shares the runner's process, so it can write any bytes at all.
"""

import struct

from blindtrial_eval.sandbox.errors import Failure

ACTION = b"\0"
FAILURES: tuple[Failure, ...] = ("error", "invalid_action", "memory_limit", "process_limit")
LENGTH = struct.Struct("<I")
MAX_TEXT_BYTES = 16_384


def encode_failure(failure: Failure, text: str) -> bytes:
    data = text.encode(errors="replace")
    if len(data) > MAX_TEXT_BYTES:
        kept = MAX_TEXT_BYTES // 2 - 8
        data = data[:kept] + b"\n[...]\n" + data[-kept:]
    return bytes([FAILURES.index(failure) + 1]) + LENGTH.pack(len(data)) + data
