"""Ranks competitors who met the same lanes. docs/statistics.md says what a ranking claims."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.stats import means, signs
from blindtrial_eval.stats.result import By, Disagreement, Ranking, Standings
from blindtrial_eval.stats.scores import Flags, Floats, TaskScores, fill_failures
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
) -> Ranking:
    """Rank the scores of each task, whose rows are in the order of `names`.

    `baselines` names those who are compared with but do not vote. Without `claims` the ranking
    holds counts only. A mean counts a task's failed lane as its `failure_scores` or, with
    `caps_failures`, as the worst score that an entry earned on that lane if that is worse. Over
    several tasks it maps each task's `scales`, (low, high), to 0..1.
    """
    if by not in ("copeland", "mean"):
        raise InputError(f"Unknown ranking {by!r}: {suggest(by, ['copeland', 'mean'])}")
    if not names:  # an empty board is made like any other, from one lane that nobody played
        tasks = {"": TaskScores(np.empty((0, 1)), np.zeros(1, dtype=np.int64), ["0"])}
    wins = {name: signs.count_wins(task, lower_is_better) for name, task in tasks.items()}
    voters = np.array([caps_failures and name not in baselines for name in names])
    filled = {
        name: _fill(task.lane_scores(), (failure_scores or {}).get(name), voters, lower_is_better)
        for name, task in tasks.items()
    }

    def board(averaged: Mapping[str, Floats]) -> Standings:
        """The standings on the tasks in `averaged`, which holds the scores that means are of."""
        scores = list(averaged.values())
        lanes = sum(tasks[name].lanes for name in averaged)
        won = np.sum([wins[name] for name in averaged], axis=0)
        evidence = Evidence(
            names=names,
            test="sign",
            lower_is_better=lower_is_better,
            lanes=np.full(len(names), lanes),
            failed=np.sum([tasks[name].failed().sum(axis=1) for name in averaged], axis=0),
            wins=won,
            meetings=np.full_like(won, lanes),
            p_better=signs.chance_of_at_least(won, won.T),
            means=means.means(scores),
            mean_margins=means.mean_margins(scores),
            difference_margins=means.difference_margins(scores),
        )
        result = standings(evidence, baselines, by, claims)
        if found := result["disagreement"]:
            _add_drivers(found, evidence, tasks, averaged)
        return result

    if len(tasks) == 1:
        return {**board(filled), "tasks": {}}
    whole = board(_scale(filled, scales or {}, by) or filled)
    return {**whole, "tasks": {name: board({name: filled[name]}) for name in tasks}}


def _fill(
    scores: Floats, failure_score: float | None, voters: Flags, lower_is_better: bool
) -> Floats:
    """A failed lane counts as no better than what any of the `voters` earned on it."""
    if failure_score is None:
        return scores
    worse = np.fmax if lower_is_better else np.fmin
    worst = worse.reduce(scores[voters], axis=0, initial=failure_score)
    return np.where(np.isnan(scores), worst, fill_failures(scores, failure_score))


def _scale(tasks: Mapping[str, Floats], scales: Scales, by: By) -> dict[str, Floats] | None:
    """Only declared scales will do: the field's own range would let one entry reorder others."""
    scaled = {}
    for name, scores in tasks.items():
        scale = scales.get(name)
        if scale is None and by == "mean":
            raise InputError(
                f"Ranking by the mean of several tasks needs a scale for each: {name!r} has none."
            )
        if scale is None:
            return None
        if len(scale) != 2 or not 0 < scale[1] - scale[0] < math.inf:
            raise InputError(f"The scale of {name!r} must be a low and a higher high, not {scale}.")
        with np.errstate(over="ignore"):
            scaled[name] = (scores - scale[0]) / (scale[1] - scale[0])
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
