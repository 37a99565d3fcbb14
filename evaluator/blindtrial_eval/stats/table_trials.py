"""Names the trial of each row of a score table. Those names are what pairs the scores."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.sheets import Row, Sheet, plain_name
from blindtrial_eval.stats import labels
from blindtrial_eval.stats.labels import TRIAL_COLUMNS
from blindtrial_eval.stats.table_columns import Reading


class Trial(NamedTuple):
    """The name of a score. Only nested trials have a `trial`, and only curves a `checkpoint`."""

    task: str
    lane: str
    trial: str = ""
    checkpoint: float | None = None

    def __str__(self) -> str:
        name = repr("/".join(part for part in self[:3] if isinstance(part, str) and part))
        return name if self.checkpoint is None else f"{name} at checkpoint {self.checkpoint:g}"


def trials_of(
    sheet: Sheet, keys: list[int], reading: Reading, notes: list[str], alone: bool
) -> Iterable[Trial]:
    group = sheet.column(reading.group) if reading.group else None
    if group is None and sheet.find("lane") in keys and sheet.find("trial") in keys:
        group = sheet.find("lane")
    task = sheet.find("task")
    if task not in keys or (len(keys) == 1 and group is None):
        task = None
    inner = [key for key in keys if key not in (group, task)]
    # The same order in every table, however its columns are arranged.
    inner.sort(key=lambda key: _rank_of_name(sheet.header[key]))
    if group is None and len(inner) > 1:
        notes.append(
            f"Each {' and '.join(sheet.header[key] for key in inner)} counts as an independent "
            f"lane. If they are repeats within a {sheet.header[inner[0]]}, pass --group."
        )
    checkpoints: Sequence[float | None] = [None] * len(sheet.rows)
    if reading.checkpoint:
        column = sheet.column(reading.checkpoint)
        checkpoints = [row[0] for row in sheet.numbers([column], reading.decimal)]
    for column in keys if group is None else [group, *keys]:
        # A failed lane may be one row with no trial, and an export's task may have any name.
        may_be_blank = group is not None and column in inner
        may_be_summary = column == task and sheet.find("lane") is not None
        _check_names(sheet, column, may_be_blank, may_be_summary, notes)
    for position, (row, checkpoint) in enumerate(zip(sheet.rows, checkpoints, strict=True)):
        name = "/".join(row.cells[key] for key in inner)
        if not inner:
            name = sheet.index[position] if sheet.index else str(row.line)
            name = name if alone else f"{sheet.source}:{name}"
        lane, trial = (name, "") if group is None else (row.cells[group], name)
        yield Trial("" if task is None else row.cells[task], lane, trial, checkpoint)


def _rank_of_name(name: str) -> tuple[int, str]:
    kind = labels.trial_kind(name)
    return TRIAL_COLUMNS.index(kind) if kind else -1, plain_name(name)


def check_row_numbers(sheet: Sheet, reading: Reading, notes: list[str], pairs_rows: bool) -> None:
    """A table may leave its trials unnamed only if each row holds every agent's score."""
    if reading.checkpoint:
        raise InputError(f"{sheet.source} needs a column, such as 'run', that names each curve.")
    if reading.unmatched:
        return
    if not pairs_rows:
        raise InputError(
            f"{sheet.source} does not name its trials, and scores are never paired by position. "
            "Add a 'trial' column, or pass --unmatched if the runs are independent."
        )
    notes.append(
        "The rows are only numbered, and each was taken as one trial that all agents met. "
        "If the runs are independent, pass --unmatched."
    )


def _check_names(
    sheet: Sheet, column: int, may_be_blank: bool, may_be_summary: bool, notes: list[str]
) -> None:
    first_rows: dict[str, Row] = {}
    for row in sheet.rows:
        first_rows.setdefault(row.cells[column], row)
    for name, row in first_rows.items():
        if not name and not may_be_blank:
            raise InputError(
                f"{sheet.where(row, column)}: the trial has no name. "
                "If cells were merged, write the name in each row."
            )
        if not may_be_summary and labels.is_summary(name):
            raise InputError(
                f"{sheet.where(row, column)}: {name!r} looks like a summary of other rows, "
                "which would count as one more trial. Delete the row, or rename the trial."
            )
    hashed = [name for name in first_rows if name.startswith("#")]
    if column == 0 and 0 < len(hashed) < len(first_rows):
        notes.append(f"{hashed[0]!r} was read as a trial. A comment starts with '#' and a space.")
