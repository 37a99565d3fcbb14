"""A task's recorded actions: gzip of its request frames from step 1, each after its u32 length.

Logs can be joined end to end, as any gzip files can.
"""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces import Buffer, Layout
from blindtrial_eval.protocol.frames import (
    MAX_FRAME_BYTES,
    FrameError,
    Request,
    decode_request,
    encode_request,
)

_LENGTH = struct.Struct("<I")
# gzip's header and trailer, and one block's header.
_PACKING_BYTES = 10 + 8 + 5


def pack_frames(frames: Iterable[bytes]) -> bytes:
    data = b"".join(part for frame in frames for part in (_LENGTH.pack(len(frame)), frame))
    return gzip.compress(data, compresslevel=1, mtime=0)


def largest_log(steps: int, lanes: int, action_bytes: int) -> int:
    """A bound on a log's bytes: every step is packed alone, and nothing compresses."""
    frame = len(encode_request(Request(0))) + lanes * action_bytes
    forfeits = 4 * lanes
    data = steps * (_LENGTH.size + frame) + forfeits
    # zlib stores what it cannot shrink in blocks, at 5 bytes for each 16 KiB.
    return data + data // 2**11 + steps * _PACKING_BYTES


def read_frames(log: IO[bytes]) -> Iterator[bytes]:
    try:
        with gzip.open(log) as stream:
            while prefix := stream.read(_LENGTH.size):
                (length,) = _LENGTH.unpack(prefix)
                if length > MAX_FRAME_BYTES or len(frame := stream.read(length)) < length:
                    raise FrameError("The action log is damaged: a frame has the wrong length.")
                yield frame
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error) as error:
        raise FrameError(f"The action log is damaged: {error}.") from error


def recorded_steps(
    frames: Iterable[bytes], layout: Layout, lanes: int
) -> Iterator[tuple[Buffer, Sequence[int]]]:
    """Each step's actions and forfeits, for `Lanes.replay`."""
    for expected, frame in enumerate(frames, 1):
        try:
            seq, actions, forfeits = decode_request(frame, layout, lanes)
        except (FrameError, ActionError) as error:
            raise FrameError(f"Step {expected}: {error}") from None
        if seq != expected:
            raise FrameError(f"Step {expected}: It is numbered {seq}.")
        yield actions, forfeits
