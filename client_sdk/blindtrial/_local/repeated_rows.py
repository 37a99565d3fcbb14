"""Counts each theta of a table once, however many lanes repeated it.

Repeats of one theta are not independent draws from G. Counted as lanes, they would let a sign
test claim far more than the table can show.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_eval.play.result import Curve, Outcome, lane_scores
from blindtrial_eval.spec.competition import Competition


def once_per_theta(
    competition: Competition, lanes: Mapping[str, Sequence[int]], outcomes: Mapping[str, Outcome]
) -> dict[str, Outcome]:
    """Average the local `lanes` that played the same row. A failed repeat fails its theta."""
    folded = dict(outcomes)
    for name, indexes in lanes.items():
        if rows := len(competition.task(name).table or ()):
            repeats: dict[int, list[int]] = {}
            for position, lane in enumerate(indexes):
                repeats.setdefault(lane % rows, []).append(position)
            if len(repeats) < len(indexes):
                folded[name] = _fold(outcomes[name], list(repeats.values()))
    return folded


def _fold(outcome: Outcome, groups: Sequence[list[int]]) -> Outcome:
    failures = {
        theta: outcome.failures[lane]
        for theta, group in enumerate(groups)
        for lane in group
        if lane in outcome.failures
    }

    def average(curve: Curve) -> Curve:
        means = [_mean(curve.y[group], theta in failures) for theta, group in enumerate(groups)]
        return Curve(curve.x, np.array(means, curve.y.dtype))

    def per_theta(values: NDArray[Any]) -> NDArray[Any]:
        return np.array([lane_scores(values[group].T) for group in groups])

    metrics = {name: per_theta(own) for name, own in outcome.trial_metrics.items()}
    curves = average(outcome.curve), average(outcome.probes)
    return Outcome(per_theta(outcome.trial_scores), failures, *curves, metrics)


def _mean(repeats: NDArray[Any], failed: bool) -> NDArray[Any]:
    """A stretch in which one repeat ended no episode still has the others' mean."""
    counted = ~np.isnan(repeats) | failed
    with np.errstate(invalid="ignore"):
        return np.asarray(repeats.sum(axis=0, where=counted, dtype=float) / counted.sum(axis=0))
