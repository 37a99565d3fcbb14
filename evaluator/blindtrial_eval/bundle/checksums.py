"""Checksums of an action log, by step and by lane, which say where an action was altered.

They only find the place. The manifest's SHA-256 is what shows that something changed.
"""

import zlib

import numpy as np

SIZE = 4
_BLOCK_BYTES = 4 * 2**20


def step_checksum(frame: bytes) -> bytes:
    return zlib.crc32(frame).to_bytes(SIZE, "little")


class LaneChecksums:
    """The CRC-32 of each lane's actions, in the order in which they were played."""

    def __init__(self, lanes: int, action_bytes: int) -> None:
        self._sums = [0] * lanes
        self._action = np.dtype((np.void, action_bytes))
        self._step_bytes = lanes * self._action.itemsize
        self._block = bytearray()

    def add(self, frame: bytes) -> None:
        # A frame ends with its actions. One that is too short still fills its row.
        self._block += frame[-self._step_bytes :].rjust(self._step_bytes, b"\0")
        if len(self._block) >= _BLOCK_BYTES:
            self._sum_block()

    def packed(self) -> list[bytes]:
        self._sum_block()
        return [checksum.to_bytes(SIZE, "little") for checksum in self._sums]

    def _sum_block(self) -> None:
        steps = np.frombuffer(self._block, self._action).reshape(-1, len(self._sums))
        for lane, actions in enumerate(steps.T):
            self._sums[lane] = zlib.crc32(actions.tobytes(), self._sums[lane])
        self._block = bytearray()
