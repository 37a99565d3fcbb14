"""The format of a bundle: its files, and the manifest that lists them.

A `checks` file holds a checksum for each step of an action log, then one for each lane. They only
say where an action was altered. The manifest's SHA-256 is what shows that something changed.
"""

import zlib
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from blindtrial_eval.spec.fields import Name, Slug

FORMATS = 1, 2
MANIFEST = "bundle.json"
SIGNATURE = "bundle.sig"
BOARD = "board.json"
CHECKSUM_BYTES = 4
_BLOCK_BYTES = 4 * 2**20

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Word = Annotated[str, Field(pattern="^[0-9a-z_]{1,40}$")]
Scores = list[list[float | None]]
Decision = Literal["again", "void", "count"]


class Log(BaseModel):
    """`capped`: the server stopped recording. `lost`: it could not read what it had recorded."""

    state: Literal["whole", "capped", "lost"]
    steps: Annotated[int, Field(ge=0)]


class Entry(BaseModel):
    """`reason` is why the run was ended early. A baseline has no logs."""

    name: Name
    baseline: bool
    run: Word
    play: Word
    reason: Word | None
    numerics: Word | None
    own_lanes: Annotated[int, Field(ge=0, le=10**9)] = 0  # as in `Draw`
    logs: dict[Slug, Log]


class Ruling(BaseModel):
    """What an organizer decided about the `lanes` of a run that a fault had failed."""

    name: Name
    run: Word
    fault: Literal["environment", "platform"]
    ruling: Decision
    lanes: dict[Slug, list[Annotated[int, Field(ge=0)]]]


class Manifest(BaseModel):
    """`files` holds the SHA-256 of every other file, so signing this signs the whole bundle."""

    format: Literal[1, 2]
    competition: dict[str, Any]
    secret: Digest
    commitment: Digest
    public_key: Digest | None = None
    earlier_commitments: list[Digest]
    numerics: Word
    disqualified: list[Name]
    refunded: list[Name]
    rulings: list[Ruling] = []
    entries: Annotated[list[Entry], Field(max_length=2000)]
    files: dict[str, Digest]

    @property
    def lane_sets(self) -> list[int]:
        """The `own_lanes` of the common lanes, and of each entry that has others."""
        return sorted({0, *(entry.own_lanes for entry in self.entries)})

    def void_lanes(self, task: str) -> list[int]:
        """The lanes that count for nobody. A ruling stands while its run is on the board."""
        runs = {entry.run for entry in self.entries}
        voiding = (r for r in self.rulings if r.ruling == "void" and r.run in runs)
        return sorted({lane for ruling in voiding for lane in ruling.lanes.get(task, ())})


def thetas_file(task: str, own_lanes: int) -> str:
    return f"thetas/own-{own_lanes}/{task}.jsonl" if own_lanes else f"thetas/{task}.jsonl"


def runtime_file(digest: str) -> str:
    """A zip of a runtime's files. Its pins, and this digest, are in the competition."""
    return f"runtimes/{digest}.zip"


def entry_file(
    number: int, task: str, kind: Literal["scores.json", "metrics.json", "actions.gz", "checks"]
) -> str:
    """Entries are numbered from 0 in the manifest's order, since a name need not suit a file."""
    return f"entries/{number}/{task}.{kind}"


def step_checksum(frame: bytes) -> bytes:
    return zlib.crc32(frame).to_bytes(CHECKSUM_BYTES, "little")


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
        return [checksum.to_bytes(CHECKSUM_BYTES, "little") for checksum in self._sums]

    def _sum_block(self) -> None:
        steps = np.frombuffer(self._block, self._action).reshape(-1, len(self._sums))
        for lane, actions in enumerate(steps.T):
            self._sums[lane] = zlib.crc32(actions.tobytes(), self._sums[lane])
        self._block = bytearray()
