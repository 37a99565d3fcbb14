"""Lays named scores side by side. Names decide what is paired; the order of rows never does."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import Floats, TaskScores, check_field_size, exact_mean
from blindtrial_eval.tables.scores import NamedScores, TableOptions, Trial

# Counting absent rows as failures could otherwise blow a small table up into a huge one.
MAX_SCORES = 25_000_000


def matched(scores: NamedScores, options: TableOptions) -> dict[str, TaskScores]:
    """Each task's scores, with a row for each agent in the order of `scores.agents`."""
    check_field_size(len(scores.agents))
    lanes: dict[tuple[str, str], set[Trial]] = defaultdict(set)
    for own in scores.agents.values():
        for trial, score in own.items():
            # A failed lane may be one row, so only real scores say which trials a lane has.
            known = lanes[trial.task, trial.lane]
            if not math.isnan(score):
                known.add(trial)
    _check_size(len(scores.agents), sum(len(trials) or 1 for trials in lanes.values()))
    by_task: dict[str, list[list[Trial]]] = defaultdict(list)
    for lane in sorted(lanes, key=lambda lane: (_natural(lane[0]), _natural(lane[1]))):
        by_task[lane[0]].append(sorted(lanes[lane]) or [Trial(*lane)])
    tasks = {}
    for task, groups in by_task.items():
        trials = [trial for group in groups for trial in group]
        tasks[task] = TaskScores(
            np.array([_row(scores, agent, trials, options) for agent in scores.agents]),
            np.cumsum([0, *map(len, groups[:-1])]),
            [group[0].lane for group in groups],
        )
    return tasks


def independent(scores: NamedScores) -> dict[str, Floats]:
    """Each agent's own runs. A group of trials is one run, scored by its mean."""
    if len(_tasks(scores)) > 1:
        raise InputError("Unmatched runs are compared on one task at a time.")
    runs = {}
    for agent, own in scores.agents.items():
        lanes = defaultdict(list)
        for trial, score in own.items():
            lanes[trial.lane].append(score)
        runs[agent] = np.array([exact_mean(lanes[lane]) for lane in sorted(lanes)])
    return runs


def curves(scores: NamedScores, options: TableOptions, task: str | None) -> dict[str, Curves]:
    """Each agent's learning curves on one task. A group of curves makes one, its mean."""
    tasks = _tasks(scores)
    if task is None and len(tasks) > 1:
        raise InputError(f"Curves are compared on one task: pass --task for {listing(tasks)}.")
    if task is not None and task not in tasks:
        raise InputError(f"There is no task {task!r}: {suggest(task, filter(None, tasks))}")
    chosen = task or tasks[0]
    everything = {trial for own in scores.agents.values() for trial in own if trial.task == chosen}
    checkpoints = sorted({trial.checkpoint or 0.0 for trial in everything})
    shared = _curve_names(everything)
    found, total = {}, 0
    for agent, own in scores.agents.items():
        names = _curve_names(everything.intersection(own)) if options.unmatched else shared
        total += len(names)
        _check_size(len(checkpoints), total)
        trials = [name._replace(checkpoint=x) for name in names for x in checkpoints]
        values = np.reshape(_row(scores, agent, trials, options), (-1, len(checkpoints)))
        lanes = defaultdict(list)
        for name, curve in zip(names, values, strict=True):
            lanes[name.lane].append(curve)
        means = np.array([np.mean(group, axis=0) for group in lanes.values()])
        found[agent] = Curves(np.array(checkpoints), means)
    return found


def _tasks(scores: NamedScores) -> list[str]:
    return sorted({trial.task for own in scores.agents.values() for trial in own})


def _curve_names(trials: Iterable[Trial]) -> list[Trial]:
    return sorted({trial._replace(checkpoint=None) for trial in trials})


def _row(
    scores: NamedScores, agent: str, trials: list[Trial], options: TableOptions
) -> list[float]:
    own = scores.agents[agent]
    failed = {trial[:2] for trial, score in own.items() if math.isnan(score)}
    if absent := [trial for trial in trials if trial not in own and trial[:2] not in failed]:
        more = f" (and {count(len(absent) - 1, 'other')})" if absent[1:] else ""
        gap = f"{agent!r} has no score for the trial {absent[0]}{more}"
        if not options.blanks_fail:
            unmatched = "" if options.unmatched else ", or --unmatched if the runs are independent"
            raise InputError(
                f"{gap}. Add it, or pass --blanks-fail to count it as a failed lane{unmatched}."
            )
        scores.notes.append(f"{gap}: counted as a failed lane.")
    row = [own.get(trial, math.nan) for trial in trials]
    if options.checkpoint:
        return row
    return [math.nan if t[:2] in failed else score for t, score in zip(trials, row, strict=True)]


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_SCORES:
        raise InputError(
            f"Side by side, these would be {rows * columns:,} scores; the limit is "
            f"{MAX_SCORES:,}. Do all agents use the same names for their trials?"
        )


def _natural(name: str) -> tuple[str, str]:
    """Sorts lane 9 before lane 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
