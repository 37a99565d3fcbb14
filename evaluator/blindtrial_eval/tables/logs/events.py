"""Reads the scalars in a TensorBoard event file.

The file is TFRecords: a length, its checksum, an `Event`, and its checksum. The numbers of the
fields are those of TensorBoard's event.proto, summary.proto and tensor.proto. TensorBoard's own
reader would bring gRPC and a web server with it.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google_crc32c import value as crc32c

from blindtrial_envs.errors import InputError

_FLOATS = {1: "<f", 2: "<d"}  # by a tensor's dtype
MAX_RECORD_BYTES = 2**30


def read_scalars(path: Path) -> dict[str, list[tuple[int, float]]]:
    """Each tag's steps and values, in the order that they were written."""
    scalars = defaultdict(list)
    try:
        for record in _records(path):
            event = dict(_fields(record))
            for _, written in _fields(event.get(5, b"")):
                value = dict(_fields(written))
                if (number := _scalar(value)) is not None:
                    scalars[value[1].decode()].append((int(event.get(2, 0)), number))
    except (LookupError, ValueError, TypeError, AttributeError, struct.error):
        raise InputError(f"{path} is a damaged event file.") from None
    return scalars


def _records(path: Path) -> Iterator[bytes]:
    """A last record that is cut short was still being written, and is left out."""
    with path.open("rb") as file:
        while len(head := file.read(12)) == 12:
            size = int.from_bytes(head[:8], "little")
            if size > MAX_RECORD_BYTES or checksum(head[:8]) != head[8:]:
                raise ValueError
            record, tail = file.read(size), file.read(4)
            if len(tail) < 4:
                return
            if checksum(record) != tail:
                raise ValueError
            yield record


def checksum(data: bytes) -> bytes:
    crc: int = crc32c(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def _scalar(value: dict[int, Any]) -> float | None:
    """PyTorch writes a `simple_value`, and TensorFlow 2 a tensor of no dimensions."""
    if 2 in value:
        return float(struct.unpack("<f", value[2])[0])
    tensor = dict(_fields(value.get(8, b"")))
    if tensor.get(1) not in _FLOATS or tensor.get(2):
        return None
    data = tensor.get(4) or tensor.get(5) or tensor.get(6)
    return float(struct.unpack(_FLOATS[tensor[1]], data)[0]) if data else None


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            number, at = _varint(message, at)
            yield key >> 3, number
        else:
            size, at = _varint(message, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
            yield key >> 3, message[at : at + size]
            at += size


def _varint(message: bytes, start: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(message[start : start + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, start + place + 1
    raise ValueError
