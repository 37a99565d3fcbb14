"""What an agent scored, by any route."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from blindtrial_envs.engine.lanes import Lanes


class Curve(NamedTuple):
    """`x` is the budget spent, `(points,)`. `y` is the mean return, `(lanes, points)`, or NaN."""

    x: NDArray[Any]
    y: NDArray[Any]


class Outcome(NamedTuple):
    """What came of one task's lanes."""

    trial_scores: NDArray[np.float64]
    failures: dict[int, str]
    curve: Curve
    probes: Curve

    @classmethod
    def of(cls, lanes: "Lanes") -> "Outcome":
        curve = Curve(lanes.rules.curve_marks(), lanes.curves)
        probes = Curve(lanes.rules.probe_marks(), lanes.probes)
        return cls(lanes.trial_scores, lanes.failures, curve, probes)


def lane_scores(trial_scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean of each lane's trials, summed exactly so that their order cannot break a tie."""
    return np.array([math.fsum(trials) / len(trials) for trials in trial_scores.tolist()])


def nulls_for_nan(numbers: NDArray[Any]) -> Any:
    """Nested lists for JSON, which has no NaN."""
    return np.where(np.isnan(numbers), np.array(None), numbers.astype(object)).tolist()


@dataclass(frozen=True, eq=False)
class Result:
    """Each mapping has an item for each task.

    scores        `(lanes,)`; NaN where the lane failed
    trial_scores  `(lanes, trials)`; a lane has several trials only under `meta`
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

    def __str__(self) -> str:
        return "\n".join(f"{self.agent} on {task}: {self._summary(task)}" for task in self.scores)

    def _summary(self, task: str) -> str:
        scores = self.scores[task]
        finished = scores[~np.isnan(scores)]
        why = ", ".join(sorted(set(self.failures[task].values())))
        if not len(finished):
            return f"all {len(scores)} lanes failed ({why})"
        mean = (
            f"{finished.mean():,.6g}" if abs(finished.mean()) < 1e5 else f"{finished.mean():,.0f}"
        )
        failed = (
            f"; {len(scores) - len(finished)} more failed ({why})"
            if len(finished) < len(scores)
            else ""
        )
        return f"mean {mean} over {len(finished)} lane{'s' * (len(finished) != 1)}{failed}"


def make_result(
    agent: str, outcomes: Mapping[str, Outcome], lanes_id: str, run_id: str | None = None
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
    )
