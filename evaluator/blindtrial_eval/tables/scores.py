"""Reads tables of scores, wide or long, into scores that are known by name.

A wide table names the trial in its first column and has a column for each agent. A long table
has a row for each score, with columns such as `task,lane,trial,agent,score`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number, read_numbers, without_spread
from blindtrial_eval.files.phrases import count
from blindtrial_eval.files.sheets import Sheet, plain_name, read_sheet
from blindtrial_eval.tables.columns import TableOptions, roles_of
from blindtrial_eval.tables.labels import BLANKS, KNOWN_COLUMNS, NO_SCORE, SCORE_COLUMNS
from blindtrial_eval.tables.trials import (
    Trial,
    Unit,
    check_row_numbers,
    trial_columns_of,
    trials_of,
)

__all__ = ["NamedScores", "TableOptions", "Trial", "open_table", "read_scores"]


@dataclass
class NamedScores:
    """Agent → trial → score, NaN for a failure. `notes` say how the tables were understood."""

    agents: dict[str, dict[Trial, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def open_table(path: str | Path, options: TableOptions) -> Sheet:
    given = [options.agent_column, options.score_column, options.group, options.checkpoint]
    expected = [*KNOWN_COLUMNS, *options.trial_columns]
    sheet = read_sheet(path, expect=[*expected, *filter(None, given)])
    unnamed = sheet.index is None and sheet.header[0] and sheet.find(*expected) is None
    names = [name for name in sheet.header[1:] if name.lower() not in NO_SCORE]
    if unnamed and names and all(map(is_number, names)):
        raise InputError(
            f"{path} has no header, as its first row holds numbers. Add a row that names the "
            "agents; if those numbers are their names, call the first column 'trial'."
        )
    return sheet


def read_scores(sheets: Sequence[Sheet], options: TableOptions) -> NamedScores:
    scores = NamedScores()
    units = [_read(sheet, options, scores, alone=len(sheets) == 1) for sheet in sheets]
    if inferred := next(filter(None, units), None):
        _choose_unit(scores, *inferred)
    spellings: dict[str, str] = {}
    for name in scores.agents:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"The agents {first!r} and {name!r} differ only in letter case. "
                "Spell them alike if they are one agent, or else rename one."
            )
    scores.notes = list(dict.fromkeys(scores.notes))
    return scores


def _choose_unit(scores: NamedScores, unit: str, repeat: str) -> None:
    """Only all the tables together show what repeats: each may hold one game, or one seed."""
    trials = {trial[:3] for own in scores.agents.values() for trial in own}
    lanes = {trial[:2] for trial in trials}
    if len(lanes) == len(trials):
        scores.notes.append(f"Each {unit} and {repeat} counts as an independent lane.")
        return
    if len(lanes) > 1:
        scores.notes.append(
            f"The unit is the {unit}: each counts as one lane, with every {repeat} in it. "
            f"To count each {repeat} as a lane of its own, pass --pool."
        )
        return
    [(_, only)] = lanes
    scores.notes.append(
        f"There is only one {unit}, so each {repeat} counts as a lane, "
        f"and the result speaks of {only!r} alone."
    )
    for name, own in scores.agents.items():
        scores.agents[name] = {
            trial._replace(lane=f"{only}/{trial.trial}", trial=""): score
            for trial, score in own.items()
        }


def _read(sheet: Sheet, options: TableOptions, scores: NamedScores, alone: bool) -> Unit | None:
    """Add a table to `scores`. Return its unit, if that had to be inferred."""
    if not sheet.rows:
        raise InputError(f"{sheet.source} has a header but no scores.")
    agent, columns, keys = roles_of(sheet, options, scores.notes)
    if not keys and not options.group:
        check_row_numbers(sheet, options, scores.notes, pairs_rows=alone and agent is None)
    naming = trial_columns_of(sheet, keys, options, scores.notes)
    trials = trials_of(sheet, naming, options, scores.notes, alone)
    values = iter(_values(sheet, columns, options, scores.notes))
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
    return naming.inferred


def _agent_name(sheet: Sheet, column: int, agents: int) -> str:
    """A file of one agent's scores is named after that agent."""
    name = sheet.header[column]
    if not name:
        raise InputError(f"{sheet.source}: column {column + 1} has scores but no name.")
    return Path(sheet.source).stem if agents == 1 and plain_name(name) in SCORE_COLUMNS else name


def _values(
    sheet: Sheet, columns: Sequence[int], options: TableOptions, notes: list[str]
) -> list[float]:
    """The scores, row by row."""

    def where(position: int) -> str:
        row, column = divmod(position, len(columns))
        return sheet.where(sheet.rows[row], columns[column])

    cells = [without_spread(row.cells[column]) for row in sheet.rows for column in columns]
    if blanks := [i for i, cell in enumerate(cells) if cell.lower() in BLANKS]:
        more = f" (and {count(len(blanks) - 1, 'more cell')})" if blanks[1:] else ""
        if not options.blanks_fail:
            unequal = " For unequal numbers of runs, use a long table." if options.unmatched else ""
            raise InputError(
                f"{where(blanks[0])}: there is no score{more}. Fill it in, write 'failed', or "
                f"pass --blanks-fail to count every blank as a failed lane.{unequal}"
            )
        notes.append(f"{where(blanks[0])} has no score{more}: counted as a failed lane.")
    scored = [i for i, cell in enumerate(cells) if cell.lower() not in NO_SCORE]
    texts = [cells[i] for i in scored]
    if all(text.endswith("%") for text in texts):
        texts = [text[:-1].strip() for text in texts]
    numbers = read_numbers(
        texts, sheet.separator, options.decimal, lambda i: where(scored[i]), " Or pass --decimal."
    )
    values = [math.nan] * len(cells)
    for position, value in zip(scored, numbers, strict=True):
        values[position] = value
    return values
