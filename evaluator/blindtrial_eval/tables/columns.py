"""Works out which columns of a score table hold agents, scores and the names of trials."""

from collections.abc import Sequence
from dataclasses import dataclass

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import Sheet, plain_name
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.labels import AGENT_COLUMNS, ENTRY_COLUMNS, NO_SCORE, SCORE_COLUMNS


@dataclass(frozen=True)
class TableOptions:
    """What the user has said about the tables; docs/researchers.md describes each choice."""

    agent_column: str | None = None
    score_column: str | None = None
    trial_columns: Sequence[str] = ()
    group: str | None = None
    checkpoint: str | None = None
    decimal: str | None = None
    blanks_fail: bool = False
    unmatched: bool = False
    pool: bool = False
    # Whether an option, such as a scale, speaks of the tasks of a union.
    names_tasks: bool = False

    def __post_init__(self) -> None:
        if self.pool and self.group:
            raise InputError("Choose one of --pool and --group.")


def roles_of(
    sheet: Sheet, options: TableOptions, notes: list[str]
) -> tuple[int | None, list[int], list[int]]:
    """The column of agents (in a long table), the columns of scores, and those naming trials."""
    agent = sheet.column(name) if (name := options.agent_column) else sheet.find(*AGENT_COLUMNS)
    score = sheet.column(name) if (name := options.score_column) else sheet.find(*SCORE_COLUMNS)
    if agent is not None and score is None and not options.agent_column and _numeric(sheet, agent):
        agent = None  # A wide table, one of whose agents is called "model".
    special = [sheet.column(name) for name in (options.group, options.checkpoint) if name]
    free = [i for i in range(len(sheet.header)) if i not in (agent, *special)]
    keys = sorted(
        {sheet.column(name) for name in options.trial_columns} - {*special}
        or {i for i in free if labels.trial_kind(sheet.header[i]) and i != score}
    )
    rest = [i for i in free if i not in keys]
    if agent is None and not options.score_column:
        may_name_trials = rest and not options.trial_columns
        if may_name_trials and _names_trials(sheet, rest[0], keys, options, notes):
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
    if sheet.find("lane") in keys:
        rest = [i for i in rest if plain_name(sheet.header[i]) not in ENTRY_COLUMNS]
    if not keys and not options.trial_columns:
        keys, rest = rest, []
    if rest:
        notes.append(f"Columns not used: {listing([sheet.header[i] for i in rest])}.")
    return agent, [score], keys


def _agent_columns(sheet: Sheet, columns: list[int], notes: list[str]) -> list[int]:
    """Of the columns of a wide table that do not name trials, those that hold scores."""
    not_scores = labels.not_scores([sheet.header[i] for i in columns])
    if not_scores:
        notes.append(f"Columns not used: {listing([n for n in sheet.header if n in not_scores])}.")
    agents = [i for i in columns if sheet.header[i] not in not_scores]
    if not agents:
        raise InputError(f"{sheet.source} needs a column of trials, then one for each agent.")
    for i in agents:
        name = sheet.header[i]
        if labels.is_unlike_an_agent(name):
            notes.append(f"The column {name!r} was ranked as an agent.")
        words = (row for row in sheet.rows if row.cells[i].lower() not in NO_SCORE)
        if not _numeric(sheet, i) and (row := next(words, None)):
            raise InputError(
                f"{sheet.where(row, i)}: {row.cells[i][:40]!r} is not a number, nor is any cell "
                "of that column. Delete the column or call it 'Notes'; for an agent that failed, "
                "write 'failed'."
            )
    return agents


def _numeric(sheet: Sheet, column: int) -> bool:
    return any(is_number(row.cells[column]) for row in sheet.rows)


def _names_trials(
    sheet: Sheet, column: int, keys: list[int], options: TableOptions, notes: list[str]
) -> bool:
    """Whether the first unexplained column of a wide table names trials, not an agent."""
    name, cells = sheet.header[column], [row.cells[column] for row in sheet.rows]
    if not _numeric(sheet, column):
        unscored = all(cell.lower() in NO_SCORE for cell in cells)
        return not unscored and (not keys or column < max(keys))
    if keys or column > 0 or sheet.index is not None:
        return False
    if name and all(is_number(cell) or cell.lower() in NO_SCORE for cell in cells):
        whole = all(cell.isdecimal() for cell in cells)
        if options.unmatched and not whole:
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
