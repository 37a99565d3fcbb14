"""Sorts logs into agents, tasks and runs: a folder is an agent, and a file is a run."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.files.sheets import Sheet
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.tables.checkpoints import falls_short
from blindtrial_eval.tables.logs.arrays import unit_of
from blindtrial_eval.tables.logs.formats import Log, LogReader, is_event_file, plain_score
from blindtrial_eval.tables.options import Question, TableOptions, each
from blindtrial_eval.tables.runs import NamedScores, Trial

MAX_FILES = 1_000_000
# A run often leaves several of these, so only one kind is read. In order of preference.
_KINDS = (
    *(r"evaluations\.npz", r".*monitor\.csv", r"progress\.csv", r".*tfevents.*"),
    r".*\.(csv|tsv|xlsx|ods)",
)
_COUNTER = re.compile(r"([-_.:= ]*((?<![a-z])(seed|run|trial|s)[-_= ]?)?\d+)+$", re.IGNORECASE)
_GYM_ID = re.compile(r"[A-Z][A-Za-z0-9]*(-[A-Za-z0-9]+)*?-v\d+")
_EVALUATION = re.compile(r"(?<![a-z])(eval|evaluation|test)(?![a-z])", re.IGNORECASE)


def read_logs(sources: Sequence[Path | Sheet], options: TableOptions) -> NamedScores:
    """The sources are folders, binary logs, and logs that have been opened as tables."""
    reader, logs, read = LogReader(options), [], NamedScores(options, logged=True)
    folders = [own for own in sources if isinstance(own, Path) and own.is_dir()]
    for source in sources:
        if source not in folders:
            found = reader.file(source) if isinstance(source, Path) else reader.sheet(source)
            logs += [(log.path.parent, log) for log in found]
    logs += _in_folders(folders, reader, read.notes) if folders else []
    if not logs and options.score_column:
        known = suggest(options.score_column, sorted(reader.seen))
        raise InputError(f"No log has the score {options.score_column!r}: {known}")
    if not logs:
        raise InputError("These logs hold no scores.")
    if len(scores := sorted({plain_score(log.score): log.score for _, log in logs}.values())) > 1:
        answers = (["--score-column", name] for name in scores)
        raise Question(f"These logs hold {listing(scores)}. Which is the score?", *answers)
    agents = _agents(logs, options, read.notes)
    curves = {
        (agent, Trial("", task, name)): _joined(name, agents[agent][name])
        for (agent, name), task in _tasks(agents).items()
    }
    read.step, read.score, read.unit = logs[0][1].step, logs[0][1].score, unit_of(curves)
    # Runs that all played as many episodes, in very different numbers of steps, were budgeted so.
    ends, sizes = [run.x[-1] for run in curves.values()], {len(run.x) for run in curves.values()}
    if logs[0][1].times is not None and len(sizes) == 1 and falls_short(min(ends), max(ends)):
        episodes, read.step = np.arange(1.0, min(sizes) + 1), "episode"
        curves = {key: Curves(episodes, run.y) for key, run in curves.items()}
    read.scored = f"{read.score} in {listing(sorted({log.tool for _, log in logs}))}"
    read.agents = {agent: {} for agent in agents}
    read.add_curves(curves)
    return read


def _in_folders(folders: list[Path], reader: LogReader, notes: list[str]) -> list[tuple[Path, Log]]:
    kinds: dict[str, list[tuple[Path, Path]]] = {kind: [] for kind in _KINDS}
    options = reader.options
    for folder in folders:
        before = sum(map(len, kinds.values()))
        for path in _files_in(folder):
            kind = next((kind for kind in _KINDS if re.fullmatch(kind, path.name)), None)
            if kind and path.match(options.files or "*"):
                kinds[kind].append((folder, path))
        if sum(map(len, kinds.values())) == before:
            matching = f" that match {options.files!r}" if options.files else ""
            raise InputError(f"{folder} holds no logs{matching}, and is no export or bundle.")

    def coverage(files: list[tuple[Path, Path]]) -> tuple[int, bool, int]:
        runs = {_run_of(path, options) for _, path in files}
        return len({folder for folder, _ in files}), files is not kinds[_KINDS[-1]], len(runs)

    for files in sorted(filter(None, kinds.values()), key=coverage, reverse=True):
        read = [(folder, path, reader.file(path)) for folder, path in files]
        if logs := [(folder, log) for folder, _, own in read for log in own]:
            if lacking := {*folders} - {folder for folder, _ in logs}:
                raise InputError(f"{min(lacking)} has no {logs[0][1].tool}, as the others do.")
            if unread := [str(path) for _, path, own in read if not own]:
                notes.append(f"Left out, as they do not log {logs[0][1].score}: {listing(unread)}.")
            if others := [own[0][1].name for own in kinds.values() if own and own is not files]:
                notes.append(f"Files such as {listing(others)} were not read; --files chooses.")
            return logs
    return []


def _files_in(folder: Path) -> list[Path]:
    """Links to runs kept elsewhere are followed, each once. Hidden files are passed over."""
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and name[0] != ".")
        files += [Path(parent, name) for name in sorted(names) if is_new and name[0] != "."]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    return files


def _run_of(path: Path, options: TableOptions) -> Path:
    """TensorBoard takes a folder as a run, and `make_vec_env` numbers one run's files from 0."""
    ranked = re.fullmatch(r"\d+\.monitor\.csv", path.name)
    in_parts = is_event_file(path) or (ranked and path.with_name("0.monitor.csv").exists())
    return path.parent if options.run_is == "folder" or (in_parts and not options.run_is) else path


def _agents(
    logs: list[tuple[Path, Log]], options: TableOptions, notes: list[str]
) -> dict[str, dict[str, list[Log]]]:
    """Agent → run → its parts. A file that is reached twice counts once."""
    short = {folder: Path(os.path.abspath(folder)).name for folder, _ in logs}  # noqa: PTH100
    distinct = len({*short.values()}) == len(short)
    agents: dict[str, dict[str, list[Log]]] = defaultdict(dict)
    for folder, log in {(log.path.resolve(), log.name): (own, log) for own, log in logs}.values():
        label = short[folder] if distinct else folder.as_posix()
        run = _run_of(log.path, options).relative_to(folder)
        name = Path(
            label, run.with_name(log.name.replace("/", "_")) if log.name else run
        ).as_posix()
        agent = options.agent_of(name) if options.agents else label
        agents[agent or ""].setdefault(name, []).append(log)
    if left_out := agents.pop("", None):
        notes.append(f"Left out, as they are of no agent that was named: {listing([*left_out])}.")
    if absent := [name for name in options.agents if name.partition("=")[0] not in agents]:
        raise InputError(f"No run has {absent[0]!r} in its name, or a longer name took them all.")
    names = [name for own in agents.values() for name in own]
    if len(names) == 1:
        raise InputError(
            f"{logs[0][1].path} is one run's learning curve, and that supports no claim. "
            "Give a folder for each agent, with several runs in each."
        )
    if len(agents) in (1, len(names)):
        found = "are all of one agent" if len(agents) == 1 else "are one curve for each agent"
        raise Question(
            f"{count(len(names), 'run')} ({listing(names)}) {found}, and that supports no claim. "
            "Give a folder of runs for each agent, or name the agents with --agent.",
            *[each("--agent", own) for own in _likely_agents(names) if not options.agents],
        )
    inside = {re.sub(r"\d+", "*", name.partition("/")[2]) for name in names}
    if not options.files and len({bool(_EVALUATION.search(name)) for name in inside}) > 1:
        answers = (["--files", name if "." in name else f"{name}/*"] for name in sorted(inside))
        raise Question(f"The logs {listing(names)} mix training with evaluation.", *answers)
    return agents


def _likely_agents(names: list[str]) -> list[list[str]]:
    """At each depth, what is left of the runs' names without their numbers."""
    depths = zip(*(_parts(name) for name in names), strict=False)
    stems = (sorted({_COUNTER.sub("", part) for part in depth}) for depth in depths)
    return [own for own in stems if 1 < len(own) < len(names) and all(own)]


def _parts(name: str) -> list[str]:
    return re.sub(r"\.?(monitor\.csv|csv|tsv|npz|xlsx|ods)$", "", name).strip("/").split("/")


def _tasks(agents: dict[str, dict[str, list[Log]]]) -> dict[tuple[str, str], str]:
    """A run's task is its environment's id, or else the words in its path that agents share."""
    runs = {(agent, name): parts for agent, own in agents.items() for name, parts in own.items()}
    ids = {
        key: parts[0].task
        or (found[0] if (found := _GYM_ID.search(key[1].partition("/")[2])) else "")
        for key, parts in runs.items()
    }
    words = {}
    for agent, own in agents.items():
        paths = {name: _parts(name) for name in own}
        same = set.intersection(*map(set, paths.values()))
        for name, path in paths.items():
            *outer, last = [part for part in path if part not in same] or [""]
            stems = [part for part in outer if _COUNTER.sub("", part)] + [_COUNTER.sub("", last)]
            stems = [
                re.sub(re.escape(agent), "", s, flags=re.IGNORECASE).strip("-_.") for s in stems
            ]
            words[agent, name] = "/".join(filter(None, stems))
    if all(ids.values()):
        return ids
    sets = [{words[agent, name] for name in own} for agent, own in agents.items()]
    shared = set.intersection(*sets) and max(map(len, sets)) > 1
    return words if shared else ids if len({*ids.values()} - {""}) > 1 else dict.fromkeys(runs, "")


def _joined(name: str, parts: list[Log]) -> Curves:
    x, y = np.concatenate([log.x for log in parts]), np.concatenate([log.y for log in parts])
    if times := [log.times for log in parts if log.times is not None]:
        order = np.argsort(np.concatenate(times), kind="stable") if times[1:] else slice(None)
        x, y = np.cumsum(x[order]), y[order]
    if not len(x) or not np.isfinite(x).all() or x.min() < 0:
        raise InputError(f"The run {name} has no scores, or steps that are not counts.")
    restarts = np.append(np.where(x[1:] < x[:-1], x[1:], np.inf), np.inf)
    if restarts.min() <= x[0]:
        found = f"The steps of {name} start again, so it holds several runs."
        raise Question(found, *[["--run-is", "file"]] * (len(parts) > 1))
    # A run that was resumed from an earlier step replaces what it had logged after that.
    kept = x < np.minimum.accumulate(restarts[::-1])[::-1]
    # Means are logged as NaN until the first episode ends. Any later one is a failure.
    kept[: np.argmax(np.isfinite(y))] = False
    return Curves(x[kept], np.where(np.isfinite(y), y, np.nan)[kept])
