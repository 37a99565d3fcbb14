"""What checking a bundle found."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

Check = Literal["commitment", "signature", "thetas", "actions", "scores", "board", "receipt"]

_MAX_LISTED = 5


class Finding(BaseModel):
    """The message says it all; the other fields say where, for programs."""

    check: Check
    message: str
    entry: str | None = None
    task: str | None = None
    lanes: list[int] = []
    steps: list[int] = []


@dataclass
class Report:
    """`faults` are known to be wrong. `unchecked` could be neither confirmed nor refuted.

    `notes` are decisions of the organizers that a reader should know of, and no bundle can judge.
    """

    competition: str
    commitment: str
    fingerprint: str
    entries: int
    signed: bool
    steps_replayed: int = 0
    faults: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Literal["verified", "incomplete", "failed"]:
        return "failed" if self.faults else "incomplete" if self.unchecked else "verified"


def listed(word: str, numbers: list[int]) -> str:
    """
    >>> listed("lane", [3]), listed("step", list(range(1, 9)))
    ('lane 3', 'steps 1, 2, 3, 4, 5 and more')
    """
    shown = ", ".join(map(str, numbers[:_MAX_LISTED]))
    more = " and more" * (len(numbers) > _MAX_LISTED)
    return f"{word}{'s' * (len(numbers) > 1)} {shown}{more}"
