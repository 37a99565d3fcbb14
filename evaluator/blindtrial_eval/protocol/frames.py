"""Numbered steps as binary frames, the same over a WebSocket and in a POST. All little-endian.

    request  u8 version, u8 kind = 1, u16 0, u32 forfeits, u64 seq,
             u32 lane[forfeits], then i32 action[lanes] or f32 action[lanes × width]
    reply    u8 version, u8 kind = 2, u16 0, u32 lanes, u64 seq, u64 saved_seq, f64 progress,
             f64 reward[lanes], f32 observation[lanes × width], u8 flags[lanes],
             then in a timed task i32 decider[lanes], f64 elapsed[lanes]

Step 0 has neither forfeits nor actions.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from blindtrial_envs.errors import ActionError, InputError
from blindtrial_envs.spaces import Layout, to_wire
from blindtrial_envs.step import Step

VERSION = 1
MEDIA_TYPE = "application/octet-stream"
MAX_FRAME_BYTES = 16 * 2**20

_REQUEST, _REPLY = 1, 2
_REQUEST_HEADER = struct.Struct("<BBHIQ")
_REPLY_HEADER = struct.Struct("<BBHIQQd")
_OUTCOME_BYTES = 9  # a lane's reward and flags
_TIMING_BYTES = 12
_REWARD, _FLAGS = np.dtype("<f8"), np.dtype(np.uint8)


class FrameError(InputError):
    code = "invalid_frame"


class Request(NamedTuple):
    """`actions` is None at step 0. `forfeits` lists the lanes that the agent gives up."""

    seq: int
    actions: Any = None
    forfeits: Sequence[int] = ()


class Reply(NamedTuple):
    seq: int
    saved_seq: int
    progress: float
    step: Step


def largest_frame(
    lanes: int, observation_bytes: int, action_bytes: int, *, timed: bool = False
) -> int:
    """The sizes are those of one lane's observation and action."""
    reply = _OUTCOME_BYTES + observation_bytes + timed * _TIMING_BYTES
    return _REPLY_HEADER.size + lanes * max(reply, 4 + action_bytes)


def encode_request(request: Request) -> bytes:
    """The actions must be as `Layout.check_actions` returns them."""
    seq, actions, forfeits = request
    frame = _REQUEST_HEADER.pack(VERSION, _REQUEST, 0, len(forfeits), seq)
    if forfeits:
        frame += np.array(forfeits, "<u4").tobytes()
    return frame if actions is None else b"".join((frame, actions.tobytes()))


def decode_request(frame: bytes, layout: Layout, lanes: int) -> Request:
    count, seq = _read_header(frame, _REQUEST_HEADER, _REQUEST)
    start = _REQUEST_HEADER.size + 4 * count
    if count > lanes or start > len(frame):
        raise FrameError(f"The frame claims {count} forfeits, more than it or the task holds.")
    forfeits = np.frombuffer(frame, "<u4", count, _REQUEST_HEADER.size).tolist() if count else []
    if len(frame) == start:
        return Request(seq, None, forfeits)
    if len(frame) - start != (expected := lanes * layout.wire_bytes):
        raise ActionError(
            f"Actions have the wrong shape: got {len(frame) - start} bytes, expected {expected}, "
            f"one action for each of {lanes} lanes."
        )
    return Request(seq, layout.from_wire(frame, start, lanes), forfeits)


def encode_reply(reply: Reply) -> bytes:
    seq, saved_seq, progress, step = reply
    header = _REPLY_HEADER.pack(VERSION, _REPLY, 0, len(step.flags), seq, saved_seq, progress)
    parts: list[Any] = [header, step.rewards, to_wire(step.observations), step.flags]
    if step.decider is not None:
        parts += step.decider, step.elapsed
    return b"".join(parts)


def decode_reply(frame: bytes, layout: Layout) -> Reply:
    lanes, seq, saved_seq, progress = _read_header(frame, _REPLY_HEADER, _REPLY)
    start = _REPLY_HEADER.size
    end = start + lanes * (_OUTCOME_BYTES + layout.wire_bytes)
    if len(frame) not in (end, end + _TIMING_BYTES * lanes):
        raise FrameError(f"A reply for {lanes} lanes cannot be {len(frame)} bytes long.")
    own = bytearray(frame)  # the agent may change its arrays
    step = Step(
        layout.from_wire(own, start + 8 * lanes, lanes),
        np.ndarray(lanes, _REWARD, own, start),
        np.ndarray(lanes, _FLAGS, own, end - lanes),
    )
    if len(frame) > end:
        # Copied, because after the flags they may not be aligned.
        step.decider = np.frombuffer(own, "<i4", lanes, end).copy()
        step.elapsed = np.frombuffer(own, "<f8", lanes, end + 4 * lanes).copy()
    return Reply(seq, saved_seq, progress, step)


def _read_header(frame: bytes, header: struct.Struct, kind: int) -> tuple[Any, ...]:
    if len(frame) < header.size:
        raise FrameError(f"A frame has at least {header.size} bytes; this has {len(frame)}.")
    fields = header.unpack_from(frame)
    if fields[0] != VERSION:
        raise FrameError(f"The frame has version {fields[0]}; only {VERSION} is known here.")
    if fields[1] != kind or fields[2]:
        raise FrameError(f"Bytes 1 to 3 of this frame must be {kind}, 0, 0.")
    return fields[3:]
