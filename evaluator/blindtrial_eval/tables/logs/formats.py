"""Knows each tool's log by its signature, and takes one series of scores from it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import Row, Sheet, plain_name
from blindtrial_eval.stats.scores import Floats, exact_mean
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.logs.arrays import read_arrays
from blindtrial_eval.tables.options import Question, TableOptions
from blindtrial_eval.tables.scores import open_table

# In order of preference: Stable-Baselines3's names, CleanRL's, and plain ones.
_SCORES = ("eval/mean_reward", "rollout/ep_rew_mean", "charts/episodic_return", "results", "r")
_LOST = labels.NO_SCORE - {""} | {"inf", "-inf", "infinity", "-infinity"}
_WANDB_OWN = {"state", "notes", "user", "tags", "created", "runtime", "sweep", "id", "updated"}
_WANDB_OWN |= {"name", "agent"}


@dataclass(frozen=True)
class Log:
    """A run, or a part of one. With `times`, `x` holds the lengths of episodes, not steps."""

    tool: str
    path: Path
    score: str
    x: Floats
    y: Floats
    step: str = "step"
    # Where a file holds several runs, or names its own.
    name: str = ""
    task: str = ""
    times: Floats | None = None


@dataclass
class LogReader:
    """A file that lacks the score asked for gives no logs. `seen` has the names that were there."""

    options: TableOptions
    seen: set[str] = field(default_factory=set)

    def file(self, path: Path) -> list[Log]:
        if path.suffix == ".npz":
            return self._evaluations(path)
        if is_event_file(path):
            from blindtrial_eval.tables.logs.events import read_scalars

            scalars = read_scalars(path)
            tags = self._choose(scalars, path)
            return [
                Log("TensorBoard event files", path, tag, *np.array(scalars[tag], float).T)
                for tag in tags
            ]
        if not path.stat().st_size:
            return []
        return self.sheet(open_table(path, self.options))

    def sheet(self, sheet: Sheet) -> list[Log]:
        path, header = Path(sheet.source), sheet.header
        firsts = sheet.cells(0)
        if firsts and is_number(firsts[0]) and labels.is_summary(firsts[-1]):
            raise InputError(f"{sheet.where(sheet.rows[-1])} looks like a summary. Delete the row.")
        if _has(sheet, "r", "l", "t"):
            return self._monitor(sheet)
        if series := _wandb_series(sheet):
            if grouped := [run for name, (run, _) in series.items() if _is_group(sheet, name)]:
                fault = "is a mean of runs, not a run. Ungroup the chart, and export it again."
                raise InputError(f"{path}: {grouped[0]!r} {fault}")
            chosen = self._choose({metric for _, metric in series.values()}, path)
            tool = "Weights & Biases charts"
            axis = min(header, key=lambda name: " - " in name)
            return [
                replace(self._series(tool, sheet, axis, column), name=run, score=metric)
                for column, (run, metric) in series.items()
                if metric in chosen
            ]
        if _has(sheet, "wall time", "step", "value"):
            named = re.fullmatch(r"run[-_](.+?)[-_]tag[-_](.+?)( ?\(\d+\))?", path.stem)
            run, tag = named.group(1, 2) if named else ("", "Value")
            log = self._series("TensorBoard downloads", sheet, "step", "value")
            return [replace(log, name=run, score=tag) for _ in self._choose([tag], path)]
        if not (steps := labels.step_columns(header)):
            return []
        names = [name for name in header if name not in steps]
        tool = "progress.csv" if _has(sheet, "time/total_timesteps") else "tables of steps"
        asked = self.options.checkpoint
        step = asked if asked and _has(sheet, asked) else steps[0]
        return [self._series(tool, sheet, step, name) for name in self._choose(names, path)]

    def _choose(self, names: Collection[str], path: Path) -> list[str]:
        self.seen.update(names)
        known = {plain_score(name): name for name in names}
        asked = self.options.score_column
        for name in [asked] if asked else (*_SCORES, *labels.SCORE_COLUMNS):
            if plain_score(name) in known:
                return [known[plain_score(name)]]
        if asked or len(names) < 2:
            return [] if asked else [*names]
        likely = sorted(names, key=lambda name: (not re.search("rew|ret|scor|acc", name), name))
        answers = (["--score-column", name] for name in likely)
        raise Question(f"{path} logs {listing(likely)}. Which is the score?", *answers)

    def _series(self, tool: str, sheet: Sheet, step: str, score: str) -> Log:
        """A row may hold only other series."""
        y = sheet.column(score)
        sheet = replace(sheet, rows=[row for row in sheet.rows if row.cells[y]])
        steps = np.array(sheet.numbers(sheet.column(step), self.options.decimal))
        values, order = self._scores(sheet, y), np.argsort(steps, kind="stable")
        named = "step" if "step" in step.lower() else step
        return Log(tool, Path(sheet.source), score, steps[order], values[order], named)

    def _scores(self, sheet: Sheet, column: int) -> Floats:
        """A score of `nan` or `inf` is a failure."""
        return np.array(sheet.numbers(column, self.options.decimal, _LOST))

    def _monitor(self, sheet: Sheet) -> list[Log]:
        """Its first line is `#{"t_start": …, "env_id": …}`. Its last may be half written."""
        t, decimal = sheet.column("t"), self.options.decimal
        if sheet.rows and not sheet.rows[-1].cells[t]:
            sheet = replace(sheet, rows=sheet.rows[:-1])
        title = " ".join(cell for row in sheet.titles for cell in row.cells)
        start = re.search(r"t_start\W+(\d{1,12}(\.\d+)?)", title)
        env = re.search(r"env_id\W+(?!None|null)([\w/.:-]+)", title)
        times = np.array(sheet.numbers(t, decimal)) + (float(start[1]) if start else 0)
        lengths = np.array(sheet.numbers(sheet.column("l"), decimal))
        if (lengths < 0).any():
            raise InputError(f"{sheet.source} has an episode of negative length.")
        path, task = Path(sheet.source), env[1] if env else ""
        scores = {n: self._scores(sheet, sheet.column(n)) for n in self._choose(sheet.header, path)}
        return [
            Log("monitor logs", path, name, lengths, y, task=task, times=times)
            for name, y in scores.items()
        ]

    def _evaluations(self, path: Path) -> list[Log]:
        arrays = read_arrays(path)
        steps, logs = arrays.pop("timesteps", np.empty((0, 0))), []
        for name in self._choose(arrays, path):
            if arrays[name].ndim != 2 or arrays[name].shape[:1] != steps.shape or not steps.size:
                raise InputError(f"{path} needs `timesteps`, and a row of `{name}` for each.")
            means = np.array([exact_mean(row) for row in arrays[name].tolist() if row] or np.nan)
            logs.append(Log("evaluations.npz", path, name, steps, np.resize(means, len(steps))))
        return logs


def is_event_file(path: Path) -> bool:
    """TensorBoard goes by the name too."""
    return "tfevents" in path.name


def is_no_table(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".npz" or is_event_file(path)


def is_log(sheet: Sheet, options: TableOptions) -> bool:
    """Whether a table is one tool's log, or has steps and scores but names no agent or trial."""
    if _has(sheet, "r", "l", "t") or _wandb_series(sheet) or _has(sheet, "time/total_timesteps"):
        return not (options.agent_column or _names(sheet, labels.AGENT_COLUMNS))
    told = options.agent_column or options.trial or options.group
    if told or _names(sheet, (*labels.AGENT_COLUMNS, *labels.TRIAL_COLUMNS)):
        return False
    steps = labels.step_columns(sheet.header)
    others = [name for name in sheet.header if name not in steps]
    measures = all(labels.says_only(name, {"value", *labels.METRICS}) for name in others)
    return bool(steps and others) and (measures or _has(sheet, "_step"))


def without_wandb_columns(sheet: Sheet) -> Sheet:
    """Weights & Biases' table of runs as a long table. Its Group, or else Name, is the agent.

    Its own `Agent` is the process that ran a sweep. A config's keys keep their letter case.
    """
    if not _has(sheet, "name", "state") or sheet.find("created", "runtime") is None:
        return sheet
    header, agent, state = sheet.header, sheet.column("Name"), sheet.column("State")
    for row in sheet.rows:
        if row.cells[state] in ("running", "crashed", "killed", "failed"):
            fault = f"the run is marked {row.cells[state]}, so its last score is no final one."
            remedy = "Delete the row, or mark it finished and write 'failed' for its score."
            raise InputError(f"{sheet.where(row, state)}: {fault} {remedy}")
    if (group := sheet.find("group")) is not None and {"", "-"}.isdisjoint(sheet.cells(group)):
        agent = group
    kept = [i for i, name in enumerate(header) if name == "agent" or name.lower() not in _WANDB_OWN]
    names = {i: header[i] for i in kept}
    if not any(labels.kind(name) in labels.AGENT_COLUMNS for name in names.values()):
        names[agent] = "agent"
    rows = [Row(row.line, [row.cells[i] for i in names]) for row in sheet.rows]
    table = replace(sheet, header=[*names.values()], rows=rows)
    if _names(table, labels.REPEAT_COLUMNS):
        return table
    rows = [Row(row.line, [*row.cells, f"line {row.line}"]) for row in rows]
    return replace(table, header=[*table.header, "run"], rows=rows)


def plain_score(score: str) -> str:
    """A download's file name has `_` for the `/` in a tag."""
    return plain_name(score.replace("/", "_"))


def _has(sheet: Sheet, *names: str) -> bool:
    return all(sheet.find(name) is not None for name in names)


def _names(sheet: Sheet, kinds: Collection[str]) -> bool:
    return any(labels.kind(name) in kinds for name in sheet.header)


def _is_group(sheet: Sheet, line: str) -> bool:
    """A grouped chart names a line `KEY: VALUE`. Several runs in it put its `__MIN` below it."""
    mean, least = (sheet.cells(sheet.column(name)) for name in (line, f"{line}__MIN"))
    return line.startswith("Group: ") or (": " in line.rpartition(" - ")[0] and mean != least)


def _wandb_series(sheet: Sheet) -> dict[str, tuple[str, str]]:
    """A chart's export has `RUN - METRIC`, with `__MIN` and `__MAX` beside it, for each line."""
    names = {name.lower() for name in sheet.header}
    lines = [name for name in sheet.header if " - " in name and f"{name.lower()}__min" in names]
    parts = {name: name.rpartition(" - ") for name in lines}
    return {name: (run, metric) for name, (run, _, metric) in parts.items() if metric != "_step"}
