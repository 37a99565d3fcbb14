"""Reads what a competition exports, with the criteria by which its board is ranked.

That is a table of scores, the JSON of `Client.scores` or of `evaluate`, or a bundle.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import MAX_BYTES, Sheet
from blindtrial_eval.files.toml import read_text
from blindtrial_eval.spec.criteria import SCORE, Criteria
from blindtrial_eval.stats.scores import Metrics


@dataclass(frozen=True)
class Exported:
    """One entry, with as much of a `Result` as a ranking needs."""

    agent: str
    trial_scores: Mapping[str, Any]
    trial_metrics: Metrics
    criteria: Mapping[str, Criteria]
    lanes_id: str = ""
    baseline: bool = False
    void: Mapping[str, Sequence[int]] = field(default_factory=dict)


def opened(path: Path) -> list[Path] | list[Exported]:
    """The tables or the entries that a path stands for."""
    if (path / "scores.csv").is_file():
        baselines = path / "baselines.csv"
        has_rows = baselines.is_file() and b"\n" in baselines.read_bytes().strip()
        return [path / "scores.csv", *[baselines] * has_rows]
    if (path / "bundle.json").is_file() or path.suffix.lower() == ".zip":
        return _bundle_entries(path)
    if path.suffix.lower() != ".json":
        return [path]
    try:
        written = json.loads(read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if isinstance(written, dict) and isinstance(items := written.get("items"), list):
        if written.get("total", len(items)) != len(items):
            raise InputError(f"{path} is one page of the entries. Save what Client.scores returns.")
        written = items
    elif isinstance(written, dict):
        written = written.get("results", [written])
    return [json_entry(own, str(path)) for own in (written if isinstance(written, list) else [0])]


def is_json_entry(source: Any) -> bool:
    return isinstance(source, Mapping) and {"scores", "metrics", "criteria"} <= source.keys()


def json_entry(written: Any, source: str) -> Exported:
    try:
        nested = written.get("trials", {})
        return Exported(
            str(written.get("name") or written["agent"]),
            {task: nested.get(task, {}).get(SCORE, own) for task, own in written["scores"].items()},
            {task: dict(nested.get(task, own)) for task, own in written.get("metrics", {}).items()},
            {task: _criteria(own, source) for task, own in written.get("criteria", {}).items()},
            str(written.get("lanes_id", "")),
            bool(written.get("baseline")),
            {task: list(map(int, own)) for task, own in written.get("void_lanes", {}).items()},
        )
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise InputError(
            f"{source} does not hold scores by lane, as Client.scores and evaluate --json do."
        ) from None


def _criteria(written: Any, source: str) -> Criteria:
    try:
        return Criteria.from_json(json.loads(written) if isinstance(written, str) else written)
    except (ValueError, RecursionError):
        raise InputError(f"{source}: the criteria are damaged. Export it again.") from None


def _bundle_entries(path: Path) -> list[Exported]:
    """Nothing is replayed, and no environment is built: checking is for `verify`."""
    from pydantic import ValidationError

    from blindtrial_eval.bundle.reading import open_bundle
    from blindtrial_eval.bundle.recorded import read_recorded
    from blindtrial_eval.spec.competition import Competition
    from blindtrial_eval.spec.fields import spec_error

    with open_bundle(path) as bundle:
        manifest, entries = bundle.manifest, []
        try:
            spec = Competition.model_validate(manifest.competition)
        except ValidationError as error:
            raise bundle.damaged(f"its competition is not valid: {spec_error(error)}") from None
        criteria = spec.criteria(caps_failures=manifest.public_key is not None, always=True)
        void = {task.name: manifest.void_lanes(task.name) for task in spec.tasks}
        for number, entry in enumerate(manifest.entries):
            own = {t.name: read_recorded(bundle, number, t, spec.test.lanes) for t in spec.tasks}
            scores = {task: recorded.scores for task, recorded in own.items()}
            metrics = {task: recorded.metrics for task, recorded in own.items()}
            about = manifest.commitment, entry.baseline, void
            entries.append(Exported(entry.name, scores, metrics, criteria, *about))
    return entries


def criteria_in(sheet: Sheet) -> list[tuple[str, Criteria]]:
    """Each task's, as often as they differ. Empty for a table that is no export."""
    if not is_export(sheet) or (column := sheet.find("criteria")) is None:
        return []
    task = sheet.column("task")
    written = {(row.cells[task], row.cells[column]) for row in sheet.rows if row.cells[column]}
    if lacking := {row.cells[task] for row in sheet.rows} - {name for name, _ in written}:
        raise InputError(
            f"{sheet.source} has no criteria for the task {min(lacking)!r}: they were in each "
            "agent's first row. Put one back, or delete the column to rank by the score alone."
        )
    return [(name, _criteria(text, sheet.source)) for name, text in sorted(written)]


def baselines_in(sheet: Sheet) -> set[str]:
    if not is_export(sheet) or (play := sheet.find("play")) is None:
        return set()
    agent = sheet.column("agent")
    return {row.cells[agent] for row in sheet.rows if row.cells[play] == "baseline"}


def is_export(sheet: Sheet) -> bool:
    ours = "task", "lane", "agent", SCORE, "own_lanes"
    return all(sheet.find(name) is not None for name in ours)


def one_measure(sheet: Sheet, criteria: Mapping[str, Criteria], name: str) -> Sheet:
    """An export as a bare table whose scores are this metric, in the tasks that have it."""
    measured = {metric for own in criteria.values() for metric in own.measured}
    dropped = {sheet.find(column) for column in (*measured, "criteria")}
    kept = [i for i in range(len(sheet.header)) if i not in dropped]
    task, score = sheet.column("task"), sheet.column(SCORE)
    tasks = {task for task, own in criteria.items() if name == SCORE or name in own.measured}
    columns = [sheet.column(name) if i == score else i for i in kept]
    rows = [
        row._replace(cells=[row.cells[i] for i in columns])
        for row in sheet.rows
        if row.cells[task] in tasks
    ]
    return replace(sheet, header=[sheet.header[i] for i in kept], rows=rows)
