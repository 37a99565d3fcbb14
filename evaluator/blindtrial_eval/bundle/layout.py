"""The files of a bundle, and the manifest that lists them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from blindtrial_eval.spec.fields import Name, Slug

FORMAT = 1
MANIFEST = "bundle.json"
BOARD = "board.json"

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Word = Annotated[str, Field(pattern="^[0-9a-z_]{1,40}$")]
Scores = list[list[float | None]]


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
    logs: dict[Slug, Log]


class Manifest(BaseModel):
    """`files` holds the SHA-256 of every other file, so its own is the whole bundle's."""

    format: Literal[1]
    competition: dict[str, Any]
    secret: Digest
    commitment: Digest
    earlier_commitments: list[Digest]
    numerics: Word
    disqualified: list[Name]
    refunded: list[Name]
    entries: Annotated[list[Entry], Field(max_length=2000)]
    files: dict[str, Digest]


def thetas_file(task: str) -> str:
    return f"thetas/{task}.jsonl"


def entry_file(number: int, task: str, kind: Literal["scores.json", "actions.gz", "checks"]) -> str:
    """Entries are numbered from 0 in the manifest's order, since a name need not suit a file."""
    return f"entries/{number}/{task}.{kind}"
