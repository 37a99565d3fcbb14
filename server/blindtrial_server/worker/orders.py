"""What passes between a worker and the process that plays for it. It can all be pickled.

Each job has a folder, which that process must see too:

    {lease}.ticket   there for as long as the worker wants the part played
    {name}.gz        action logs: of one lane, or merged for a whole task
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blindtrial_eval.hosted.libraries import Libraries
from blindtrial_eval.play.result import Outcome
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.workers.hosts import GuardedHost
from blindtrial_server.contest.job_plan import Kind


@dataclass(frozen=True)
class Order:
    """One part of a job."""

    kind: Kind
    job_id: str
    number: int
    lease: str
    folder: Path
    spec_json: str = field(repr=False)
    secret: bytes = field(repr=False)
    host: GuardedHost
    stage: Stage
    seed: int
    own_lanes: int
    task: str
    lanes: range
    baseline: dict[str, Any] | None
    submission: Path | None
    libraries: Libraries
    agent_python: Path | None
    hidden: tuple[Path, ...]
    # To merge: for each task, the log of each lane; None where it outgrew the cap.
    lane_logs: dict[str, list[str | None]] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        """The server's home, which is the first of the hidden paths."""
        return self.hidden[0]

    @property
    def ticket(self) -> Path:
        return ticket_of(self.folder, self.lease)

    def cancelled(self) -> bool:
        return not self.ticket.exists()


@dataclass(frozen=True)
class PartResult:
    """`failure` says that the agent failed its rehearsal. `logs` name files in the job's folder."""

    outcome: Outcome | None = None
    output: str = ""
    logs: list[str | None] = field(default_factory=list)
    failure: str | None = None
    numerics: str | None = None


def ticket_of(folder: Path, lease: str) -> Path:
    return folder / f"{lease}.ticket"
