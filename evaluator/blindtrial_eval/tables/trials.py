"""Names the trial of each row of a score table. Those names are what pairs the scores."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Sheet
from blindtrial_eval.tables.labels import REPEAT_COLUMNS, TRIAL_COLUMNS, is_summary, kind
from blindtrial_eval.tables.options import TableOptions

_COUNT = re.compile(r"\d+([.,]0+)?")


class Trial(NamedTuple):
    """The name of a score. Only nested trials have a `trial`."""

    task: str
    lane: str
    trial: str = ""

    def __str__(self) -> str:
        return repr("/".join(filter(None, self)))


class Naming(NamedTuple):
    """The columns that name a union's task, a lane, and the trials within a lane.

    The lane is `inferred` if neither the user nor our own export said what it is.
    """

    task: list[int]
    lane: list[int]
    inner: list[int]
    inferred: bool = False


def naming_of(sheet: Sheet, keys: list[int], options: TableOptions) -> Naming:
    kinds = [kind(name) for name in sheet.header]
    # The same order in every table, however its columns are arranged.
    order = {name: place for place, name in enumerate(TRIAL_COLUMNS)}
    keys = sorted(keys, key=lambda key: (order.get(kinds[key], -1), kinds[key]))
    group = [sheet.column(name) for name in options.group]
    task = [key for key in keys if key == sheet.find("task") and (keys[1:] or group)]
    keys, lane = [key for key in keys if key not in task], sheet.find("lane")
    if not group and lane in keys and sheet.find("trial") in keys:
        group = [key for key in keys if key == lane and (options.pool or keys[0] == lane)]
    if group:
        return Naming(task, group, [key for key in keys if key not in group])
    repeats = {key for key in keys if kinds[key] in REPEAT_COLUMNS}
    # Ids, lanes and numbers under a name that we do not know are repeats if anything else is named.
    numbered = {key for key in keys if all(_COUNT.fullmatch(r.cells[key]) for r in sheet.rows)}
    counters = [{key for key in keys if kinds[key] == name} for name in ("id", "lane")]
    for columns in *counters, {key for key in numbered if kinds[key] not in order}:
        if set(keys) - repeats - columns:
            repeats |= columns
    outer = [key for key in keys if key not in repeats]
    # Unmatched runs are compared within one task, so they pool nothing.
    if options.pool or not repeats or not (outer or task):
        return Naming(task, keys, [])
    if outer:
        return Naming(task, outer, [key for key in keys if key in repeats], inferred=True)
    stays_a_union = options.names_tasks or options.unmatched
    return Naming(task, keys, []) if stays_a_union else Naming([], task, keys, inferred=True)


def trials_of(sheet: Sheet, naming: Naming, alone: bool) -> Iterable[Trial]:
    for column in *naming.task, *naming.lane, *naming.inner:
        # A failed lane may be one row with no trial, and an export's task may have any name.
        may_be_blank = column in naming.inner and not naming.inferred
        may_be_summary = column in naming.task and sheet.find("lane") is not None
        for name, row in {row.cells[column]: row for row in reversed(sheet.rows)}.items():
            if not name and not may_be_blank:
                raise InputError(
                    f"{sheet.where(row, column)}: the trial has no name. "
                    "If cells were merged, write the name in each row."
                )
            if not may_be_summary and is_summary(name):
                raise InputError(
                    f"{sheet.where(row, column)}: {name!r} looks like a summary of other rows, "
                    "which would count as one more trial. Delete the row, or rename the trial."
                )
    for position, row in enumerate(sheet.rows):
        task, lane, trial = ("/".join([row.cells[key] for key in keys]) for keys in naming[:3])
        if not naming.lane:
            lane = sheet.index[position] if sheet.index else str(row.line)
            lane = lane if alone else f"{sheet.source}:{lane}"
        yield Trial(task, lane, trial)
