"""Reads tables of scores, wide or long, into scores that are known by name.

A wide table names the trial in its first column and has a column for each agent. A long table
has a row for each score, with columns such as `task,lane,trial,agent,score`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number, read_numbers, without_spread
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.files.sheets import Sheet, read_sheet
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.columns import Roles, roles_of, tells_rows_apart
from blindtrial_eval.tables.labels import BLANKS, KNOWN_COLUMNS, METRICS, NO_SCORE
from blindtrial_eval.tables.options import Question, TableOptions, each
from blindtrial_eval.tables.trials import Trial, naming_of, trials_of

__all__ = ["NamedScores", "TableOptions", "Trial", "open_table", "read_scores"]


@dataclass
class NamedScores:
    """Agent → trial → its rows, each a score (NaN for a failure) by its step, or else its line.

    The rest is in the table's own words: what names a lane, what repeats in it, and so on.
    """

    agents: dict[str, dict[Trial, dict[float, float]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unit: str = ""
    repeat: str = ""
    score: str = ""
    step: str = ""
    spelling_checked: bool = False


def open_table(path: str | Path, options: TableOptions) -> Sheet:
    given = filter(None, [options.agent_column, options.score_column, options.checkpoint])
    expected = [*KNOWN_COLUMNS, *options.trial_columns, *options.group, *given]
    sheet = read_sheet(path, expect=expected)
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
    inferred = [_read(sheet, options, scores, alone=len(sheets) == 1) for sheet in sheets]
    if not scores.agents:
        raise InputError(f"No row is of the agent {listing(options.agents)}.")
    _check_spelling("agents", scores.agents, str.casefold)
    # Only all the tables together show what repeats: each may hold one game, or one seed.
    trials = {trial for own in scores.agents.values() for trial in own}
    lanes, unit, repeat = {trial[:2] for trial in trials}, scores.unit, scores.repeat
    if any(inferred):  # Or one game would count as two.
        names = sorted("/".join(filter(None, lane)) for lane in lanes)
        _check_spelling("units", names, lambda name: normalize("NFKC", name).casefold().rstrip("."))
    if any(inferred) and len(trials) > len(lanes) > 1:
        scores.notes.append(f"The unit is the {unit}. To count each {repeat} as one, pass --pool.")
    elif any(inferred) and len(trials) > len(lanes):
        [(_, only)], scores.unit, scores.repeat = lanes, repeat, ""
        scores.notes.append(f"There is only one {unit}, so the result speaks of {only!r} alone.")
        for name, own in scores.agents.items():
            scores.agents[name] = {Trial(t.task, f"{only}/{t.trial}"): own[t] for t in own}
    scores.notes = list(dict.fromkeys(scores.notes))
    return scores


def _check_spelling(what: str, names: Iterable[str], plain: Callable[[str], str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(plain(name), name)) != name:
            raise InputError(
                f"The {what} {first!r} and {name!r} differ only in letter case or form. "
                "Spell them alike if they are one, or else rename one."
            )


def _read(sheet: Sheet, options: TableOptions, scores: NamedScores, alone: bool) -> bool:
    """Add a table to `scores`, and say whether its unit had to be inferred."""
    if not sheet.rows:
        raise InputError(f"{sheet.source} has a header but no scores.")
    agent, columns, keys, step, unused = roles = roles_of(sheet, options)
    if unused:
        scores.notes.append(f"Columns not used: {listing([sheet.header[i] for i in unused])}.")
    hashed = [row.cells[0] for row in sheet.rows if row.cells[0].startswith("#")]
    if 0 in keys and 0 < len(hashed) < len(sheet.rows):
        scores.notes.append(f"{hashed[0]!r} was read as a trial. A comment starts with '# '.")
    naming = naming_of(sheet, keys, options)
    if not naming.lane:
        _check_row_numbers(sheet, roles, options, scores.notes, alone)
    names = [sheet.header[column] for column in columns]
    if "" in names:
        raise InputError(f"{sheet.source}: a column has scores but no name.")
    scores.unit, scores.repeat, scores.step = (
        " and ".join(sheet.header[i] or "row" for i in own if i is not None)
        for own in (naming.lane, naming.inner, [step])
    )
    # A file of one agent's scores is named after that agent.
    one = not names[1:] and (
        options.score_column or labels.says_only(names[0], {"value", *METRICS})
    )
    if one or agent is not None:
        scores.score, names = names[0], [Path(sheet.source).stem]
    values = iter(_values(sheet, columns, options, scores.notes))
    places = [r.line for r in sheet.rows] if step is None else sheet.numbers(step, options.decimal)
    # The rows of a group need nothing to tell them apart.
    may_repeat = step is not None or (options.group and not naming.inner)
    for row, trial, place in zip(sheet.rows, trials_of(sheet, naming, alone), places, strict=True):
        if agent is not None:
            if not (cell := row.cells[agent]):
                raise InputError(f"{sheet.where(row, agent)}: the agent has no name.")
            names = [options.agent_of(cell) or ""] if options.agents else [cell]
            if not names[0]:
                scores.notes.append(f"The rows of {cell!r} were left out: no --agent names it.")
        for name, value in zip(names, values, strict=False):
            rows = scores.agents.setdefault(name, {}).setdefault(trial, {}) if name else {}
            if place in rows or (rows and not may_repeat):
                found = f"{sheet.where(row)}: {name!r} already has a score for {trial}."
                raise Question(found, *_ways_to_tell_apart(sheet, roles, options))
            rows[place] = value
    return naming.inferred


def _ways_to_tell_apart(sheet: Sheet, roles: Roles, options: TableOptions) -> list[list[str]]:
    known = [i for i in (roles.agent, roles.step, *roles.keys) if i is not None]
    keys = [sheet.header[i] for i in roles.keys]
    named = [name for name in keys if name not in options.trial_columns]
    more = [sheet.header[i] for i in roles.unused if tells_rows_apart(sheet, [*known, i])]
    grouped = [each("--group", keys)] if keys and roles.step is None else []
    return [each("--trial", [*named, name]) for name in more] + grouped


def _check_row_numbers(
    sheet: Sheet, roles: Roles, options: TableOptions, notes: list[str], alone: bool
) -> None:
    """A table may leave its trials unnamed only if each row holds every agent's score."""
    if roles.step is not None:
        step = sheet.header[roles.step]
        raise Question(
            f"{sheet.source} has one curve for each agent, along {step!r}, and that supports no "
            "claim. Add runs, and a column such as 'run'. Or are the rows independent trials?",
            *[["--trial", step]] * (not options.checkpoint),
        )
    if options.unmatched:
        return
    if roles.agent is not None or not alone:
        found = f"{sheet.source} does not name its trials, and scores are never paired by position."
        raise Question(
            f"{found} Add a 'trial' column. Or are the runs independent?", ["--unmatched"]
        )
    notes.append("Each row was taken as a trial that all agents met. If not, pass --unmatched.")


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
            found = f"{where(blanks[0])}: there is no score{more}. Fill it in, or write 'failed'."
            raise Question(f"{found}{unequal} Or is every blank a failure?", ["--blanks-fail"])
        notes.append(f"{where(blanks[0])} has no score{more}: counted as a failed lane.")
    scored = [i for i, cell in enumerate(cells) if cell.lower() not in NO_SCORE]
    texts = [cells[i] for i in scored]
    if all(text.endswith("%") for text in texts):
        texts = [text[:-1].strip() for text in texts]
    numbers = read_numbers(
        texts, sheet.separator, options.decimal, lambda i: where(scored[i]), " Or pass --decimal."
    )
    values = dict(zip(scored, numbers, strict=True))
    return [values.get(position, math.nan) for position in range(len(cells))]
