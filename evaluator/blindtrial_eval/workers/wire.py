"""What passes between a worker and its owner. Both ends import this.

A message is its u32 length, then its bytes. A request is a pickled tuple of plain values. A reply
comes from code that is not ours, so it is JSON, or a picture, and its length is limited. Each
step's numbers are left in the *board*, memory that both ends map, which spares large images two
copies and tells the owner which environment a dead or stuck worker was in.
"""

import json
import struct
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.environments import Layouts, Outcomes
from blindtrial_envs.spaces import Buffer

MAX_REPLY_BYTES = 64 * 2**20
MAX_FAULT_CHARACTERS = 4000
# A reply's first byte. An empty reply says that all went well.
JSON, PICTURE, REFUSAL = b"j", b"p", b"r"

_LENGTH = struct.Struct("<I")
_SIZE = struct.Struct("<HH")
_ALIGNMENT = 64


class ReplyError(InputError):
    """A worker sent what our own code in it never would."""


def framed(message: bytes) -> bytes:
    return _LENGTH.pack(len(message)) + message


def read_message(stream: IO[bytes], longest: int = 2**32) -> bytes:
    if len(prefix := stream.read(_LENGTH.size)) < _LENGTH.size:
        raise EOFError
    if (length := _LENGTH.unpack(prefix)[0]) > longest:
        raise ReplyError(f"it sent a reply of {length:,} bytes; the limit is {longest:,}")
    if len(message := stream.read(length)) < length:
        raise EOFError
    return message


def write_json(value: Any) -> bytes:
    return JSON + json.dumps(value).encode()


def read_json(reply: bytes) -> Any:
    body = _body(reply, JSON)
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ReplyError("its reply is not JSON") from error


def read_faults(reply: bytes, count: int) -> dict[int, str]:
    if not reply:
        return {}
    try:
        faults = {int(place): text[:MAX_FAULT_CHARACTERS] for place, text in read_json(reply)}
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise ReplyError("its reply is not a list of faults") from error
    if not all(0 <= place < count and type(text) is str for place, text in faults.items()):
        raise ReplyError("its reply is not a list of faults")
    return faults


def write_picture(picture: NDArray[np.uint8]) -> bytes:
    return PICTURE + _SIZE.pack(*picture.shape[:2]) + picture.tobytes()


def read_picture(reply: bytes) -> NDArray[np.uint8]:
    body = _body(reply, PICTURE)
    height, width = _SIZE.unpack(body[: _SIZE.size].ljust(_SIZE.size))
    if not 0 < height * width * 3 == len(body) - _SIZE.size:
        raise ReplyError("its reply is not a picture")
    return np.frombuffer(body, np.uint8, offset=_SIZE.size).reshape(height, width, 3).copy()


def _body(reply: bytes, kind: bytes) -> bytes:
    if reply[:1] == REFUSAL:
        raise InputError(reply[1:].decode(errors="replace")[:MAX_FAULT_CHARACTERS])
    if reply[:1] != kind:
        raise ReplyError("its reply is of the wrong kind")
    return reply[1:]


def mark_of(board: Any) -> memoryview:
    """One number, at the board's start, as `BareEnvironments` keeps it."""
    return memoryview(board)[:8].cast("q")


def board_bytes(layouts: Layouts, count: int) -> int:
    row = layouts.observations.nbytes + (layouts.infos.nbytes if layouts.infos else 0) + 9
    row += 16 * layouts.actions.reals + 8 * layouts.measures
    return int(count * row + 7 * _ALIGNMENT)


def outcomes_on(board: Any, layouts: Layouts, count: int) -> Outcomes:
    offset = _ALIGNMENT

    def place(shape: tuple[int, ...], dtype: Any) -> Buffer:
        nonlocal offset
        array: Buffer = np.ndarray(shape, dtype, board, offset)
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
        return array

    return layouts.outcomes(count, place)
