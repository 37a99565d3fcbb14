"""Lays named scores side by side. Names decide what is paired; the order of rows never does."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import count
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import TaskScores, check_field_size, exact_mean
from blindtrial_eval.tables import checkpoints
from blindtrial_eval.tables.labels import REPEAT_COLUMNS, kind
from blindtrial_eval.tables.options import Question, TableOptions
from blindtrial_eval.tables.runs import Found, Runs, reading_of, runs_of
from blindtrial_eval.tables.scores import NamedScores, Trial

# Counting absent rows as failures could otherwise blow a small table up into a huge one.
MAX_SCORES = 25_000_000


def matched(scores: NamedScores, options: TableOptions) -> dict[str, TaskScores]:
    """Each task's scores, with a row for each agent in the order of `scores.agents`."""
    finals = _finals(scores, options)
    lanes: dict[tuple[str, str], set[Trial]] = defaultdict(set)
    for own in finals.values():
        for trial, score in own.items():
            # A failed lane may be one row, so only real scores say which trials a lane has.
            lanes[trial[:2]].update([] if math.isnan(score) else [trial])
    _check_size(len(finals), sum(len(trials) or 1 for trials in lanes.values()))
    by_task: dict[str, list[list[Trial]]] = defaultdict(list)
    for lane in sorted(lanes, key=_natural):
        by_task[lane[0]].append(sorted(lanes[lane]) or [Trial(*lane)])
    tasks = {}
    for task, groups in by_task.items():
        trials, rows = [trial for group in groups for trial in group], []
        for agent, own in finals.items():
            failed = {trial[:2] for trial, score in own.items() if math.isnan(score)}
            _check_present(scores, agent, [t for t in trials if t[:2] not in failed], options)
            rows.append([math.nan if t[:2] in failed else own.get(t, math.nan) for t in trials])
        starts = np.cumsum([0, *map(len, groups[:-1])])
        tasks[task] = TaskScores(np.array(rows), starts, [group[0].lane for group in groups])
    return tasks


def lanes(scores: NamedScores, options: TableOptions) -> Runs:
    """Each agent's lanes by task, with their curves. A lane of several trials is their mean."""
    return _runs(scores, options, by_unit=False)


def runs(scores: NamedScores, options: TableOptions) -> Runs:
    """The same, but where the unit is a game or the like, that is the task."""
    kinds = {kind(name) for name in scores.unit.split(" and ")}
    named = scores.repeat or not all(t.lane.isdecimal() for t in next(iter(scores.agents.values())))
    return _runs(scores, options, by_unit=bool(named) and not kinds & {*REPEAT_COLUMNS, "lane", ""})


def reading(scores: NamedScores, options: TableOptions) -> str:
    units = {trial[:2] for own in scores.agents.values() for trial in own}
    unit = f"{scores.unit or 'row'} ({len(units):,} in all)"
    unit += f", with each {scores.repeat} in it" if scores.repeat else ""
    score = f"the column {scores.score}" if scores.score else "each agent's column"
    if scores.step:
        ends = [checkpoints.common_end([*own.values()]) for own in _curves(scores).values()]
        score += f", {checkpoints.final_window(ends, options.final, scores.step)}"
    elif any(len(rows) > 1 for own in scores.agents.values() for rows in own.values()):
        score += ", averaged over the unit's rows"
    return reading_of(scores.agents, unit, score)


def _runs(scores: NamedScores, options: TableOptions, by_unit: bool) -> Runs:
    everyone = sorted({trial for own in scores.agents.values() for trial in own}, key=_natural)
    steps = sorted({x for own in scores.agents.values() for rows in own.values() for x in rows})
    steps = steps if scores.step and options.blanks_fail else []
    _check_size(len(scores.agents), len(everyone) * (len(steps) or 1))
    found: Found = defaultdict(dict)
    for agent, own in scores.agents.items():
        # Independent runs need not have the same names, and a failed lane may be one row.
        failed = {t[:2] for t, rows in own.items() if math.isnan(sum(rows.values()))}
        played = {t[:2] for t in everyone if t.trial}
        due = [t for t in everyone if t[:2] not in failed and (t.trial or t[:2] not in played)]
        trials = {*own} if options.unmatched else {*own, *due}
        _check_present(scores, agent, trials, options)
        for trial in sorted(trials, key=_natural):
            rows = dict.fromkeys(steps, math.nan) | own.get(trial, {}) or {0: math.nan}
            task, run = (trial.task, trial.lane)
            if by_unit:
                task, run = "/".join(filter(None, trial[:2])), trial.trial
            curve = _curve(rows if scores.step else {0: exact_mean([*rows.values()])})
            found[task].setdefault((agent, run), []).append(curve)
    return runs_of(found, options, scores.notes, scores.step, scores.score, most=MAX_SCORES)


def _curve(rows: dict[float, float]) -> Curves:
    return Curves(*np.array(sorted(rows.items()), float).T)


def _curves(scores: NamedScores) -> dict[str, dict[tuple[str, Trial], Curves]]:
    """Those that are cut at the same step: the curves of one task, or of one game."""
    curves: dict[str, dict[tuple[str, Trial], Curves]] = defaultdict(dict)
    for agent, own in scores.agents.items():
        for trial, rows in own.items():
            curves[str(trial[: 2 if trial.trial else 1])][agent, trial] = _curve(rows)
    return curves


def _finals(scores: NamedScores, options: TableOptions) -> dict[str, dict[Trial, float]]:
    finals = {
        agent: {trial: exact_mean([*rows.values()]) for trial, rows in own.items()}
        for agent, own in scores.agents.items()
    }
    for curves in _curves(scores).values() if scores.step else ():
        values = checkpoints.final_scores([*curves.values()], options.final)
        for (agent, trial), value in zip(curves, values, strict=True):
            finals[agent][trial] = value
    return finals


def _check_present(
    scores: NamedScores, agent: str, trials: Iterable[Trial], options: TableOptions
) -> None:
    if not (absent := sorted(trial for trial in trials if trial not in scores.agents[agent])):
        return
    if not scores.spelling_checked and (slip := misspelling(scores)):
        raise InputError(f"{slip} Correct it, or pass --unmatched if the runs are independent.")
    scores.spelling_checked = True
    more = f" (and {count(len(absent) - 1, 'other')})" if absent[1:] else ""
    gap = f"{agent!r} has no score for the trial {absent[0]}{more}"
    if not options.blanks_fail:
        found = f"{gap}. Add it. Or did it fail, or are the runs independent?"
        raise Question(found, ["--blanks-fail"], ["--unmatched"])
    if (note := f"{gap}: counted as a failed lane.") not in scores.notes:
        scores.notes.append(note)


def misspelling(scores: NamedScores) -> str | None:
    """A rare name that is like a common one, and has only trials which that one lacks."""
    held = {
        name: {(trial, x if scores.step else 0) for trial, rows in own.items() for x in rows}
        for name, own in scores.agents.items()
    }
    rare, own = min(held.items(), key=lambda item: len(item[1]))
    others = [name for name, of in held.items() if len(of) > len(own) and not of & own]
    for meant in get_close_matches(rare[:100], others, n=1):
        return f"{rare!r} looks like a misspelling of {meant!r}, which lacks {min(own)[0]}."
    return None


def _check_size(agents: int, trials: int) -> None:
    check_field_size(agents)
    if agents * trials > MAX_SCORES:
        raise InputError(
            f"Side by side, these would be {agents * trials:,} scores; the limit is "
            f"{MAX_SCORES:,}. Do all agents use the same names for their trials?"
        )


def _natural(names: Collection[str]) -> list[tuple[str, str]]:
    """Sorts lane 9 before lane 10."""
    return [(re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name) for name in names]
