"""The files of a bundle, and the manifest that lists them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from blindtrial_eval.spec.fields import Name, Slug

FORMATS = 1, 2
MANIFEST = "bundle.json"
SIGNATURE = "bundle.sig"
BOARD = "board.json"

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


def entry_file(number: int, task: str, kind: Literal["scores.json", "actions.gz", "checks"]) -> str:
    """Entries are numbered from 0 in the manifest's order, since a name need not suit a file."""
    return f"entries/{number}/{task}.{kind}"
