"""What an agent scored, by any route, and the one form in which that is stored."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_eval.files import html
from blindtrial_eval.spec.criteria import SCORE, Criteria

if TYPE_CHECKING:
    from blindtrial_envs.engine.lanes import Lanes
    from blindtrial_envs.engine.rules import Rules


class Curve(NamedTuple):
    """`x` is the budget spent, `(points,)`. `y` is the mean return, `(lanes, points)`, or NaN."""

    x: NDArray[Any]
    y: NDArray[Any]


class Outcome(NamedTuple):
    """What came of one task's lanes. `failures` are by position among those lanes.

    `trial_metrics` has each metric's `(lanes, trials)`, in the order of the task's rules.
    """

    trial_scores: NDArray[np.float64]
    failures: dict[int, str]
    curve: Curve
    probes: Curve
    trial_metrics: Mapping[str, NDArray[np.float64]] = {}

    @classmethod
    def of(cls, lanes: "Lanes") -> "Outcome":
        curve = Curve(lanes.rules.curve_marks(), lanes.curves)
        probes = Curve(lanes.rules.probe_marks(), lanes.probes)
        return cls(lanes.trial_scores, lanes.failures, curve, probes, lanes.trial_metrics)

    def encode(self, *, curves: bool = True) -> "EncodedOutcome":
        packed = None
        if curves:
            numbers = self.probes.y.astype("<f8").tobytes() + self.curve.y.astype("<f4").tobytes()
            packed = zlib.compress(numbers, 1)
        failures = {str(lane): why for lane, why in self.failures.items()}
        measured = np.array([self.trial_scores, *self.trial_metrics.values()], "<f8")
        return EncodedOutcome(measured.tobytes(), failures, packed)


class EncodedOutcome(NamedTuple):
    """An outcome as a run, a part of a job and a journal store it. Released versions wrote this.

    trial_scores  `(lanes, trials)` float64, and then the same for each metric. They lie apart
                  from the rest so that a board loads no curves
    failures      ready for JSON
    curves        the probes as float64, then the curve as float32, compressed; None if not kept
    """

    trial_scores: bytes
    failures: dict[str, str]
    curves: bytes | None

    def decode(self, rules: "Rules") -> Outcome:
        """Curves that were not kept are NaN."""
        scores, metrics = decode_scores(self.trial_scores, rules)
        curves = decode_curves(self.curves, len(scores), rules)
        return Outcome(scores, decode_failures(self.failures), *curves, metrics)


def score_bytes(lanes: int, rules: "Rules") -> int:
    """The length of an encoded outcome's `trial_scores`."""
    return 8 * lanes * rules.trials * (1 + len(rules.metrics))


def decode_scores(
    trial_scores: bytes, rules: "Rules"
) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
    """The scores and the metrics."""
    shape = 1 + len(rules.metrics), -1, rules.trials
    scores, *metrics = np.frombuffer(trial_scores, "<f8").reshape(shape)
    return scores, {own.name: values for own, values in zip(rules.metrics, metrics, strict=True)}


def decode_failures(failures: Mapping[str, str]) -> dict[int, str]:
    return {int(lane): why for lane, why in failures.items()}


def decode_curves(curves: bytes | None, lanes: int, rules: "Rules") -> tuple[Curve, Curve]:
    """The training curve and the probes."""
    curve_marks, probe_marks = rules.curve_marks(), rules.probe_marks()
    curve = np.full((lanes, len(curve_marks)), np.nan, np.float32)
    probes = np.full((lanes, len(probe_marks)), np.nan)
    if curves is not None:
        numbers = zlib.decompress(curves)
        probes.flat[:] = np.frombuffer(numbers[: probes.nbytes], "<f8")
        curve.flat[:] = np.frombuffer(numbers[probes.nbytes :], "<f4")
    return Curve(curve_marks, curve), Curve(probe_marks, probes)


def join_outcomes(parts: Sequence[Outcome], rows: Sequence[int] | None = None) -> Outcome:
    """The lanes of all these parts in turn, or just those in `rows` of that list."""
    chosen = slice(None) if rows is None else list(rows)
    causes = [part.failures.get(i) for part in parts for i in range(len(part.trial_scores))]
    causes = causes if rows is None else [causes[row] for row in rows]
    return Outcome(
        np.concatenate([part.trial_scores for part in parts])[chosen],
        {lane: why for lane, why in enumerate(causes) if why is not None},
        Curve(parts[0].curve.x, np.concatenate([part.curve.y for part in parts])[chosen]),
        Curve(parts[0].probes.x, np.concatenate([part.probes.y for part in parts])[chosen]),
        {
            name: np.concatenate([part.trial_metrics[name] for part in parts])[chosen]
            for name in parts[0].trial_metrics
        },
    )


def lane_scores(trial_scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean of each lane's trials, summed exactly so that their order cannot break a tie."""
    return np.array([math.fsum(trials) / len(trials) for trials in trial_scores.tolist()])


def with_metrics(
    trial_scores: NDArray[np.float64], trial_metrics: Mapping[str, NDArray[np.float64]]
) -> NDArray[np.float64]:
    """`(lanes, trials, 1 + metrics)`: all that a replay must repeat, the scores first."""
    return np.dstack([trial_scores, *trial_metrics.values()])


def lane_metrics(trial_metrics: Mapping[str, NDArray[np.float64]]) -> dict[str, Any]:
    """Each metric's value in each lane, ready for JSON."""
    return {name: nulls_for_nan(lane_scores(own)) for name, own in trial_metrics.items()}


def scores_to_json(
    trial_scores: Mapping[str, NDArray[np.float64]],
    trial_metrics: Mapping[str, Mapping[str, NDArray[np.float64]]],
    criteria: Mapping[str, Criteria],
) -> dict[str, Any]:
    """One agent's numbers by task, with all that `compare` needs to rank them as a board does."""
    return {
        "scores": {task: nulls_for_nan(lane_scores(own)) for task, own in trial_scores.items()},
        "metrics": {task: lane_metrics(own) for task, own in trial_metrics.items()},
        "trials": {
            task: {
                name: nulls_for_nan(x) for name, x in {SCORE: own, **trial_metrics[task]}.items()
            }
            for task, own in trial_scores.items()
            if own.shape[1] > 1
        },
        "criteria": {task: own.to_json() for task, own in criteria.items()},
    }


def nulls_for_nan(numbers: NDArray[Any]) -> Any:
    """Nested lists for JSON, which has no NaN."""
    return np.where(np.isnan(numbers), np.array(None), numbers.astype(object)).tolist()


@dataclass(frozen=True, eq=False)
class Result:
    """Each mapping has an item for each task.

    scores        `(lanes,)`; NaN where the lane failed
    trial_scores  `(lanes, trials)`; a lane has several trials only under `meta`
    metrics       by name, each `(lanes,)` as the scores are; `trial_metrics` likewise
    criteria      how the task is ranked, unless that is by Copeland on the score alone
    failures      for each failed lane, why
    curves        training returns, in at most 100 stretches of the budget
    probes        the mean return of each probe
    lanes_id      equal for results that were played on the same lanes, and so can be paired
    run_id        the server's id of the run; None for a local one
    """

    agent: str
    scores: dict[str, NDArray[np.float64]]
    trial_scores: dict[str, NDArray[np.float64]] = field(repr=False)
    failures: dict[str, dict[int, str]]
    curves: dict[str, Curve] = field(repr=False)
    probes: dict[str, Curve] = field(repr=False)
    lanes_id: str = field(repr=False)
    run_id: str | None = None
    metrics: dict[str, dict[str, NDArray[np.float64]]] = field(default_factory=dict, repr=False)
    trial_metrics: dict[str, dict[str, NDArray[np.float64]]] = field(
        default_factory=dict, repr=False
    )
    criteria: dict[str, Criteria] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return "\n".join(f"{self.agent} on {task}: {self._summary(task)}" for task in self.scores)

    def _repr_html_(self) -> str:
        rows = []
        for task, scores in self.scores.items():
            failed = int(np.isnan(scores).sum())
            figures = [
                "–" if failed else f"{statistic(scores):,.6g}"
                for statistic in (np.mean, np.median, np.min, np.max)
            ]
            rows.append([task, str(len(scores)), str(failed), *figures])
        header = "Task", "Lanes", "Failed", "Mean", "Median", "Lowest", "Highest"
        summary = (html.element("div", line) for line in str(self).splitlines())
        return html.block([*summary, html.table(header, rows, text=[0])])

    def _summary(self, task: str) -> str:
        """With a failed lane there is no mean: that of the others would flatter the run."""
        scores = self.scores[task]
        failed, why = np.isnan(scores).sum(), ", ".join(sorted(set(self.failures[task].values())))
        if failed == len(scores):
            return f"all {len(scores)} lanes failed ({why})"
        if failed:
            return f"{failed} of {len(scores)} lanes failed ({why}), so no mean is given"
        mean = f"{scores.mean():,.6g}" if abs(scores.mean()) < 1e5 else f"{scores.mean():,.0f}"
        metrics = self.metrics.get(task, {}).items()
        means = ", ".join(f"{name} {np.nanmean(own):,.6g}" for name, own in metrics)
        lanes = f"{len(scores)} lane{'s' * (len(scores) != 1)}"
        return f"mean {mean} over {lanes}{f' ({means})' if means else ''}"


def make_result(
    agent: str,
    outcomes: Mapping[str, Outcome],
    lanes_id: str,
    run_id: str | None = None,
    criteria: Mapping[str, Criteria] | None = None,
) -> Result:
    return Result(
        agent=agent,
        scores={task: lane_scores(outcome.trial_scores) for task, outcome in outcomes.items()},
        trial_scores={task: outcome.trial_scores for task, outcome in outcomes.items()},
        failures={task: outcome.failures for task, outcome in outcomes.items()},
        curves={task: outcome.curve for task, outcome in outcomes.items()},
        probes={task: outcome.probes for task, outcome in outcomes.items()},
        lanes_id=lanes_id,
        run_id=run_id,
        metrics={
            task: {name: lane_scores(own) for name, own in outcome.trial_metrics.items()}
            for task, outcome in outcomes.items()
        },
        trial_metrics={task: dict(outcome.trial_metrics) for task, outcome in outcomes.items()},
        criteria=dict(criteria or {}),
    )
