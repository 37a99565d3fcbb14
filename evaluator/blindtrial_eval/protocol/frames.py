"""Numbered steps as binary frames, the same over a WebSocket and in a POST. All little-endian.

    request  u8 version, u8 kind = 1, u16 0, u32 forfeits, u64 seq,
             u32 lane[forfeits], then the buffer of actions
    reply    u8 version, u8 kind = 2, u16 packed, u32 lanes, u64 seq, u64 saved_seq, f64 progress,
             then the body: f64 reward[lanes], the buffer of observations, u8 flags[lanes],
             in a timed task i32 decider[lanes], f64 elapsed[lanes], and last the buffer of info

Step 0 has neither forfeits nor actions. A reply has the version of its request. Version 1 carries
only flat spaces: its observations are all f32, and it has no info and is never packed. In
version 2, `packed` is 1 if the body is compressed with zstd. Logs and digests hold requests of
version 1, whatever their spaces.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import zstandard

from blindtrial_envs.errors import ActionError, InputError
from blindtrial_envs.spaces import Layout, to_wire
from blindtrial_envs.step import Step

FLAT, FULL = 1, 2  # the versions
UPGRADE = "run `git pull` and `pip install --upgrade .` in the clone of Blindtrial"
MEDIA_TYPE = "application/octet-stream"
MAX_FRAME_BYTES = 16 * 2**20  # of a request
MAX_REPLY_BYTES = 128 * 2**20  # before compression; 1,300 lanes of Atari fit

_REQUEST, _REPLY = 1, 2
_REQUEST_HEADER = struct.Struct("<BBHIQ")
_REPLY_HEADER = struct.Struct("<BBHIQQd")
_OUTCOME_BYTES = 9  # a lane's reward and flags
_TIMING_BYTES = 12
_REWARD, _FLAGS = np.dtype("<f8"), np.dtype(np.uint8)
# Short vectors hardly shrink, however many lanes there are.
_PACKED_LANE_BYTES, _PACKED_BODY_BYTES = 512, 4096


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
    """The sizes are those of one lane's observation, with its info, and of its action."""
    reply = _OUTCOME_BYTES + observation_bytes + timed * _TIMING_BYTES
    return _REPLY_HEADER.size + lanes * max(reply, 4 + action_bytes)


def encode_request(request: Request, version: int = FLAT) -> bytes:
    """The actions must be as `Layout.check_actions` returns them."""
    seq, actions, forfeits = request
    frame = _REQUEST_HEADER.pack(version, _REQUEST, 0, len(forfeits), seq)
    if forfeits:
        frame += np.array(forfeits, "<u4").tobytes()
    return frame if actions is None else b"".join((frame, actions.tobytes()))


def decode_request(frame: bytes, layout: Layout, lanes: int) -> Request:
    _, _, _, count, seq = _read_header(frame, _REQUEST_HEADER, _REQUEST)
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


def encode_reply(reply: Reply, version: int = FULL) -> bytes:
    seq, saved_seq, progress, step = reply
    observations = to_wire(step.observations) if version == FLAT else _bytes_of(step.observations)
    parts: list[Any] = [step.rewards, observations, step.flags]
    if step.decider is not None:
        parts += step.decider, step.elapsed
    lanes, packed = len(step.flags), False
    if version == FULL:
        if step.info is not None:
            parts.append(_bytes_of(step.info))
        size = sum(part.nbytes for part in parts)
        if size >= max(_PACKED_BODY_BYTES, lanes * _PACKED_LANE_BYTES):
            body = zstandard.compress(b"".join(parts), 1)
            if packed := len(body) < size:
                parts = [body]
    parts.insert(0, _REPLY_HEADER.pack(version, _REPLY, packed, lanes, seq, saved_seq, progress))
    return b"".join(parts)


def _bytes_of(buffer: Any) -> Any:
    return np.ascontiguousarray(buffer).reshape(-1).view(np.uint8)


def decode_reply(frame: bytes, layout: Layout, info: Layout | None = None) -> Reply:
    """`layout` is that of the observations."""
    version, _, packed, lanes, seq, saved_seq, progress = _read_header(frame, _REPLY_HEADER, _REPLY)
    if version == FLAT:
        if not layout.flat:
            raise FrameError(f"A frame of version {FLAT} cannot hold {layout}.")
        read, end, info = layout.from_wire, lanes * (_OUTCOME_BYTES + layout.wire_bytes), None
    else:
        read, end = layout.view, lanes * (_OUTCOME_BYTES + layout.nbytes)
    info_bytes = lanes * info.nbytes if info else 0
    untimed, timed = end + info_bytes, end + info_bytes + _TIMING_BYTES * lanes
    if untimed > MAX_REPLY_BYTES:
        raise FrameError(f"A reply for {lanes} lanes would be larger than any that is allowed.")
    if packed:
        body = _unpack(memoryview(frame)[_REPLY_HEADER.size :], timed)
    else:
        body = bytearray(frame)  # the agent may change its arrays
        del body[: _REPLY_HEADER.size]
    if not lanes or len(body) not in (untimed, timed):
        raise FrameError(f"A reply for {lanes} lanes cannot be {len(frame)} bytes long.")
    step = Step(
        read(body, 8 * lanes, lanes),
        np.ndarray(lanes, _REWARD, body),
        np.ndarray(lanes, _FLAGS, body, end - lanes),
    )
    if len(body) == timed:
        # Copied, because after the flags they may not be aligned.
        step.decider = np.frombuffer(body, "<i4", lanes, end).copy()
        step.elapsed = np.frombuffer(body, "<f8", lanes, end + 4 * lanes).copy()
    if info:
        step.info = info.view(body, len(body) - info_bytes, lanes)
    return Reply(seq, saved_seq, progress, step)


def _unpack(packed: memoryview, most: int) -> bytearray:
    """Stop one byte past `most`, whatever size the data claims for itself."""
    body = bytearray(most + 1)
    try:
        with zstandard.ZstdDecompressor().stream_reader(packed) as reader:
            size = reader.readinto(body)
    except zstandard.ZstdError as error:
        raise FrameError(f"The reply's compressed body is damaged: {error}.") from error
    del body[size:]
    return body


def _read_header(frame: bytes, header: struct.Struct, kind: int) -> tuple[Any, ...]:
    if len(frame) < header.size:
        raise FrameError(f"A frame has at least {header.size} bytes; this has {len(frame)}.")
    fields = header.unpack_from(frame)
    if fields[0] != FLAT and fields[0] != FULL:
        raise FrameError(
            f"The frame has version {fields[0]}; only 1 and 2 are known here. "
            f"To upgrade the {'server' if kind == _REQUEST else 'client'}, {UPGRADE}."
        )
    if fields[1] != kind or (fields[2] and fields[:3] != (FULL, _REPLY, 1)):
        raise FrameError(f"Bytes 1 to 3 of this frame must be {kind}, 0, 0.")
    return fields
