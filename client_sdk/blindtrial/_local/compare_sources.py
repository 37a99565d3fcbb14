"""Sorts out what `compare` was given: tables, logs, DataFrames, arrays or results of `evaluate`.

Results and pandas objects are known by their attributes, so that neither Numba nor pandas is
imported for a table.
"""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from blindtrial._local import compare_exports as exports
from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Row, Sheet
from blindtrial_eval.spec.criteria import SCORE, Criteria
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import TaskScores, as_scores, gather
from blindtrial_eval.tables.logs import arrays, formats
from blindtrial_eval.tables.logs.folders import read_logs
from blindtrial_eval.tables.options import TableOptions
from blindtrial_eval.tables.runs import NamedScores, Runs, reading_of
from blindtrial_eval.tables.scores import open_table, read_scores


@dataclass
class Entries:
    """Each agent's arrays, or its result. It answers as the `NamedScores` of a table do."""

    agents: dict[str, Any]
    unmatched: bool
    criteria: Mapping[str, Criteria]
    baselines: set[str]
    notes: list[str] = field(default_factory=list)

    def reading(self) -> str:
        return reading_of(self.agents, "run" if self.unmatched else "lane", "as given")

    def runs(self, by_lane: bool = False) -> Runs:
        scores = {
            name: {task: own.lane_scores()[0] for task, own in gather({name: tasks}).items()}
            for name, tasks in self._by_task().items()
        }
        if len({frozenset(own) for own in scores.values()}) > 1:
            raise InputError("These agents do not have scores for the same tasks.")
        curves = {name: getattr(own, "curves", {}) for name, own in self.agents.items()}
        return Runs(scores, curves if all(curves.values()) else {})

    def matched(self) -> dict[str, TaskScores]:
        """Everyone's scores and metrics on each task, side by side."""
        results = {name: own for name, own in self.agents.items() if _is_result(own)}
        metrics = {name: own.trial_metrics for name, own in results.items()}
        void = getattr(next(iter(results.values()), None), "void", {})
        gathered = gather(self._by_task(), metrics, self.criteria).items()
        tasks = {name: task.without(void.get(name, ())) for name, task in gathered}
        return {name: task for name, task in tasks.items() if task.lanes}

    def _by_task(self) -> dict[str, Mapping[str, Any]]:
        tasks = {name: getattr(own, "trial_scores", own) for name, own in self.agents.items()}
        return {name: own if isinstance(own, Mapping) else {"": own} for name, own in tasks.items()}


def collect(sources: Sequence[Any], options: TableOptions) -> NamedScores | Entries:
    sheets: list[Sheet] = []
    logs: list[Path | Sheet] = []
    agents: dict[str, Any] = {}
    for source in _opened(sources, options):
        is_arrays = isinstance(source, Path) and source.suffix == ".npz"
        if is_arrays and "timesteps" not in (held := arrays.read_arrays(source)):
            source, options = held, replace(options, rows=options.rows or "runs")
        if isinstance(source, Mapping):
            if twice := agents.keys() & source:
                advice = "Pass a mapping that names each one."
                raise InputError(f"Two agents are called {min(twice)!r}. {advice}")
            agents |= source
        elif isinstance(source, Path) or formats.is_log(source, options):
            logs.append(source)
        else:
            sheets.append(formats.without_wandb_columns(source))
    if bool(sheets) + bool(agents) + bool(logs) > 1:
        raise InputError("Compare tables with tables, logs with logs, and arrays with results.")
    if not logs and (options.files or options.run_is or (agents and options.until)):
        raise InputError("--files, --run-is and --until are for logs.")
    if sheets:
        return _tables(sheets, options)
    if agents and not options.checkpoint and all(map(_has_named_levels, agents.values())):
        return _series_as_tables(agents, options)
    columns = options.pool, options.group, options.trial, options.agent_column
    if any(columns) or (agents and (options.score_column or options.agents)):
        raise InputError("Only tables have such columns, and only their rows can be pooled.")
    return read_logs(logs, options) if logs else _entries(agents, options)


def _opened(sources: Sequence[Any], options: TableOptions) -> Iterator[Any]:
    """Each source as a sheet, the path of a log or of arrays, or a mapping from agents' names."""
    for source in sources:
        if isinstance(source, list | tuple):
            yield from _opened(source, options)
        elif isinstance(source, str | os.PathLike):
            for own in exports.opened(Path(source)):
                if isinstance(own, Path):
                    yield own if formats.is_no_table(own) else open_table(own, options)
                else:
                    yield {own.agent: own}
        elif hasattr(source, "columns"):
            yield _frame_sheet(source)
        elif _is_result(source) or exports.is_json_entry(source):
            entry = source if _is_result(source) else exports.json_entry(source, "An entry")
            yield {entry.agent: entry}
        elif isinstance(source, Mapping):
            yield from ({str(name): own} for name, own in source.items())
        else:
            raise InputError(
                f"Cannot compare {type(source).__name__}: pass a table's path, a DataFrame, "
                "results of evaluate, or a mapping from names to scores."
            )


def _entries(agents: dict[str, Any], options: TableOptions) -> NamedScores | Entries:
    if not agents:
        raise InputError("There is nothing to compare.")
    if options.rows != "lanes" and all(getattr(own, "ndim", 0) == 2 for own in agents.values()):
        if options.rows:
            return arrays.rliable_scores(agents, options)
        raise InputError(
            "These arrays have two axes. Pass rows='runs' if they are runs × tasks, as rliable "
            "takes them, or rows='lanes' if they are lanes × trials."
        )
    baselines = {name for name, own in agents.items() if getattr(own, "baseline", False)}
    if options.unmatched:  # Independent runs may be of different competitions.
        return Entries(agents, True, {}, baselines)
    results = {name: own for name, own in agents.items() if _is_result(own)}
    if len(played := {own.lanes_id: name for name, own in results.items()}) > 1:
        a, b, *_ = played.values()
        raise InputError(
            f"{a!r} and {b!r} did not play the same lanes. Evaluate both with the same file, "
            "lanes and seed, or pass unmatched=True."
        )
    # pandas objects are lined up by their labels.
    labelled = {name: own for name, own in agents.items() if hasattr(own, "reindex")}
    for name, own in labelled.items():
        model, first = next(iter(labelled.items()))
        if not own.index.is_unique or set(own.index) != set(first.index):
            raise InputError(f"{name!r} and {model!r} must label the same trials, each once.")
        agents[name] = own.reindex(first.index)
    criteria = _agreed(own.criteria.items() for own in results.values())
    return Entries(agents, False, criteria, baselines)


def _agreed(carried: Iterable[Iterable[tuple[str, Criteria]]]) -> dict[str, Criteria]:
    criteria: dict[str, Criteria] = {}
    for task, own in chain(*carried):
        if criteria.setdefault(task, own) != own:
            raise InputError(f"These do not agree on how the task {task!r} is ranked.")
    return criteria


def _tables(sheets: list[Sheet], options: TableOptions) -> NamedScores:
    baselines = set[str]().union(*map(exports.baselines_in, sheets))
    carried = [exports.criteria_in(sheet) for sheet in sheets]
    if not (criteria := _agreed(carried)):
        return replace(read_scores(sheets, options), baselines=baselines)
    if not all(carried):
        raise InputError("Only some of these tables say how they are ranked. Export all alike.")

    def read(name: str) -> NamedScores:
        tables = [exports.one_measure(sheet, criteria, name) for sheet in sheets]
        return read_scores([own for own in tables if own.rows], replace(options, score_column=None))

    if options.score_column or options.unmatched or options.checkpoint:
        name = sheets[0].header[sheets[0].column(options.score_column or SCORE)]
        scores = read(name)
        scores.notes.append(f"Only the column {name} is ranked, not as the board ranks.")
        return replace(scores, baselines=baselines)
    names = dict.fromkeys(name for own in criteria.values() for name in own.measured)
    scores, metrics = read(SCORE), {name: read(name) for name in names}
    return replace(scores, criteria=criteria, metrics=metrics, baselines=baselines)


def _has_named_levels(source: Any) -> bool:
    return hasattr(source, "to_frame") and source.index.nlevels > 1 and all(source.index.names)


def _series_as_tables(agents: Mapping[str, Any], options: TableOptions) -> NamedScores:
    """Series indexed by, say, game and seed nest as those columns do. NaN is still a failure."""
    sheets = [
        _frame_sheet(
            own.astype(object).where(own.notna(), "failed").to_frame("score").assign(agent=name)
        )
        for name, own in agents.items()
    ]
    levels = [str(name) for name in next(iter(agents.values())).index.names]
    return _tables(
        sheets, replace(options, agent_column="agent", score_column="score", trial=levels)
    )


def _is_result(source: Any) -> bool:
    return hasattr(source, "lanes_id")


def _frame_sheet(frame: Any) -> Sheet:
    if frame.columns.nlevels > 1 or not frame.columns.is_unique:
        raise InputError("Each of the DataFrame's columns needs one name of its own.")
    numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    text = frame.to_csv(index=not numbered, lineterminator="\n")
    header, *rows = list(csv.reader(io.StringIO(text)))
    if not header:
        raise InputError("The DataFrame is empty.")
    index = [str(label) for label in frame.index] if numbered else None
    body = [Row(position, cells) for position, cells in enumerate(rows)]
    return Sheet("The DataFrame", header, body, index=index, row_word="row")


def curves_of(name: str, source: Any, probes: bool) -> dict[str, Curves]:
    """By task."""
    if _is_result(source):
        if not (by_task := getattr(source, "probes" if probes else "curves", {})):
            raise InputError(f"{name!r} has no {'probes' if probes else 'curves'}.")
        return {task: curves_of(name, own, probes)[""] for task, own in by_task.items()}
    lanes = as_scores(getattr(source, "y", source), repr(name))
    return {
        "": Curves(np.asarray(getattr(source, "x", range(1, lanes.shape[-1] + 1)), float), lanes)
    }
