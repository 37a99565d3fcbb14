"""Chooses among the candidates, and measures what the choice was worth."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from blindtrial._local.evaluate import rank_as_declared
from blindtrial_eval.batch.batches import BatchResult
from blindtrial_eval.play.result import Outcome, lane_scores
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.criteria import By
from blindtrial_eval.stats import means
from blindtrial_eval.stats.scores import fill_failures, finite_or_none


class Candidate(TypedDict):
    """One that finished no lane has no place and no vote. `error` is what first went wrong."""

    params: dict[str, Any]
    place: int | None
    copeland: float | None
    mean: float | None
    failed: int | None
    broken: int | None
    metrics: dict[str, float | None]
    placed_by: dict[str, float | None] | None
    error: str | None


class Drop(TypedDict):
    """The winner's mean on one task, on the lanes that chose it and on those held out.

    `drop` is the first less the second, with an approximate 95% interval. A mean is null if
    nothing was held out, or if a lane failed and the task has no `failure_score`.
    """

    lanes: int
    mean: float | None
    held_out_lanes: int
    held_out_failed: int
    held_out_mean: float | None
    drop: float | None
    drop_interval: list[float] | None


class Tuning(TypedDict):
    """`params` are the winner's, fixed ones included. `resumed` candidates came from a journal.

    `tuned_rows` tells `evaluate` which rows of each table were not held out.
    """

    agent: str
    by: By
    params: dict[str, Any]
    candidates: list[Candidate]
    tasks: dict[str, Drop]
    held_out_error: str | None
    resumed: int
    tuned_rows: dict[str, list[str]]


def scores_of(competition: Competition, result: BatchResult) -> dict[str, Any]:
    """Each task's scores by lane and trial; empty if no lane finished."""
    return {task: own.trial_scores for task, own in _outcomes(competition, result).items()}


def _outcomes(competition: Competition, result: BatchResult) -> dict[str, Outcome]:
    return {
        task: encoded.decode(competition.task(task).rules(scored=False))
        for task, encoded in (result.outcomes or {}).items()
    }


def rank_candidates(
    competition: Competition,
    tried: Sequence[dict[str, Any]],
    results: Sequence[BatchResult],
    by: By,
) -> list[tuple[int, Candidate]]:
    """Each candidate with its index, best first. Among equals, the one listed first leads."""
    played = {str(i): _outcomes(competition, own) for i, own in enumerate(results) if own.outcomes}
    scores = {i: {task: x.trial_scores for task, x in own.items()} for i, own in played.items()}
    metrics = {i: {task: x.trial_metrics for task, x in own.items()} for i, own in played.items()}
    ranking = rank_as_declared(competition, scores, metrics, by, claims=False)
    entries: dict[int, Mapping[str, Any]] = {int(e["name"]): e for e in ranking["entries"]}
    ranked = []
    for i, (params, result) in enumerate(zip(tried, results, strict=True)):
        entry = entries.get(i, {})
        candidate = Candidate(
            params=params,
            place=entry.get("place"),
            copeland=entry.get("copeland"),
            mean=entry.get("mean"),
            failed=entry.get("failed"),
            broken=entry.get("broken"),
            metrics=entry.get("metrics", {}),
            placed_by=entry.get("placed_by"),
            error=result.error,
        )
        ranked.append((i, candidate))
    return sorted(ranked, key=lambda item: item[1]["place"] or len(tried) + 1)


def measure_drop(chosen_on: Any, held_out: Any, failure_score: float | None) -> Drop:
    """Both are scores by lane and trial. The lanes differ, so the interval is Welch's."""
    first, second = (lane_scores(np.array(own, float)) for own in (chosen_on, held_out))
    samples = [fill_failures(own, failure_score) for own in (first, second)]
    before, after = (own.mean() if len(own) else np.nan for own in samples)
    variances = [means.variance_of_mean(own) for own in samples]
    margin = float(means.t_margin(variances, [len(first), len(second)]))
    mean, held_out_mean, drop = finite_or_none(np.array([before, after, before - after]))
    known = drop is not None and np.isfinite(margin)
    return {
        "lanes": len(first),
        "mean": mean,
        "held_out_lanes": len(second),
        "held_out_failed": int(np.isnan(second).sum()),
        "held_out_mean": held_out_mean,
        "drop": drop,
        "drop_interval": [drop - margin, drop + margin] if known else None,
    }
