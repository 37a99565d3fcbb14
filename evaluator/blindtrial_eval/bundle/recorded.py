"""The scores and metrics that a bundle records, before anything is checked or replayed."""

from typing import NamedTuple

import numpy as np

from blindtrial_eval.bundle.layout import Scores, entry_file
from blindtrial_eval.bundle.reading import Bundle
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.scores import Floats

_BYTES_FOR_A_SCORE = 100


class Recorded(NamedTuple):
    """Each array is `(lanes, trials)`. `files` are where they were read."""

    scores: Floats
    metrics: dict[str, Floats]
    files: list[str]


def read_recorded(bundle: Bundle, number: int, task: TaskSpec, lanes: int) -> Recorded:
    """One task of the entry that has this number."""
    trials, names = task.trials_per_lane or 1, task.measured
    most = _BYTES_FOR_A_SCORE * (lanes + 1) * (trials + 1)

    def checked(file: str, numbers: Scores) -> Floats:
        if len(numbers) != lanes or any(len(lane) != trials for lane in numbers):
            raise bundle.damaged(f"{file} must hold {lanes} lanes of {trials} trials")
        if np.isinf(array := np.array(numbers, float)).any():
            raise bundle.damaged(f"{file} holds an infinite score")
        return array

    first = entry_file(number, task.name, "scores.json")
    scores = checked(first, bundle.read(first, Scores, most))
    if not names:
        return Recorded(scores, {}, [first])
    file = entry_file(number, task.name, "metrics.json")
    written = bundle.read(file, dict[str, Scores], most * len(names))
    if written.keys() != set(names):
        raise bundle.damaged(f"{file} must hold the metrics {', '.join(names)}")
    metrics = {name: checked(file, written[name]) for name in names}
    if any((np.isnan(own) & ~np.isnan(scores)).any() for own in metrics.values()):
        raise bundle.damaged(f"{file} lacks a value for a lane that has a score")
    return Recorded(scores, metrics, [first, file])
