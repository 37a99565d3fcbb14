"""Which lanes a tuning holds out, and a record of it, so that `evaluate` can play just those.

Rows are known by their contents, so the record outlives a table that is sorted or extended.
It is a comment in the file of parameters, or in its journal if that file is JSON.
"""

import json
import math
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.batches import LaneSet
from blindtrial_eval.batch.fingerprint import digest_of
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.stages import MAX_LANES
from blindtrial_eval.spec.task import TaskSpec

# For each task with a table, the digests of the rows that were not set aside.
TunedRows = dict[str, list[str]]
# What `tune` returned, or the file that it wrote.
TuningSource = Mapping[str, Any] | str | os.PathLike[str]

_MARK = "# Tuned on these rows: "
HELD_OUT_SHARE = 0.3


class Split(NamedTuple):
    choosing: LaneSet
    held_out: LaneSet


def split_lanes(
    competition: Competition, lanes: int | None, holdout: int | None, seed: int
) -> Split:
    if lanes is not None:
        lanes = whole_number("lanes", lanes, 1, MAX_LANES)
    if holdout is not None:
        holdout = whole_number("holdout", holdout, 0, MAX_LANES)
    split = Split({}, {})
    for task in competition.tasks:
        if task.table:
            choosing, held_out = _split_table(task.name, len(task.table), lanes, holdout, seed)
        else:
            count = lanes or competition.validation.lanes
            choosing = list(range(count))
            held_out = list(range(count, count + (count if holdout is None else holdout)))
        check_size(competition, max(len(choosing), len(held_out)), scored=False)
        split.choosing[task.name] = choosing
        if held_out:
            split.held_out[task.name] = held_out
    return split


def tuned_rows(competition: Competition, split: Split) -> TunedRows:
    """The rows of each table that are not held out."""
    tuned = {}
    for task in competition.tasks:
        if digests := row_digests(task):
            held = set(split.held_out.get(task.name, ()))
            tuned[task.name] = sorted({own for row, own in enumerate(digests) if row not in held})
    return tuned


def _split_table(
    task: str, size: int, lanes: int | None, holdout: int | None, seed: int
) -> tuple[list[int], list[int]]:
    """New noise in the same thetas would hide the overfitting, so whole rows are held out."""
    if holdout is None:
        holdout = round(HELD_OUT_SHARE * size)
    if holdout >= size:
        raise InputError(
            f"Task {task} has {size} thetas; holding out {holdout} leaves none to choose on."
        )
    rows = list(range(size))
    random.Random(seed).shuffle(rows)  # a table may be sorted
    kept, held = rows[holdout:], rows[:holdout]
    lanes = lanes or len(kept)
    repeats = math.ceil(lanes / len(kept))

    def repeated(rows: list[int]) -> list[int]:
        return [row + repeat * size for repeat in range(repeats) for row in rows]

    return sorted(repeated(kept)[:lanes]), sorted(repeated(held))


def row_digests(task: TaskSpec) -> list[str]:
    return [digest_of(row)[:10] for row in task.table or ()]


def journal_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.journal")


def write_record(out: Path, tuned: TunedRows) -> None:
    if tuned:
        with _record_file(out).open("a", encoding="utf-8") as file:
            file.write(f"{_MARK}{json.dumps(tuned)}\n")


def read_record(out: Path) -> TunedRows:
    """The latest record for this file of parameters; empty if there is none."""
    file = _record_file(out)
    if not file.is_file():
        return {}
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    records = [line.removeprefix(_MARK) for line in lines if line.startswith(_MARK)]
    try:
        return _checked(json.loads(records[-1]), str(file)) if records else {}
    except (ValueError, RecursionError):
        raise InputError(
            f"{file}: the line {_MARK.strip()!r} is damaged. Tune again, or delete it."
        ) from None


def untuned_rows(task: TaskSpec, records: Iterable[TunedRows]) -> list[int]:
    tuned = {digest for record in records for digest in record.get(task.name, ())}
    return [row for row, digest in enumerate(row_digests(task)) if digest not in tuned]


def held_out_rows(
    competition: Competition, tunings: TuningSource | Sequence[TuningSource]
) -> dict[str, list[int]]:
    """For each task with a table, the rows that all these tunings set aside."""
    records = []
    for tuning in tunings if tunings and isinstance(tunings, list | tuple) else [tunings]:
        name, record = _read_tuning(tuning)
        for task in competition.tasks:
            if task.table and task.name not in record:
                raise InputError(
                    f"{name} does not say which rows of task {task.name} it was tuned on. "
                    "Tune on this table, and name the file that tune writes."
                )
        records.append(record)
    rows = {task.name: untuned_rows(task, records) for task in competition.tasks if task.table}
    for task_name, own in rows.items():
        if not own:
            raise InputError(
                f"Every row of task {task_name} took part in tuning. Tune with a --holdout "
                "above 0, and give all tunings the same --seed and --holdout."
            )
    return rows


def _read_tuning(tuning: Any) -> tuple[str, TunedRows]:
    if isinstance(tuning, str | os.PathLike):
        if not Path(tuning).is_file():
            raise InputError(f"There is no file {tuning}. Name the one that tune wrote.")
        return str(tuning), read_record(Path(tuning))
    if isinstance(tuning, Mapping) and "tuned_rows" in tuning:
        return "The tuning", _checked(tuning["tuned_rows"], "The tuning")
    raise InputError(
        f"held_out takes what tune returned, or the file that it wrote, not {tuning!r:.60}."
    )


def _checked(record: Any, source: str) -> TunedRows:
    if not isinstance(record, dict) or not all(
        isinstance(own, list) and all(isinstance(digest, str) for digest in own)
        for own in record.values()
    ):
        raise InputError(f"{source} has a damaged list of tuned rows. Tune again.")
    return record


def _record_file(out: Path) -> Path:
    return journal_of(out) if out.suffix.lower() == ".json" else out
