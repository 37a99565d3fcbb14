"""Turns the action logs of single lanes into the log that stepping them together would give."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from blindtrial_envs.spaces import Layout
from blindtrial_eval.protocol.action_log import pack_frames, read_frames
from blindtrial_eval.protocol.frames import Request, decode_request, encode_request

_BLOCK_BYTES = 16 * 2**20
_BLOCK_STEPS = 20_000


class _Lane(NamedTuple):
    """Where a lane's actions lie in the scratch file, and whether its last step forfeits it."""

    start: int
    steps: int
    forfeits: bool


def merge_logs(logs: Sequence[Path], layout: Layout, scratch: Path) -> Iterator[bytes]:
    """The pieces of the merged log. A lane that has ended plays blanks, which are ignored.

    There may be more lanes than files can be open, so their actions are first unpacked to disk.
    """
    with tempfile.TemporaryFile(dir=scratch) as actions:
        lanes = [_unpack(log, layout, actions) for log in logs]
        forfeits: dict[int, list[int]] = {}
        for index, lane in enumerate(lanes):
            if lane.forfeits:
                forfeits.setdefault(lane.steps, []).append(index)
        size, longest = layout.wire_bytes, max(lane.steps for lane in lanes)
        blank = np.frombuffer(layout.blank(1).tobytes(), np.uint8)
        block = max(1, min(_BLOCK_STEPS, _BLOCK_BYTES // (size * len(lanes))))
        for first in range(0, longest, block):
            steps = min(block, longest - first)
            table = np.tile(blank, (steps, len(lanes), 1))
            for index, lane in enumerate(lanes):
                if (count := min(steps, lane.steps - first)) > 0:
                    actions.seek(lane.start + first * size)
                    own = np.frombuffer(actions.read(count * size), table.dtype)
                    table[:count, index] = own.reshape(count, -1)
            yield pack_frames(
                encode_request(Request(seq, row, forfeits.get(seq, ())))
                for seq, row in enumerate(table, first + 1)
            )


def _unpack(log: Path, layout: Layout, actions: IO[bytes]) -> _Lane:
    start, size, last = actions.tell(), layout.wire_bytes, b""
    with log.open("rb") as file:
        for frames in _batches(read_frames(file)):
            actions.write(b"".join([frame[-size:] for frame in frames]))
            last = frames[-1]
    forfeits = bool(last and decode_request(last, layout, 1).forfeits)
    return _Lane(start, (actions.tell() - start) // size, forfeits)


def _batches(frames: Iterable[bytes]) -> Iterator[list[bytes]]:
    remaining = iter(frames)
    while batch := list(islice(remaining, 1024)):
        yield batch
