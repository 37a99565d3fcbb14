"""Rankings and comparisons of curves for anyone's scores; docs/researchers.md is the guide."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from blindtrial._local.compare_aggregates import aggregate_runs
from blindtrial._local.compare_sources import Entries, collect, curves_of
from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.reports.documents import curves_report, ranking_report
from blindtrial_eval.reports.notebook import with_tables
from blindtrial_eval.reports.summaries import describe_curves, describe_ranking
from blindtrial_eval.spec.criteria import SCORE, By, Criteria
from blindtrial_eval.stats.curves import CurveComparison
from blindtrial_eval.stats.ranking import check_ranking, rank_tasks
from blindtrial_eval.stats.result import Ranking
from blindtrial_eval.stats.scores import Floats
from blindtrial_eval.stats.unmatched import rank_unmatched
from blindtrial_eval.tables.options import Question, TableOptions
from blindtrial_eval.tables.reference import Reference, read_reference
from blindtrial_eval.tables.runs import NamedScores, Runs


class Compared(Ranking):
    """`reading` is one line on how the input was read."""

    reading: str


class ComparedCurves(CurveComparison):
    reading: str


def compare(
    *sources: Any,
    by: By | None = None,
    lower_is_better: bool = False,
    unmatched: bool = False,
    baselines: Collection[str] = (),
    failure_score: float | Mapping[str, float] | None = None,
    scales: Mapping[str, Sequence[float]] | None = None,
    group: str | Sequence[str] | None = None,
    pool: bool = False,
    trial: str | Sequence[str] = (),
    agent_column: str | None = None,
    score_column: str | None = None,
    decimal: str | None = None,
    blanks_fail: bool = False,
    agents: str | Sequence[str] = (),
    files: str | None = None,
    run_is: Literal["file", "folder"] | None = None,
    until: float | None = None,
    figures: str | Path | None = None,
    figure_format: str = "png",
    final: float = 0.1,
    rows: Literal["runs", "lanes"] | None = None,
    sequential: bool = False,
    aggregates: bool = False,
    reference: Reference | None = None,
    resamples: int = 50_000,
    seed: int = 0,
    report: str | Path | None = None,
) -> Compared:
    """Rank agents as a test board does, and return what `blindtrial compare --json` prints.

    The sources are tables (paths or DataFrames), logs, or results of `evaluate` and mappings from
    an agent's name to its scores: an array in which NaN is a failed lane, a mapping from tasks
    to arrays, or a result. The keywords are the command's options. Bare arrays of two axes need
    `rows`: "runs" for rliable's runs × tasks, or "lanes" for lanes × trials.

    A competition's export, as tables, JSON or a bundle, is ranked as its board is, and so are
    results. Other scores are ranked by Copeland, unless `by` is mean, median or iqm.

    Where a table's seeds, runs or folds repeat inside a game, dataset or environment, each of
    those counts as one lane, and the result's `notes` say so. With `pool`, every row does.

    With `sequential`, the test may be watched: add lanes and look again as often as you like.
    `aggregates` adds the IQM and its kin, from so many `resamples`, and takes bare arrays as
    rliable does. A `reference` (a table, or task → (low, high)) normalizes them, and a `report`
    is an HTML file to write. Each of those two implies `aggregates`.

    >>> compare({"new": [7, 9, 8, 9, 6, 8], "old": [5, 6, 7, 4, 5, 7]})["summary"]
    'new beats old.'
    """
    asked = {key: value for key, value in locals().items() if key != "sources"}
    aggregates = aggregates or reference is not None or report is not None
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, such as report.html, not {report}.")
    names_tasks = bool(scales) or isinstance(failure_score, Mapping)
    rows = rows or ("runs" if aggregates else None)
    found = collect(sources, _options(asked, names_tasks=names_tasks, rows=rows))
    names = [*found.agents]
    baselines = _several(baselines)
    _check_known("baseline", baselines, names)
    if found.baselines != set(names):
        baselines += sorted(found.baselines)
    declared = next(iter(found.criteria.values()), Criteria())
    by = by or declared.ranking
    check_ranking(by)
    of_scores = {task: own.of(SCORE) for task, own in found.criteria.items()}
    if failure_score is None and of_scores:
        floors = {task: own.failure_score for task, own in of_scores.items()}
        failure_score = {task: floor for task, floor in floors.items() if floor is not None}
    scales = {task: own.scale for task, own in of_scores.items() if own.scale} | dict(scales or {})
    bounds, own_runs = scales, found.runs() if aggregates else None
    if own_runs and reference is not None:
        bounds = dict(read_reference(reference, own_runs.scores[names[0]], decimal))
        if by != "copeland" and len(bounds) > 1:
            raise InputError(
                f"Reference scores normalize the aggregates, not the places, so --by {by} would "
                "order by other numbers than those shown. Leave it out, or use --scale."
            )
    lanes: dict[str, dict[str, Floats]]
    if found.unmatched:
        if sequential:
            raise InputError(
                "--sequential needs lanes that every agent met, and these runs are independent."
            )
        task, runs = _independent_runs(found)
        _check_known("task", scales or {}, [task])
        ranking = rank_unmatched(
            runs,
            baselines=baselines,
            by=by,
            failure_score=_per_task(failure_score, [task])[task],
            lower_is_better=lower_is_better,
        )
        lanes = {name: {task: own} for name, own in runs.items()}
    else:
        tasks = found.matched()
        if not tasks:
            raise InputError("Every lane is void, so there is nothing to rank.")
        _check_known("task", scales, [*tasks, *of_scores])
        if isinstance(failure_score, Mapping):  # a task may be void throughout
            void = of_scores.keys() - tasks
            failure_score = {task: x for task, x in failure_score.items() if task not in void}
        ranking = rank_tasks(
            names,
            tasks,
            baselines=baselines,
            by=by,
            failure_scores=_per_task(failure_score, tasks),
            scales=scales,
            caps_failures=declared.caps_failures,
            sequential=sequential,
            lower_is_better=lower_is_better,
        )
        by_task = {task: own.lane_scores() for task, own in tasks.items()}
        lanes = {name: {t: own[i] for t, own in by_task.items()} for i, name in enumerate(names)}
    for entry in ranking["entries"]:
        if by == "mean" and entry["failed"] and entry["mean"] is None and not entry["placed_by"]:
            raise InputError(
                f"{entry['name']!r} has failed lanes, so ranking by mean needs a failure score "
                "(--failure-score): one that is no better than any real score."
            )
    describe_ranking(ranking, scales)
    ranking["notes"] += dict.fromkeys(found.notes)
    ranking["notes"] += _generous_failures(lanes, failure_score, lower_is_better)
    if own_runs:
        aggregate_runs(ranking, own_runs, bounds, failure_score, resamples, seed)
    result = Compared(reading=found.reading(), **ranking)
    if figures or report:
        from blindtrial._local import compare_files

        drawn = compare_files.draw_ranking(result, lanes, own_runs)
        if figures:
            compare_files.save_figures(drawn, Path(figures), figure_format)
        if report:
            changed = {k: v for k, v in asked.items() if v != (compare.__kwdefaults__ or {})[k]}
            compare_files.save_report(result, drawn, Path(report), sources, changed)
    return with_tables(result, ranking_report)


def compare_curves(
    *sources: Any,
    checkpoint: str | None = None,
    threshold: float | None = None,
    task: str | None = None,
    probes: bool = False,
    lower_is_better: bool = False,
    unmatched: bool = False,
    failure_score: float | None = None,
    group: str | Sequence[str] | None = None,
    pool: bool = False,
    trial: str | Sequence[str] = (),
    agent_column: str | None = None,
    score_column: str | None = None,
    decimal: str | None = None,
    blanks_fail: bool = False,
    agents: str | Sequence[str] = (),
    files: str | None = None,
    run_is: Literal["file", "folder"] | None = None,
    until: float | None = None,
    figures: str | Path | None = None,
    figure_format: str = "png",
) -> ComparedCurves:
    """Compare learning curves: at each checkpoint, in time to a `threshold`, and at the end.

    The sources are logs, tables with a `checkpoint` column, results of `evaluate` (their training
    curves on a `task`, or their `probes`), or a mapping from names to results or to arrays of
    (lanes, checkpoints). It returns what `blindtrial compare --checkpoint --json` prints.
    """
    found = collect(sources, _options(locals(), names_tasks=True, rows="lanes"))
    runs = Runs({})
    if isinstance(found, NamedScores):
        if not found.step:
            raise InputError("Name the column of checkpoints, such as checkpoint='episode'.")
        runs, unmatched = found.runs(by_lane=True), unmatched or found.logged
    by_task = runs.curves or {n: curves_of(n, own, probes) for n, own in found.agents.items()}
    learned = {name: own[_one_task(own, task)] for name, own in by_task.items()}
    result = describe_curves(
        learned,
        threshold=threshold,
        unmatched=unmatched,
        failure_score=failure_score,
        lower_is_better=lower_is_better,
    )
    result["notes"] += dict.fromkeys(found.notes)
    if figures:
        from blindtrial._local.compare_files import save_figures
        from blindtrial_eval.reports.figures import learning_curves

        figure = learning_curves(
            {name: {task or "": own} for name, own in learned.items()},
            x_label=runs.step_name,
            y_label=runs.score_name,
            threshold=threshold,
        )
        save_figures({"curves": figure}, Path(figures), figure_format)
    reading = re.sub(r", averaged over the last .*", ", at each checkpoint.", found.reading())
    return with_tables(ComparedCurves(reading=reading, **result), curves_report)


def _options(keywords: Mapping[str, Any], **implied: Any) -> TableOptions:
    """The keywords that say how to read have the names of its fields."""
    given = {own.name: keywords[own.name] for own in fields(TableOptions) if own.name in keywords}
    for name in "trial", "group", "agents":
        given[name] = _several(given[name] or ())
    return TableOptions(**given | implied)


def _several(names: str | Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_known(kind: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"There is no {kind} {name!r}: {suggest(name, filter(None, known))}")


def _one_task(tasks: Collection[str], task: str | None) -> str:
    if task is None and len(tasks) > 1:
        raise Question("Curves are compared on one task.", *(["--task", name] for name in tasks))
    if task is not None and [*tasks] != [""]:
        _check_known("task", [task], tasks)
    return task if task in tasks and task is not None else next(iter(tasks))


def _per_task(
    failure_score: float | Mapping[str, float] | None, tasks: Collection[str]
) -> dict[str, float | None]:
    if not isinstance(failure_score, Mapping):
        return dict.fromkeys(tasks, failure_score)
    _check_known("task", failure_score, tasks)
    return {task: failure_score.get(task) for task in tasks}


def _generous_failures(
    lanes: Mapping[str, Mapping[str, Floats]],
    failure_score: float | Mapping[str, float] | None,
    lower_is_better: bool,
) -> list[str]:
    """Notes on failure scores that reward failing, as 0 does where scores are negative."""
    sign, notes = -1 if lower_is_better else 1, []
    for task, floor in _per_task(failure_score, next(iter(lanes.values()))).items():
        scores = np.concatenate([own[task] for own in lanes.values()])
        if floor is not None and np.isnan(scores).any() and (sign * scores < sign * floor).any():
            of_task = f" of {task}" if task else ""
            notes.append(
                f"The failure score{of_task}, {floor:g}, is better than some real scores, "
                "so failing can improve a mean."
            )
    return notes


def _independent_runs(found: NamedScores | Entries) -> tuple[str, dict[str, Floats]]:
    scores = found.runs(by_lane=True).scores
    task, *others = next(iter(scores.values()))
    if others:
        raise InputError("Unmatched runs are compared on one task at a time.")
    return task, {name: own[task] for name, own in scores.items()}
