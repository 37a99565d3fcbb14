"""Sorts out what `compare` was given: tables, logs, DataFrames, arrays or results of `evaluate`.

Results and pandas objects are known by their attributes, so that neither Numba nor pandas is
imported for a table.
"""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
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
class Sources:
    """Either scores `read` from tables or logs, or `agents`: each name's arrays or result.

    Exports and results bring the rest: `criteria` by task, and tables of each of the `metrics`.
    """

    options: TableOptions
    read: NamedScores | None = None
    agents: dict[str, Any] = field(default_factory=dict)
    criteria: Mapping[str, Criteria] = field(default_factory=dict)
    metrics: dict[str, NamedScores] = field(default_factory=dict)
    baselines: set[str] = field(default_factory=set)

    @property
    def names(self) -> list[str]:
        return [*(self.read or self).agents]

    @property
    def notes(self) -> list[str]:
        return self.read.notes if self.read else []

    @property
    def unmatched(self) -> bool:
        """Logged runs pair with nothing, but their tasks do, if there are several."""
        if self.read and self.read.logged:
            return len({trial.lane for own in self.read.agents.values() for trial in own}) == 1
        return self.options.unmatched

    def reading(self) -> str:
        if self.read:
            return reading_of(self.names, self.read.unit, self.read.scored)
        return reading_of(self.names, "run" if self.unmatched else "lane", "as given")

    def runs(self, by_lane: bool = False) -> Runs:
        if self.read:
            return self.read.runs(by_lane)
        scores = {
            name: {task: own.lane_scores()[0] for task, own in gather({name: tasks}).items()}
            for name, tasks in self.scores().items()
        }
        if len({frozenset(own) for own in scores.values()}) > 1:
            raise InputError("These agents do not have scores for the same tasks.")
        curves = {name: getattr(own, "curves", {}) for name, own in self.agents.items()}
        return Runs(scores, curves if all(curves.values()) else {})

    def scores(self) -> dict[str, Mapping[str, Any]]:
        tasks = {name: getattr(own, "trial_scores", own) for name, own in self.agents.items()}
        return {name: own if isinstance(own, Mapping) else {"": own} for name, own in tasks.items()}

    def matched(self) -> dict[str, TaskScores]:
        """Everyone's scores and metrics on each task, side by side."""
        if not self.read:
            results = {name: own for name, own in self.agents.items() if _is_result(own)}
            metrics = {name: own.trial_metrics for name, own in results.items()}
            void = getattr(next(iter(results.values()), None), "void", {})
            gathered = gather(self.scores(), metrics, self.criteria).items()
            tasks = {name: task.without(void.get(name, ())) for name, task in gathered}
            return {name: task for name, task in tasks.items() if task.lanes}
        tasks = self.read.matched()
        measured = {name: own.matched() for name, own in self.metrics.items()}
        for task, criteria in self.criteria.items():
            values = {name: measured[name][task].values for name in criteria.measured}
            tasks[task] = tasks[task].judged_by(criteria, values)
        return tasks


def collect(sources: Iterable[Any], options: TableOptions) -> Sources:
    sheets: list[Sheet] = []
    logs: list[Path | Sheet] = []
    agents: dict[str, Any] = {}
    listed = (given if isinstance(given, list | tuple) else [given] for given in sources)
    for source in chain.from_iterable(map(_opened, chain.from_iterable(listed))):
        is_arrays = isinstance(source, Path) and source.suffix == ".npz"
        if is_arrays and "timesteps" not in (held := arrays.read_arrays(source)):
            source, options = held, replace(options, rows=options.rows or "runs")
        if isinstance(source, Path) and formats.is_no_table(source):
            logs.append(source)
        elif isinstance(source, Path) or hasattr(source, "columns"):
            sheet = (
                open_table(source, options) if isinstance(source, Path) else _frame_sheet(source)
            )
            if formats.is_log(sheet, options):
                logs.append(sheet)
            else:
                sheets.append(formats.without_wandb_columns(sheet))
        else:
            for name, own in _named(source):
                if name in agents:
                    raise InputError(
                        f"Two agents are called {name!r}. Pass a mapping that names each one."
                    )
                agents[name] = own
    if bool(sheets) + bool(agents) + bool(logs) > 1:
        raise InputError("Compare tables with tables, logs with logs, and arrays with results.")
    if not logs and (options.files or options.run_is or (agents and options.until)):
        raise InputError("--files, --run-is and --until are for logs.")
    if sheets:
        return _tables(sheets, options)
    if not agents and not logs:
        raise InputError("There is nothing to compare.")
    if agents and not options.checkpoint and all(map(_has_named_levels, agents.values())):
        return _series_as_tables(agents, options)
    columns = options.pool, options.group, options.trial_columns, options.agent_column
    if any(columns) or (agents and (options.score_column or options.agents)):
        raise InputError("Only tables have such columns, and only their rows can be pooled.")
    if logs:
        return Sources(options, read_logs(logs, options))
    has_two_axes = all(getattr(own, "ndim", 0) == 2 for own in agents.values())
    if has_two_axes and options.rows == "runs":
        return Sources(options, arrays.rliable_scores(agents, options))
    if has_two_axes and not options.rows:
        raise InputError(
            "These arrays have two axes. Pass rows='runs' if they are runs × tasks, as rliable "
            "takes them, or rows='lanes' if they are lanes × trials."
        )
    results = [own for own in agents.values() if _is_result(own)]
    # Independent runs may be of different competitions.
    carried = () if options.unmatched else (own.criteria.items() for own in results)
    return Sources(
        options,
        agents=agents if options.unmatched else _paired(agents),
        criteria=_agreed(chain.from_iterable(carried)),
        baselines={name for name, own in agents.items() if getattr(own, "baseline", False)},
    )


def _opened(source: Any) -> Sequence[Any]:
    if isinstance(source, str | os.PathLike):
        return exports.opened(Path(source))
    return [exports.json_entry(source, "An entry") if exports.is_json_entry(source) else source]


def _agreed(found: Iterable[tuple[str, Criteria]]) -> dict[str, Criteria]:
    criteria: dict[str, Criteria] = {}
    for task, own in found:
        if criteria.setdefault(task, own) != own:
            raise InputError(f"These do not agree on how the task {task!r} is ranked.")
    return criteria


def _tables(sheets: list[Sheet], options: TableOptions) -> Sources:
    baselines = set[str]().union(*map(exports.baselines_in, sheets))
    carried = [exports.criteria_in(sheet) for sheet in sheets]
    if not (criteria := _agreed(chain.from_iterable(carried))):
        return Sources(options, read_scores(sheets, options), baselines=baselines)
    if not all(carried):
        raise InputError("Only some of these tables say how they are ranked. Export all alike.")

    def read(name: str) -> NamedScores:
        tables = [exports.one_measure(sheet, criteria, name) for sheet in sheets]
        return read_scores([own for own in tables if own.rows], replace(options, score_column=None))

    if options.score_column or options.unmatched or options.checkpoint:
        name = sheets[0].header[sheets[0].column(options.score_column or SCORE)]
        scores = read(name)
        scores.notes.append(f"Only the column {name} is ranked, not as the board ranks.")
        return Sources(options, scores, baselines=baselines)
    names = dict.fromkeys(name for own in criteria.values() for name in own.measured)
    scores, metrics = read(SCORE), {name: read(name) for name in names}
    return Sources(options, scores, {}, criteria, metrics, baselines)


def _has_named_levels(source: Any) -> bool:
    return hasattr(source, "to_frame") and source.index.nlevels > 1 and all(source.index.names)


def _series_as_tables(agents: Mapping[str, Any], options: TableOptions) -> Sources:
    """Series indexed by, say, game and seed nest as those columns do. NaN is still a failure."""
    sheets = [
        _frame_sheet(
            own.astype(object).where(own.notna(), "failed").to_frame("score").assign(agent=name)
        )
        for name, own in agents.items()
    ]
    levels = [str(name) for name in next(iter(agents.values())).index.names]
    named = replace(options, agent_column="agent", score_column="score", trial_columns=levels)
    return _tables(sheets, named)


def _is_result(source: Any) -> bool:
    return hasattr(source, "lanes_id")


def _named(source: Any) -> list[tuple[str, Any]]:
    if _is_result(source):
        return [(source.agent, source)]
    if isinstance(source, Mapping):
        return [(str(name), own) for name, own in source.items()]
    raise InputError(
        f"Cannot compare {type(source).__name__}: pass a table's path, a DataFrame, results of "
        "evaluate, or a mapping from names to scores."
    )


def _paired(agents: dict[str, Any]) -> dict[str, Any]:
    """Check that results met the same lanes, and line pandas objects up by their labels."""
    results = {own.lanes_id: name for name, own in agents.items() if _is_result(own)}
    if len(results) > 1:
        a, b, *_ = results.values()
        raise InputError(
            f"{a!r} and {b!r} did not play the same lanes. Evaluate both with the same file, "
            "lanes and seed, or pass unmatched=True."
        )
    labelled = {name: own for name, own in agents.items() if hasattr(own, "reindex")}
    for name, own in labelled.items():
        model, first = next(iter(labelled.items()))
        if not own.index.is_unique or set(own.index) != set(first.index):
            raise InputError(f"{name!r} and {model!r} must label the same trials, each once.")
        agents[name] = own.reindex(first.index)
    return agents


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
