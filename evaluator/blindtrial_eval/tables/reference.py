"""Reads reference scores: for each task, the two that are normalized to 0 and to 1."""

import math
import os
from collections.abc import Collection, Mapping, Sequence

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.files.sheets import read_sheet

Reference = str | os.PathLike[str] | Mapping[str, Sequence[float]]

_LOW = ("random", "low", "min", "worst")
_HIGH = ("human", "high", "max", "best", "expert", "optimal")


def read_reference(
    source: Reference, tasks: Collection[str], decimal: str | None = None
) -> dict[str, tuple[float, float]]:
    """The first of a table's other columns names the task. It may hold more tasks than these."""
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError("A reference is a table's path, or a mapping from tasks to (low, high).")
    given = source if isinstance(source, Mapping) else _table(os.fspath(source), decimal)
    bounds = {}
    for task in tasks:
        if not task and len(given) != 1:
            raise InputError("These scores name no task, so give reference scores for just one.")
        if task and task not in given:
            raise InputError(f"There are no reference scores for {task!r}: {suggest(task, given)}")
        own = given[task or next(iter(given))]
        try:
            low, high = map(float, own)
        except (TypeError, ValueError):
            low = high = math.nan
        if not 0 < abs(high - low) < math.inf:
            raise InputError(
                f"The reference scores of {task or 'the task'!r} must be two different numbers, "
                f"not {own}."
            )
        bounds[task] = low, high
    return bounds


def _table(path: str, decimal: str | None) -> dict[str, Sequence[float]]:
    sheet = read_sheet(path, expect=[*_LOW, *_HIGH])
    low, high = sheet.find(*_LOW), sheet.find(*_HIGH)
    task = next((i for i in range(len(sheet.header)) if i not in (low, high)), None)
    if low is None or high is None or task is None:
        raise InputError(
            f"{path} needs a column that names the task, and columns called random and "
            f"human, or low and high. It has {', '.join(map(repr, sheet.header))}."
        )
    found: dict[str, Sequence[float]] = {}
    columns = sheet.numbers(low, decimal), sheet.numbers(high, decimal)
    for row, *bounds in zip(sheet.rows, *columns, strict=True):
        if found.setdefault(row.cells[task], bounds) != bounds:
            raise InputError(f"{sheet.where(row)}: {row.cells[task]!r} already has other scores.")
    return found
