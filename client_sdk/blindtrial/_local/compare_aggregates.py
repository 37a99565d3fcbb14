"""Prepares runs for the aggregates: failures counted, and scores normalized."""

from collections.abc import Mapping, Sequence

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.aggregates import aggregate_notes
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.estimates import MAX_RESAMPLES, add_aggregates
from blindtrial_eval.stats.result import Ranking
from blindtrial_eval.stats.scores import Floats, fill_failures
from blindtrial_eval.tables.runs import Runs


def aggregate_runs(
    ranking: Ranking,
    runs: Runs,
    bounds: Mapping[str, Sequence[float]],
    failure_score: float | Mapping[str, float] | None,
    resamples: int,
    seed: int,
) -> None:
    """`bounds` normalize the scores, if every task has them."""
    tasks = sorted(next(iter(runs.scores.values())))
    normalized = all(task in bounds for task in tasks)
    bounds = bounds if normalized else dict.fromkeys(tasks, (0.0, 1.0))
    lower = ranking["lower_is_better"]
    # Costs become merits when the reference's 1 is the lower cost.
    turned = [task for task in tasks if bounds[task][1] < bounds[task][0]]
    if turned and (not lower or turned != tasks):
        raise InputError(
            f"The reference scores of {turned[0] or 'the task'!r} run from high to low, which "
            "takes --lower-is-better and the same order for every task."
        )
    floors = {task: _floor(runs, task, failure_score, lower) for task in tasks}

    def scaled(task: str, values: Floats) -> Floats:
        low, high = bounds[task]
        with np.errstate(over="ignore"):
            return (fill_failures(values, floors[task]) - low) / (high - low)

    scores = {name: [scaled(t, own[t]) for t in tasks] for name, own in runs.scores.items()}
    curves = {
        name: [
            Curves(own[t].x, scaled(t, _without_gaps(own[t].y, runs.scores[name][t])))
            for t in tasks
        ]
        for name, own in runs.curves.items()
    }
    if not all(np.isfinite(task.y).all() for own in curves.values() for task in own):
        ranking["notes"].append("Some run has no curve, so sample efficiency is not shown.")
        curves = {}
    add_aggregates(
        ranking,
        scores,
        curves,
        normalized=normalized,
        lower_is_better=lower and not turned,
        resamples=whole_number("resamples", resamples, 100, MAX_RESAMPLES),
        seed=whole_number("seed", seed, 0, 2**63 - 1),
    )
    ranking["notes"] += aggregate_notes(ranking)


def _floor(
    runs: Runs, task: str, given: float | Mapping[str, float] | None, lower: bool
) -> float | None:
    """What a failed run counts as: never better than a real one, or failing would pay."""
    declared = given.get(task) if isinstance(given, Mapping) else given
    failing = [name for name, own in runs.scores.items() if np.isnan(own[task]).any()]
    if not failing:
        return None
    if declared is None:
        raise InputError(
            f"{failing[0]!r} has failed runs, so the aggregates need a failure score "
            "(--failure-score): one that is no better than any real score."
        )
    scores = np.concatenate([own[task] for own in runs.scores.values()])
    return float((np.fmax if lower else np.fmin).reduce(scores, initial=declared))


def _without_gaps(curves: Floats, scores: Floats) -> Floats:
    """Where no episode ended, the one under way counts. A failed run's end stays empty."""
    filled = np.array(curves, dtype=np.float64)
    for run, score in zip(filled, scores, strict=False):
        if len(known := np.flatnonzero(~np.isnan(run))):
            end = known[-1] + 1 if np.isnan(score) else len(run)
            run[:end] = run[known[np.searchsorted(known, np.arange(end)).clip(max=len(known) - 1)]]
    return filled
