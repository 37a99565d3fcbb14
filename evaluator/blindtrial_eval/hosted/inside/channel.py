"""The bytes between a worker and the runner of a Python agent. All little-endian.

    naming   a line of JSON: agent, params. It is all that a template is told
    opening  a line of JSON: task, seed
    step     f64 reward, the buffers of the observation and of any info, u8 flags,
             then in a timed task i32 decider, f64 elapsed, and where actions are
             limited f64 time left
    answer   u8 0, then the action's buffer, padded with zeros to 4 bytes
             or u8 index of the failure + 1, u32 length, then that many bytes of UTF-8

Both ends come from one installation, so there is no version. The agent shares the runner's
process, so an answer can be any bytes at all.
"""

import struct

from blindtrial_eval.isolation.errors import Failure

ACTION = b"\0"
FAILURES: tuple[Failure, ...] = ("error", "invalid_action", "memory_limit", "process_limit")
REWARD = struct.Struct("<d")
TIMING = struct.Struct("<id")
TIME_LEFT = struct.Struct("<d")
WHOLE_ACTION = struct.Struct("<i")
LENGTH = struct.Struct("<I")
SHORTEST_ANSWER = 5
MAX_TEXT_BYTES = 16_384


def encode_failure(failure: Failure, text: str) -> bytes:
    data = text.encode(errors="replace")
    if len(data) > MAX_TEXT_BYTES:
        kept = MAX_TEXT_BYTES // 2 - 8
        data = data[:kept] + b"\n[...]\n" + data[-kept:]
    return bytes([FAILURES.index(failure) + 1]) + LENGTH.pack(len(data)) + data
