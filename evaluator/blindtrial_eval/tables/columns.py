"""Works out which columns of a score table hold agents, scores, trials and steps, or asks."""

import re
from typing import NamedTuple

from blindtrial_eval.files.numerals import is_number
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import Sheet
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.labels import METRICS, NO_SCORE, REPEAT_COLUMNS, SPREADS, TRIAL_COLUMNS
from blindtrial_eval.tables.options import Question, TableOptions, each


class Roles(NamedTuple):
    """Only a long table has a column of agents, and only curves have steps.

    The columns that name a trial are those of a union's task, of a lane, and of the repeats in
    a lane. The lane is `inferred` if neither the user nor our own export said what it is.
    """

    agent: int | None
    scores: list[int]
    step: int | None
    unused: list[int]
    task: list[int]
    lane: list[int]
    inner: list[int]
    inferred: bool


def roles_of(sheet: Sheet, options: TableOptions) -> Roles:
    header, kinds = sheet.header, [labels.kind(name) for name in sheet.header]

    def find(given: str | None, *known: str) -> int | None:
        found = (kinds.index(name) for name in known if name in kinds)
        return sheet.column(given) if given else sheet.find(*known) or next(found, None)

    agent = find(options.agent_column, *labels.AGENT_COLUMNS)
    score, step = find(options.score_column, *labels.SCORE_COLUMNS), find(options.checkpoint)
    if agent is not None and score is None and not options.agent_column and _numeric(sheet, agent):
        agent = None  # A wide table, one of whose agents is called "model".
    group = [sheet.column(name) for name in options.group]
    free = [i for i in range(len(header)) if i not in (agent, step, *group)]
    named = [sheet.column(name) for name in options.trial]
    keys = [i for i in free if (i in named if named else kinds[i] in TRIAL_COLUMNS and i != score)]
    exported = labels.ENTRY_COLUMNS if "lane" in kinds else ()
    rest = [i for i in free if i not in keys and kinds[i] not in exported]
    aside = labels.not_agents([header[i] for i in rest]) - {*options.agents}
    plain = [i for i in rest if header[i] not in aside]
    if agent is None and not options.score_column:
        if plain and not named and _names_trials(sheet, plain[0], [*keys, *group], options):
            keys.append(plain.pop(0))
        scores = [*map(sheet.column, options.agents)] or _agents(sheet, plain)
    else:
        scores = [_score(sheet, rest) if score is None else score]
        keys = keys or [i for i in plain if i not in scores and not named and not group]
    unused = [i for i in rest if i not in (*keys, *scores)]
    steps = labels.step_columns([header[i] for i in unused if _numeric(sheet, i)])
    if step is None and steps and not tells_rows_apart(sheet, agent, *group, *keys):
        unused.remove(step := header.index(steps[0]))
        # With no seed or fold beside them, a dataset's iterations are its repeats.
        repeated = (keys or group) and not any(kinds[i] in REPEAT_COLUMNS for i in keys + group)
        if kinds[step] == "iteration" and repeated:
            keys, step = [*keys, step], None
    return Roles(agent, scores, step, unused, *_nested(sheet, kinds, keys, group, options))


def _nested(
    sheet: Sheet, kinds: list[str], keys: list[int], group: list[int], options: TableOptions
) -> tuple[list[int], list[int], list[int], bool]:
    """Names hold numbers, which hold lanes, then ids, then seeds. The outermost is the unit."""

    def depth(key: int) -> int:
        if kinds[key] in TRIAL_COLUMNS:
            return 4 if kinds[key] in REPEAT_COLUMNS else {"lane": 2, "id": 3}.get(kinds[key], 0)
        return all(re.fullmatch(r"\d+([.,]0+)?", cell) for cell in sheet.cells(key))

    # The same order in every table, however its columns are arranged.
    order = {name: place for place, name in enumerate(TRIAL_COLUMNS)}
    keys = sorted(keys, key=lambda key: (order.get(kinds[key], -1), kinds[key]))
    task = [key for key in keys if key == sheet.find("task") and (keys[1:] or group)]
    depths, lane = {key: depth(key) for key in keys if key not in task}, sheet.find("lane")
    if not group and lane in depths and sheet.find("trial") in depths:  # As we export them.
        group = [key for i, key in enumerate(depths) if key == lane and (options.pool or i == 0)]
    outer = group or [key for key in depths if options.pool or depths[key] == min(depths.values())]
    inner = [key for key in depths if key not in outer]
    # Seeds are a task's repeats, unless the tasks were asked to stay apart.
    apart = group or options.pool or options.names_tasks or options.unmatched
    if task and not apart and depths[outer[0]] == 4:
        return [], task, outer, True
    return task, outer, inner, bool(inner) and not group


def tells_rows_apart(sheet: Sheet, *columns: int | None) -> bool:
    names = {tuple(row.cells[i] for i in columns if i is not None) for row in sheet.rows}
    return len(names) == len(sheet.rows)


def _numeric(sheet: Sheet, column: int) -> bool:
    return any(map(is_number, sheet.cells(column)))


def _has_text(sheet: Sheet, column: int) -> bool:
    return not _numeric(sheet, column) and bool({*map(str.lower, sheet.cells(column))} - NO_SCORE)


def _score(sheet: Sheet, columns: list[int]) -> int:
    names = [sheet.header[i] for i in columns if not _has_text(sheet, i)]
    names = [name for name in names if not labels.says_only(name, SPREADS)]
    steps = [name for name in labels.step_columns(names) if not labels.says_only(name, {"time"})]
    names = [name for name in names if name not in steps[:1]] or names
    if len(names) == 1:
        return sheet.header.index(names[0])
    raise Question(
        f"{sheet.source} has a column of agents, but which holds the scores? Its columns are "
        f"{listing(sheet.header)}. If each column is a trial, transpose the table.",
        *(["--score-column", name] for name in names),
    )


def _agents(sheet: Sheet, columns: list[int]) -> list[int]:
    """In a wide table they are what is left, if all of that is numbers and none a metric."""
    texts = [i for i in columns if _has_text(sheet, i)]
    names = [sheet.header[i] for i in columns if i not in texts]
    metrics = [name for name in names if labels.says_only(name, METRICS)]
    if names and not texts and not (metrics and names[1:]):
        return columns
    found = f"{sheet.source} has the columns {listing(sheet.header)}"
    for i in texts[:1]:
        row = next(row for row in sheet.rows if row.cells[i].lower() not in NO_SCORE)
        found = f"{sheet.where(row, i)}: {row.cells[i][:40]!r} is not a number, nor is any cell "
        found += "of that column"
    worded = texts or [i for i in range(len(sheet.header)) if _has_text(sheet, i)]
    raise Question(
        f"{found}. Which are the agents?",
        *(["--agent-column", sheet.header[i]] for i in worded),
        *(["--score-column", name] for name in metrics if not texts),
        each("--agent", names),
    )


def _names_trials(sheet: Sheet, column: int, keys: list[int], options: TableOptions) -> bool:
    """Whether the first unexplained column of a wide table names trials, not an agent."""
    name, cells = sheet.header[column], sheet.cells(column)
    if not _numeric(sheet, column):
        return _has_text(sheet, column) and (not keys or column < max(keys))
    if keys or column > 0 or sheet.index is not None or name in options.agents:
        return False
    # Scores are often whole numbers too, so only a count from 0 or 1 passes for names.
    counted = {cell.lstrip("0") for cell in cells} - {""}
    worded = not all(is_number(cell) or cell.lower() in NO_SCORE for cell in cells)
    if not name or worded or counted == {str(n + 1) for n in range(len(counted))}:
        return True
    if options.unmatched and not all(cell.isdecimal() for cell in cells):
        return False
    found = f"{sheet.source}: the first column should name trials, but {name!r} looks like scores."
    raise Question(found, ["--trial", name], each("--agent", sheet.header))
