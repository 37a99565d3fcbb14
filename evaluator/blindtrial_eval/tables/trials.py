"""Names the trial of each row of a score table. Those names are what pairs the scores."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Row, Sheet, plain_name
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.columns import TableOptions
from blindtrial_eval.tables.labels import REPEAT_COLUMNS, TRIAL_COLUMNS


class Trial(NamedTuple):
    """The name of a score. Only nested trials have a `trial`, and only curves a `checkpoint`."""

    task: str
    lane: str
    trial: str = ""
    checkpoint: float | None = None

    def __str__(self) -> str:
        name = repr("/".join(part for part in self[:3] if isinstance(part, str) and part))
        return name if self.checkpoint is None else f"{name} at checkpoint {self.checkpoint:g}"


# In words, the columns that name a lane and those that repeat within it: ("game", "seed").
Unit = tuple[str, str]


class TrialColumns(NamedTuple):
    """The columns that name a union's task, a lane of several trials, and each trial.

    The unit is `inferred` if neither the user nor our own export said what the `group` is.
    """

    task: int | None
    group: list[int]
    inner: list[int]
    inferred: Unit | None = None


def trial_columns_of(
    sheet: Sheet, keys: list[int], options: TableOptions, notes: list[str]
) -> TrialColumns:
    # The same order in every table, however its columns are arranged.
    keys = sorted(keys, key=lambda key: _rank_of_name(sheet.header[key]))
    group = sheet.column(options.group) if options.group else None
    task = sheet.find("task")
    if task not in keys or (len(keys) == 1 and group is None):
        task = None
    others = [key for key in keys if key not in (group, task)]
    lane = sheet.find("lane")
    exported = lane in others and sheet.find("trial") in others
    if group is None and exported and (options.pool or others[0] == lane):
        group = lane
    if group is not None:
        return TrialColumns(task, [group], [key for key in others if key != group])
    if not options.pool and (repeats := _repeats(sheet, others)):
        outer = [key for key in others if key not in repeats]
        # Curves and unmatched runs are compared within one task, so they pool nothing.
        keeps_tasks = options.names_tasks or options.checkpoint or options.unmatched
        if not outer and task is not None and not keeps_tasks:
            outer, task = [task], None
        if outer:
            unit = _column_names(sheet, outer), _column_names(sheet, repeats)
            return TrialColumns(task, outer, repeats, inferred=unit)
    if len(others) > 1 or (task is not None and _repeats(sheet, others) and not options.checkpoint):
        named = others if len(others) > 1 else keys
        advice = f" If they are repeats within one {sheet.header[named[0]]}, pass --group."
        notes.append(
            f"Each {_column_names(sheet, named)} counts as an independent lane."
            + ("" if options.pool else advice)
        )
    return TrialColumns(task, [], others)


def _repeats(sheet: Sheet, keys: list[int]) -> list[int]:
    """The columns that count repeats, as `seed` does, rather than name what is repeated."""
    kinds = {key: labels.trial_kind(sheet.header[key]) for key in keys}
    repeats = {key for key in keys if kinds[key] in REPEAT_COLUMNS}
    # Ids, lanes and numbers under a name that we do not know are repeats if anything else is named.
    for kind in ("id", "lane", None):
        counters = {
            key
            for key in keys
            if kinds[key] == kind and (kind or all(r.cells[key].isdecimal() for r in sheet.rows))
        }
        if set(keys) - repeats - counters:
            repeats |= counters
    return [key for key in keys if key in repeats]


def _column_names(sheet: Sheet, columns: list[int]) -> str:
    return " and ".join(sheet.header[column] or "index" for column in columns)


def trials_of(
    sheet: Sheet, naming: TrialColumns, options: TableOptions, notes: list[str], alone: bool
) -> Iterable[Trial]:
    task, group, inner, inferred = naming
    checkpoints: Sequence[float | None] = [None] * len(sheet.rows)
    if options.checkpoint:
        checkpoints = sheet.numbers(sheet.column(options.checkpoint), options.decimal)
    for column in [*group, *inner] if task is None else [task, *group, *inner]:
        # A failed lane may be one row with no trial, and an export's task may have any name.
        may_be_blank = bool(group) and not inferred and column in inner
        may_be_summary = column == task and sheet.find("lane") is not None
        _check_names(sheet, column, may_be_blank, may_be_summary, notes)
    for position, (row, checkpoint) in enumerate(zip(sheet.rows, checkpoints, strict=True)):
        name = "/".join(row.cells[key] for key in inner)
        if not inner:
            name = sheet.index[position] if sheet.index else str(row.line)
            name = name if alone else f"{sheet.source}:{name}"
        lane, trial = ("/".join(row.cells[key] for key in group), name) if group else (name, "")
        yield Trial("" if task is None else row.cells[task], lane, trial, checkpoint)


def _rank_of_name(name: str) -> tuple[int, str]:
    kind = labels.trial_kind(name)
    return TRIAL_COLUMNS.index(kind) if kind else -1, plain_name(name)


def check_row_numbers(
    sheet: Sheet, options: TableOptions, notes: list[str], pairs_rows: bool
) -> None:
    """A table may leave its trials unnamed only if each row holds every agent's score."""
    if options.checkpoint:
        raise InputError(f"{sheet.source} needs a column, such as 'run', that names each curve.")
    if options.unmatched:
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
