"""A task's recorded actions: gzip of its request frames from step 1, each after its u32 length.

Logs can be joined end to end, as any gzip files can.
"""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from blindtrial_eval.play.frames import MAX_FRAME_BYTES, FrameError

_LENGTH = struct.Struct("<I")


def pack_frames(frames: Iterable[bytes]) -> bytes:
    data = b"".join(part for frame in frames for part in (_LENGTH.pack(len(frame)), frame))
    return gzip.compress(data, compresslevel=1, mtime=0)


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
