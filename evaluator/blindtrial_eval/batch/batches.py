"""A batch is some lanes that one process plays in one go."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from blindtrial_eval.hosted.submission.opening import GivenAgent
from blindtrial_eval.play.result import EncodedOutcome

# For each task, the indexes of some lanes.
LaneSet = dict[str, list[int]]


class Batch(NamedTuple):
    params: Mapping[str, Any]
    lanes: LaneSet


@dataclass(frozen=True)
class BatchResult:
    """Each task's outcome, unless the batch failed outright; and what first went wrong."""

    outcomes: dict[str, EncodedOutcome] | None
    error: str | None = None
    traceback: str = field(default="", repr=False)


@dataclass(frozen=True)
class Sharing:
    """How to share out an evaluation."""

    agent: GivenAgent
    workers: int
    journal: str | os.PathLike[str] | None


def batch_starts(lanes: int, batches: int) -> range:
    """Cut so many lanes into at most so many batches. The range's step is a batch's size.

    >>> batch_starts(10, 4)
    range(0, 10, 3)
    """
    return range(0, lanes, max(1, math.ceil(lanes / batches)))
