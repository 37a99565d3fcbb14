"""Reads tables of scores, wide or long, into scores that are known by name.

A wide table names the trial in its first column and has a column for each agent. A long table
has a row for each score, with columns such as `task,lane,trial,agent,score`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from blindtrial_envs.errors import InputError
from blindtrial_eval.numerals import NumeralError, is_number, read_numbers, without_spread
from blindtrial_eval.sheets import Row, Sheet, plain_name, read_sheet
from blindtrial_eval.stats import labels
from blindtrial_eval.stats.labels import AGENT_COLUMNS, SCORE_COLUMNS, TRIAL_COLUMNS
from blindtrial_eval.stats.wording import count, listing

_BLANKS = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—"}
_NO_SCORE = _BLANKS | {"failed"}


class Trial(NamedTuple):
    """The name of a score. Only nested trials have a `trial`, and only curves a `checkpoint`."""

    task: str
    lane: str
    trial: str = ""
    checkpoint: float | None = None

    def __str__(self) -> str:
        name = repr("/".join(part for part in self[:3] if isinstance(part, str) and part))
        return name if self.checkpoint is None else f"{name} at checkpoint {self.checkpoint:g}"


@dataclass(frozen=True)
class Reading:
    """What the user has said about the tables; docs/researchers.md describes each choice."""

    agent_column: str | None = None
    score_column: str | None = None
    trial_columns: Sequence[str] = ()
    group: str | None = None
    checkpoint: str | None = None
    decimal: str | None = None
    blanks_fail: bool = False
    unmatched: bool = False


@dataclass
class NamedScores:
    """Agent → trial → score, NaN for a failure. `notes` say how the tables were understood."""

    agents: dict[str, dict[Trial, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def open_table(path: str | Path, reading: Reading) -> Sheet:
    given = [reading.agent_column, reading.score_column, reading.group, reading.checkpoint]
    expected = [*AGENT_COLUMNS, *SCORE_COLUMNS, *TRIAL_COLUMNS, *reading.trial_columns]
    sheet = read_sheet(path, expect=[*expected, *filter(None, given)])
    unnamed = sheet.index is None and sheet.header[0] and sheet.find(*expected) is None
    names = [name for name in sheet.header[1:] if name.lower() not in _NO_SCORE]
    if unnamed and names and all(map(is_number, names)):
        raise InputError(
            f"{path} has no header, as its first row holds numbers. Add a row that names the "
            "agents; if those numbers are their names, call the first column 'trial'."
        )
    return sheet


def read_scores(sheets: Sequence[Sheet], reading: Reading) -> NamedScores:
    scores = NamedScores()
    for sheet in sheets:
        if not sheet.rows:
            raise InputError(f"{sheet.source} has a header but no scores.")
        _read(sheet, reading, scores, alone=len(sheets) == 1)
    spellings: dict[str, str] = {}
    for name in scores.agents:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"The agents {first!r} and {name!r} differ only in letter case. "
                "Spell them alike if they are one agent, or else rename one."
            )
    scores.notes = list(dict.fromkeys(scores.notes))
    return scores


def _read(sheet: Sheet, reading: Reading, scores: NamedScores, alone: bool) -> None:
    agent, columns, keys = _roles(sheet, reading, scores.notes)
    if not keys and not reading.group:
        _check_row_numbers(sheet, reading, scores.notes, pairs_rows=alone and agent is None)
    trials = _trials(sheet, keys, reading, scores.notes, alone)
    values = iter(_values(sheet, columns, reading, scores.notes))
    names = [_agent_name(sheet, column, len(columns)) for column in columns]
    for row, trial in zip(sheet.rows, trials, strict=True):
        if agent is not None:
            names = [row.cells[agent]]
            if not names[0]:
                raise InputError(f"{sheet.where(row, agent)}: the agent has no name.")
        for name in names:
            own = scores.agents.setdefault(name, {})
            if trial in own:
                raise InputError(
                    f"{sheet.source}, {sheet.row_word} {row.line}: {name!r} already has a score "
                    f"for {trial}. "
                    "If another column tells the rows apart, name it: --trial for trials, "
                    "--group for groups of them, --checkpoint for points of a learning curve."
                )
            own[trial] = next(values)


def _roles(
    sheet: Sheet, reading: Reading, notes: list[str]
) -> tuple[int | None, list[int], list[int]]:
    """The column of agents (in a long table), the columns of scores, and those naming trials."""
    agent = _chosen(sheet, reading.agent_column, AGENT_COLUMNS)
    score = _chosen(sheet, reading.score_column, SCORE_COLUMNS)
    if agent is not None and score is None and not reading.agent_column and _numeric(sheet, agent):
        agent = None  # A wide table, one of whose agents is called "model".
    special = [sheet.column(name) for name in (reading.group, reading.checkpoint) if name]
    free = [i for i in range(len(sheet.header)) if i not in (agent, *special)]
    keys = sorted(
        {sheet.column(name) for name in reading.trial_columns} - {*special}
        or {i for i in free if labels.trial_kind(sheet.header[i]) and i != score}
    )
    rest = [i for i in free if i not in keys]
    if agent is None and not reading.score_column:
        if (
            rest
            and not reading.trial_columns
            and _names_trials(sheet, rest[0], keys, reading, notes)
        ):
            keys = sorted([*keys, rest.pop(0)])
        return None, _agent_columns(sheet, rest, notes), keys
    if score is None and len(rest) != 1:
        raise InputError(
            f"{sheet.source} has a column of agents, but which one holds the scores? Name it with "
            f"--score-column; the columns are {listing([repr(name) for name in sheet.header])}. "
            "If each column is a trial, transpose the table, so that each agent has a column."
        )
    score = rest[0] if score is None else score
    rest = [i for i in rest if i != score]
    if not keys and not reading.trial_columns:
        keys, rest = rest, []
    if rest:
        notes.append(f"Columns not used: {listing([sheet.header[i] for i in rest])}.")
    return agent, [score], keys


def _agent_columns(sheet: Sheet, columns: list[int], notes: list[str]) -> list[int]:
    """Of the columns of a wide table that do not name trials, those that hold scores."""
    asides = labels.asides([sheet.header[i] for i in columns])
    if asides:
        notes.append(f"Columns not used: {listing([n for n in sheet.header if n in asides])}.")
    agents = [i for i in columns if sheet.header[i] not in asides]
    if not agents:
        raise InputError(f"{sheet.source} needs a column of trials, then one for each agent.")
    for i in agents:
        name = sheet.header[i]
        if labels.is_unlike_an_agent(name):
            notes.append(f"The column {name!r} was ranked as an agent.")
        words = (row for row in sheet.rows if row.cells[i].lower() not in _NO_SCORE)
        if not _numeric(sheet, i) and (row := next(words, None)):
            raise InputError(
                f"{sheet.where(row, i)}: {row.cells[i][:40]!r} is not a number, nor is any cell "
                "of that column. Delete the column or call it 'Notes'; for an agent that failed, "
                "write 'failed'."
            )
    return agents


def _chosen(sheet: Sheet, given: str | None, usual: Sequence[str]) -> int | None:
    return sheet.column(given) if given else sheet.find(*usual)


def _numeric(sheet: Sheet, column: int) -> bool:
    return any(is_number(row.cells[column]) for row in sheet.rows)


def _names_trials(
    sheet: Sheet, column: int, keys: list[int], reading: Reading, notes: list[str]
) -> bool:
    """Whether the first unexplained column of a wide table names trials, not an agent."""
    name, cells = sheet.header[column], [row.cells[column] for row in sheet.rows]
    if not _numeric(sheet, column):
        unscored = all(cell.lower() in _NO_SCORE for cell in cells)
        return not unscored and (not keys or column < max(keys))
    if keys or column > 0 or sheet.index is not None:
        return False
    if name and all(is_number(cell) or cell.lower() in _NO_SCORE for cell in cells):
        whole = all(cell.isdecimal() for cell in cells)
        if reading.unmatched and not whole:
            return False
        # Scores are often whole numbers too, so only a count from 0 or 1 passes for names.
        counted = {cell.lstrip("0") for cell in cells} - {""}
        if not whole or counted != {str(n + 1) for n in range(len(counted))}:
            raise InputError(
                f"{sheet.source}: the first column should name the trials, but {name!r} looks "
                f"like scores. Add a column of trials, or pass --trial {name!r} if it is one."
            )
        notes.append(f"The first column, {name!r}, was read as the names of the trials.")
    return True


def _agent_name(sheet: Sheet, column: int, agents: int) -> str:
    """A file of one agent's scores is named after that agent."""
    name = sheet.header[column]
    if not name:
        raise InputError(f"{sheet.source}: column {column + 1} has scores but no name.")
    return Path(sheet.source).stem if agents == 1 and plain_name(name) in SCORE_COLUMNS else name


def _trials(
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


def _check_row_numbers(sheet: Sheet, reading: Reading, notes: list[str], pairs_rows: bool) -> None:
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


def _values(
    sheet: Sheet, columns: Sequence[int], reading: Reading, notes: list[str]
) -> list[float]:
    """The scores, row by row."""

    def where(position: int) -> str:
        row, column = divmod(position, len(columns))
        return sheet.where(sheet.rows[row], columns[column])

    cells = [without_spread(row.cells[column]) for row in sheet.rows for column in columns]
    if blanks := [i for i, cell in enumerate(cells) if cell.lower() in _BLANKS]:
        more = f" (and {count(len(blanks) - 1, 'more cell')})" if blanks[1:] else ""
        if not reading.blanks_fail:
            unequal = " For unequal numbers of runs, use a long table." if reading.unmatched else ""
            raise InputError(
                f"{where(blanks[0])}: there is no score{more}. Fill it in, write 'failed', or "
                f"pass --blanks-fail to count every blank as a failed lane.{unequal}"
            )
        notes.append(f"{where(blanks[0])} has no score{more}: counted as a failed lane.")
    scored = [i for i, cell in enumerate(cells) if cell.lower() not in _NO_SCORE]
    texts = [cells[i] for i in scored]
    if all(text.endswith("%") for text in texts):
        texts = [text[:-1].strip() for text in texts]
    try:
        numbers = read_numbers(texts, sheet.separator, reading.decimal)
    except NumeralError as error:
        hint = " Or pass --decimal." if error.ambiguous else ""
        raise InputError(f"{where(scored[error.position])}: {error}{hint}") from None
    values = [math.nan] * len(cells)
    for position, value in zip(scored, numbers, strict=True):
        values[position] = value
    return values
