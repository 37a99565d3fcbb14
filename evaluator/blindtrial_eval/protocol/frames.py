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
from numpy.typing import NDArray

from blindtrial_envs.actions import action_dtype
from blindtrial_envs.errors import ActionError, InputError
from blindtrial_envs.step import Space, Step, as_observations, batch_shape, width

VERSION = 1
MEDIA_TYPE = "application/octet-stream"
MAX_FRAME_BYTES = 16 * 2**20

_REQUEST, _REPLY = 1, 2
_REQUEST_HEADER = struct.Struct("<BBHIQ")
_REPLY_HEADER = struct.Struct("<BBHIQQd")
_TIMING_BYTES = 12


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
    lanes: int, observation_width: int, action_width: int, *, timed: bool = False
) -> int:
    reply = 9 + 4 * observation_width + timed * _TIMING_BYTES
    return _REPLY_HEADER.size + lanes * max(reply, 4 + 4 * action_width)


def encode_request(request: Request) -> bytes:
    """The actions must be as `check_actions` returns them."""
    seq, actions, forfeits = request
    frame = _REQUEST_HEADER.pack(VERSION, _REQUEST, 0, len(forfeits), seq)
    if forfeits:
        frame += np.array(forfeits, "<u4").tobytes()
    return frame if actions is None else frame + bytes(actions.tobytes())


def decode_request(frame: bytes, space: Space, lanes: int) -> Request:
    count, seq = _read_header(frame, _REQUEST_HEADER, _REQUEST)
    start = _REQUEST_HEADER.size + 4 * count
    if count > lanes or start > len(frame):
        raise FrameError(f"The frame claims {count} forfeits, more than it or the task holds.")
    forfeits = np.frombuffer(frame, "<u4", count, _REQUEST_HEADER.size).tolist() if count else []
    if len(frame) == start:
        return Request(seq, None, forfeits)
    if len(frame) - start != (expected := 4 * lanes * width(space)):
        raise ActionError(
            f"Actions have the wrong shape: got {len(frame) - start} bytes, expected {expected}, "
            f"one action for each of {lanes} lanes."
        )
    actions = np.frombuffer(frame, action_dtype(space), offset=start)
    return Request(seq, actions.reshape(batch_shape(space, lanes)), forfeits)


def encode_reply(reply: Reply) -> bytes:
    seq, saved_seq, progress, step = reply
    header = _REPLY_HEADER.pack(VERSION, _REPLY, 0, len(step.flags), seq, saved_seq, progress)
    observations = step.observations.astype("<f4", copy=False)
    frame = b"".join((header, step.rewards.data, observations.data, step.flags.data))
    if step.decider is None or step.elapsed is None:
        return frame
    return b"".join((frame, step.decider.data, step.elapsed.data))


def decode_reply(frame: bytes, space: Space) -> Reply:
    lanes, seq, saved_seq, progress = _read_header(frame, _REPLY_HEADER, _REPLY)
    numbers, start = lanes * width(space), _REPLY_HEADER.size
    end = start + 9 * lanes + 4 * numbers
    if len(frame) not in (end, end + _TIMING_BYTES * lanes):
        raise FrameError(f"A reply for {lanes} lanes cannot be {len(frame)} bytes long.")
    own = bytearray(frame)  # the agent may change its arrays
    rewards: NDArray[Any] = np.frombuffer(own, "<f8", lanes, start)
    observations: NDArray[Any] = np.frombuffer(own, "<f4", numbers, start + 8 * lanes)
    flags = np.frombuffer(own, np.uint8, lanes, end - lanes)
    step = Step(as_observations(space, observations), rewards, flags)
    if len(frame) > end:
        # Copied, because after the flags they may not be aligned.
        step.decider = np.frombuffer(own, "<i4", lanes, end).copy()
        step.elapsed = np.frombuffer(own, "<f8", lanes, end + 4 * lanes).copy()
    return Reply(seq, saved_seq, progress, step)


def _read_header(frame: bytes, header: struct.Struct, kind: int) -> list[Any]:
    if len(frame) < header.size:
        raise FrameError(f"A frame has at least {header.size} bytes; this has {len(frame)}.")
    version, found, reserved, *fields = header.unpack_from(frame)
    if version != VERSION:
        raise FrameError(f"The frame has version {version}; only {VERSION} is known here.")
    if (found, reserved) != (kind, 0):
        raise FrameError(f"Bytes 1 to 3 of this frame must be {kind}, 0, 0.")
    return fields
