"""Ranks competitors who met the same lanes. docs/statistics.md says what a ranking claims."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.spec.criteria import RANKINGS, SCORE, By
from blindtrial_eval.stats import means, signs
from blindtrial_eval.stats.aggregates import Order, aggregate, order_by, percentile
from blindtrial_eval.stats.lanes import breaches, count_wins, direction
from blindtrial_eval.stats.result import Disagreement, Ranking, Standings, as_ranking
from blindtrial_eval.stats.scores import Counts, Flags, Floats, TaskScores, fill_failures
from blindtrial_eval.stats.sequential import watched_p
from blindtrial_eval.stats.standings import Evidence, standings

Scales = Mapping[str, Sequence[float] | None]


def rank_tasks(
    names: Sequence[str],
    tasks: Mapping[str, TaskScores],
    *,
    baselines: Collection[str] = (),
    by: By = "copeland",
    claims: bool = True,
    failure_scores: Mapping[str, float | None] | None = None,
    scales: Scales | None = None,
    lower_is_better: bool = False,
    caps_failures: bool = True,
    sequential: bool = False,
) -> Ranking:
    """Rank the scores of each task, whose rows are in the order of `names`.

    `baselines` names those who are compared with but do not vote. Without `claims` the ranking
    holds counts only. A mean counts a task's failed lane as its `failure_scores` or, with
    `caps_failures`, as the worst score that an entry earned on that lane if that is worse. Over
    several tasks it maps each task's `scales`, (low, high), to 0..1. Metrics have their own
    failure scores and scales, in the task's criteria. With `sequential`, the test is the one that
    may be watched.
    """
    check_ranking(by)
    if not names:  # an empty board is made like any other, from one lane that nobody played
        tasks = {"": TaskScores(np.empty((0, 1)), np.zeros(1, dtype=np.int64), ["0"])}
    voters = np.array([caps_failures and name not in baselines for name in names], dtype=bool)
    every = [
        _Task(
            name,
            task,
            (failure_scores or {}).get(name),
            (scales or {}).get(name),
            voters,
            lower_is_better,
        )
        for name, task in tasks.items()
    ]

    def board(parts: Sequence[_Task]) -> Standings:
        scores = _scaled(parts, SCORE, [part.filled(SCORE) for part in parts])
        lanes = np.full(len(names), sum(part.scores.lanes for part in parts))
        won = np.sum([part.wins for part in parts], axis=0)
        failed = np.sum([part.scores.failed().sum(axis=1) for part in parts], axis=0)
        broken = np.sum([part.broken.sum(axis=1) for part in parts], axis=0)
        criteria = [part.scores.criteria for part in parts]
        shared = [m for m in criteria[0].measured if all(m in own.metrics for own in criteria)]
        evidence = Evidence(
            names=names,
            test="sign",
            lower_is_better=lower_is_better,
            lanes=lanes,
            failed=failed,
            wins=won,
            meetings=np.broadcast_to(lanes, won.shape),
            p_better=(
                watched_p([part.scores for part in parts], won, lower_is_better)
                if sequential
                else signs.chance_of_at_least(won, won.T)
            ),
            sequential=sequential,
            means=means.means(scores),
            mean_margins=means.mean_margins(scores),
            difference_margins=means.difference_margins(scores),
            criteria=criteria,
            broken=broken if any(own.constraints for own in criteria) else None,
            metrics={m: means.means([part.filled(m) for part in parts]) for m in shared},
            order=_order(parts, by, failed, broken, lanes),
        )
        result = standings(evidence, baselines, by, claims)
        if found := result["disagreement"]:
            averaged = {part.name: own for part, own in zip(parts, scores, strict=True)}
            _add_drivers(found, evidence, tasks, averaged)
        return result

    each = {part.name: board([part]) for part in every} if len(every) > 1 else {}
    return as_ranking(board(every), each)


def check_ranking(by: str) -> None:
    if by not in RANKINGS:
        raise InputError(f"Unknown ranking {by!r}: {suggest(by, RANKINGS)}")


@dataclass(frozen=True)
class _Task:
    """One task's part in a board. `failure_score`, `scale` and the direction are the score's."""

    name: str
    scores: TaskScores
    failure_score: float | None
    scale: Sequence[float] | None
    voters: Flags
    lower_is_better: bool

    @cached_property
    def wins(self) -> Counts:
        return count_wins(self.scores, self.lower_is_better)

    @cached_property
    def broken(self) -> Flags:
        return breaches(self.scores) > 0

    @cached_property
    def _by_lane(self) -> dict[str, Floats]:
        return {name: self.scores.lane_scores(name) for name in (SCORE, *self.scores.metrics)}

    def sign(self, metric: str) -> int:
        return direction(self.scores, metric, self.lower_is_better)

    def scale_of(self, metric: str) -> Sequence[float] | None:
        return self.scale if metric == SCORE else self.scores.criteria.of(metric).scale

    def kept(self, metric: str) -> Floats:
        """NaN for each lane that failed or broke a constraint."""
        return np.where(self.broken, np.nan, self._by_lane[metric])

    def filled(self, metric: str, *, broken_too: bool = False) -> Floats:
        """A failed lane counts as no better than what any of the `voters` earned on it."""
        earned = self._by_lane[metric]
        values = self.kept(metric) if broken_too else earned
        declared = self.scores.criteria.of(metric).failure_score
        if (floor := self.failure_score if metric == SCORE else declared) is None:
            return values
        worse = np.fmin if self.sign(metric) > 0 else np.fmax
        worst = worse(worse.reduce(earned[self.voters], axis=0, initial=floor), earned)
        return np.where(np.isnan(values), worst, fill_failures(values, floor))


def _order(
    parts: Sequence[_Task], by: By, failed: Counts, broken: Counts, lanes: Counts
) -> Order | None:
    """None where Copeland decides, or the mean of the scores as it is shown."""
    if by == "copeland":
        return None
    first, rank_by = parts[0], parts[0].scores.criteria.rank_by
    for part in parts[1:]:
        if part.scores.criteria.rank_by != rank_by:
            raise InputError(
                f"Ranking by the {by} of several tasks needs the same rank_by in each, "
                f"but {part.name!r} and {first.name!r} differ."
            )
    for part in parts if len(parts) > 1 and SCORE in rank_by else ():
        if part.scale is None:
            raise InputError(
                f"Ranking by the {by} of several tasks needs a scale for each: "
                f"{part.name!r} has none."
            )
    if by == "mean" and all(part.scores.criteria.by_score_alone for part in parts):
        return None
    values, directions = {}, {metric: first.sign(metric) for metric in rank_by}
    for metric, sign in directions.items():
        percent = first.scores.criteria.of(metric).percentile
        fills = by == "mean" and percent is None
        counted = [x.filled(metric, broken_too=True) if fills else x.kept(metric) for x in parts]
        own = _scaled(parts, metric, counted)
        values[metric] = (
            aggregate(by, own, sign) if percent is None else percentile(percent, own, sign)
        )
    return order_by(values, directions, failed, broken, lanes)


def _scaled(parts: Sequence[_Task], metric: str, values: list[Floats]) -> list[Floats]:
    """Only declared scales will do: the field's own range would let one entry reorder others."""
    if len(parts) == 1:
        return values
    scaled = []
    for part, own in zip(parts, values, strict=True):
        if (scale := part.scale_of(metric)) is None:
            return values
        if len(scale) != 2 or not 0 < scale[1] - scale[0] < math.inf:
            raise InputError(
                f"The scale of {part.name!r} must be a low and a higher high, not {scale}."
            )
        with np.errstate(over="ignore"):
            scaled.append((own - scale[0]) / (scale[1] - scale[0]))
    return scaled


def _add_drivers(
    found: Disagreement,
    evidence: Evidence,
    tasks: Mapping[str, TaskScores],
    averaged: Mapping[str, Floats],
) -> None:
    """Name the tasks, or on one task the lanes, to which the better mean is owed."""
    sign = -1 if evidence.lower_is_better else 1
    ahead, behind = map(evidence.names.index, (found["mean_favours"], found["copeland_favours"]))
    with np.errstate(all="ignore"):
        leads = {name: sign * (task[ahead] - task[behind]) for name, task in averaged.items()}
        if len(leads) > 1:
            found["driven_by"] = "tasks"
            labels: Sequence[str] = list(leads)
            drivers = means.drivers(np.array([lead.mean() for lead in leads.values()]))
        else:
            [(name, lead)] = leads.items()
            labels, drivers = tasks[name].lane_names, means.drivers(lead)
    found["drivers"], found["driver_count"] = [labels[i] for i in drivers[:6]], len(drivers)
