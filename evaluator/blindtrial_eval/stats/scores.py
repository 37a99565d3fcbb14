"""Everyone's scores on one task, checked and laid side by side."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.criteria import SCORE, Criteria

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]
# One competitor's metrics: task → name → values, shaped as its scores are.
Metrics = Mapping[str, Mapping[str, ArrayLike]]

# A ranking holds every pair, so its size grows with the square of the field.
MAX_ENTRIES = 2000


@dataclass(frozen=True)
class TaskScores:
    """`values` is (competitors, trials), NaN where one failed.

    Lane `i` is the trials from `starts[i]` up to the next start, so lanes may differ in length.
    Each of the `metrics` is laid out as `values` is.
    """

    values: Floats
    starts: Counts
    lane_names: Sequence[str]
    metrics: Mapping[str, Floats] = field(default_factory=dict)
    criteria: Criteria = field(default_factory=Criteria)

    @property
    def lanes(self) -> int:
        return len(self.starts)

    @property
    def nested(self) -> bool:
        return bool(self.values.shape[1] > self.lanes)

    @property
    def sizes(self) -> Counts:
        return np.diff(self.starts, append=self.values.shape[1])

    def failed(self) -> Flags:
        """(competitors, lanes): one failed trial fails its lane."""
        missing = np.isnan(self.values)
        return np.logical_or.reduceat(missing, self.starts, axis=1) if self.nested else missing

    def lane_scores(self, metric: str = SCORE) -> Floats:
        """(competitors, lanes): the mean of each lane's trials, NaN where it failed."""
        values = self.values if metric == SCORE else self.metrics[metric]
        if not self.nested:
            return values
        spans = list(pairwise([*self.starts.tolist(), self.values.shape[1]]))
        rows = (row.tolist() for row in values)
        return np.array([[exact_mean(row[start:end]) for start, end in spans] for row in rows])

    def without(self, void: Sequence[int]) -> "TaskScores":
        """The same, with these lanes left out for everyone."""
        if not len(void):
            return self
        kept = ~np.isin(np.arange(self.lanes), void)
        trials, sizes = np.repeat(kept, self.sizes), self.sizes[kept]
        return TaskScores(
            self.values[:, trials],
            np.cumsum(sizes) - sizes,
            [self.lane_names[lane] for lane in np.flatnonzero(kept).tolist()],
            {name: values[:, trials] for name, values in self.metrics.items()},
            self.criteria,
        )

    def judged_by(self, criteria: Criteria, metrics: Mapping[str, Floats]) -> "TaskScores":
        """Add the metrics that the criteria name. Wherever there is a score, they have values."""
        failed = np.isnan(self.values)
        for name in criteria.measured:
            if name not in metrics or metrics[name].shape != failed.shape:
                raise InputError(f"The metric {name!r} is not given for the lanes of the scores.")
            if len(gaps := np.argwhere(np.isnan(metrics[name]) & ~failed)):
                lane = self.lane_names[np.searchsorted(self.starts, gaps[0, 1], "right") - 1]
                raise InputError(f"Lane {lane} has a score, but no value of the metric {name!r}.")
        known = {name: np.where(failed, np.nan, metrics[name]) for name in criteria.measured}
        return replace(self, metrics=known, criteria=criteria)


def exact_mean(values: Sequence[float]) -> float:
    """A mean that the order of its terms cannot change, so that order never breaks a tie."""
    try:
        return math.fsum(values) / len(values)
    except (OverflowError, ValueError):
        return math.nan


def fill_failures(lane_scores: Floats, failure_score: float | None) -> Floats:
    if failure_score is None:
        return lane_scores
    if not math.isfinite(failure_score):
        raise InputError(f"A failure score must be finite, not {failure_score}.")
    return np.where(np.isnan(lane_scores), failure_score, lane_scores)


def finite_or_none(values: Floats) -> list[Any]:
    """Numbers or intervals for JSON, with None for any that is not finite."""
    items: list[Any] = values.tolist()
    for i in np.nonzero(~np.isfinite(values))[0].tolist():
        items[i] = None
    return items


def gather(
    scores: Mapping[str, Mapping[str, ArrayLike]],
    metrics: Mapping[str, Metrics] | None = None,
    criteria: Mapping[str, Criteria] | None = None,
) -> dict[str, TaskScores]:
    """Turn competitor → task → scores into task → everyone's scores, in the same order.

    A task that has `criteria` takes what they name from each competitor's `metrics`.
    """
    check_field_size(len(scores))
    tasks = dict.fromkeys(task for own in scores.values() for task in own)
    if scores and not tasks:
        raise InputError("There are no scores to rank.")
    gathered = {task: _side_by_side(scores, task) for task in tasks}
    for task, own in (criteria or {}).items():
        if task in gathered:
            found = {name: _metric(scores, metrics or {}, task, name) for name in own.measured}
            gathered[task] = gathered[task].judged_by(own, found)
    return gathered


def _metric(names: Iterable[str], metrics: Mapping[str, Metrics], task: str, metric: str) -> Floats:
    values = {}
    for name in names:
        if metric not in (own := metrics.get(name, {}).get(task, {})):
            raise InputError(f"{name!r} has no metric {metric!r} for the task {task!r}.")
        values[name] = {task: own[metric]}
    return _side_by_side(values, task).values


def check_field_size(competitors: int) -> None:
    if competitors > MAX_ENTRIES:
        raise InputError(f"A ranking takes at most {MAX_ENTRIES:,} entries, not {competitors:,}.")


def as_scores(given: Any, owner: str) -> Floats:
    """Return (lanes,) or (lanes, trials) floats, with NaN for None."""
    try:
        array = np.asarray(_widen_failures(given), dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The scores of {owner} are not an array of numbers: {error}") from error
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            f"The scores of {owner} have shape {array.shape}; "
            "expected (lanes,) or (lanes, trials), with at least one lane."
        )
    if np.isinf(array).any():
        lane = np.argwhere(np.isinf(array))[0, 0]
        raise InputError(f"The score of {owner} in lane {lane} is infinite; NaN marks a failure.")
    return array


def _widen_failures(given: Any) -> Any:
    """Among lists of trials, a lone None stands for a whole failed lane."""
    if not isinstance(given, list | tuple):
        return given
    played = next((lane for lane in given if lane is not None), None)
    if not isinstance(played, list | tuple | np.ndarray):
        return given
    return [[None] * len(played) if lane is None else lane for lane in given]


def _side_by_side(scores: Mapping[str, Mapping[str, ArrayLike]], task: str) -> TaskScores:
    arrays = {}
    for name, own in scores.items():
        if task not in own:
            raise InputError(f"{name!r} has no scores for the task {task!r}.")
        array = as_scores(own[task], repr(name))
        arrays[name] = array.reshape(len(array), -1)
    model = max(arrays, key=lambda name: arrays[name].shape[1])
    lanes, trials = arrays[model].shape
    values = np.empty((len(arrays), lanes, trials))
    for row, (name, array) in enumerate(arrays.items()):
        # A run that failed throughout need not say how many trials it would have played.
        if len(array) != lanes or (array.shape[1] != trials and not np.isnan(array).all()):
            raise InputError(
                f"{name!r} and {model!r} did not play the same lanes: their (lanes, trials) "
                f"are {array.shape} and {arrays[model].shape}."
            )
        values[row] = array if array.shape[1] == trials else np.nan
    starts = np.arange(lanes, dtype=np.int64) * trials
    return TaskScores(values.reshape(len(arrays), -1), starts, list(map(str, range(lanes))))
