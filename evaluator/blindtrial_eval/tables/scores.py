"""Reads tables of scores, wide or long, as cells that each have an agent, a trial and a step.

A wide table names the trial in its first column and has a column for each agent. A long table
has a row for each score, with columns such as `task,lane,trial,agent,score`.
"""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number, read_numbers, without_spread
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.files.sheets import MAX_CELLS, Sheet, read_sheet
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import check_field_size, exact_mean
from blindtrial_eval.tables import labels
from blindtrial_eval.tables.columns import Roles, roles_of, tells_rows_apart
from blindtrial_eval.tables.labels import BLANKS, KNOWN_COLUMNS, METRICS, NO_SCORE, REPEAT_COLUMNS
from blindtrial_eval.tables.options import Question, TableOptions, each
from blindtrial_eval.tables.runs import NamedScores, Trial

# Agent → trial → its scores, each by its step, or else by a count.
Cells = dict[str, dict[Trial, dict[float, float]]]


def open_table(path: str | Path, options: TableOptions) -> Sheet:
    given = filter(None, [options.agent_column, options.score_column, options.checkpoint])
    expected = [*KNOWN_COLUMNS, *options.trial, *options.group, *given]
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
    cells: Cells = {}
    scores = NamedScores(options)
    roles = [_read(sheet, cells, scores, alone=len(sheets) == 1) for sheet in sheets]
    if len({own.step is None for own in roles}) > 1:
        raise InputError("Only some of these tables hold curves. Give all the same steps, or none.")
    if not cells:
        raise InputError(f"No row is of the agent {listing(options.agents)}.")
    check_field_size(len(cells))
    _check_spelling("agents", cells)
    unit, repeat, scores.step = (
        " and ".join(sheets[-1].header[i] or "row" for i in own if i is not None)
        for own in (roles[-1].lane, roles[-1].inner, [roles[-1].step])
    )
    # Only all the tables together show what repeats: each may hold one game, or one seed.
    trials = {trial for own in cells.values() for trial in own}
    lanes = {Trial(*trial[:2]) for trial in trials}
    if inferred := any(own.inferred for own in roles):  # Or one game would count as two.
        _check_spelling("units", sorted("/".join(filter(None, lane)) for lane in lanes))
    if inferred and len(trials) > len(lanes) > 1:
        scores.notes.append(f"The unit is the {unit}. To count each {repeat} as one, pass --pool.")
    elif inferred and len(trials) > len(lanes):
        only = min(lanes).lane
        scores.notes.append(f"There is only one {unit}, so the result speaks of {only!r} alone.")
        unit, repeat, lanes = repeat, "", trials
        for name, own in cells.items():
            cells[name] = {Trial(t.task, f"{only}/{t.trial}"): own[t] for t in own}
    counters = {*map(labels.kind, unit.split(" and "))} & {*REPEAT_COLUMNS, "lane", ""}
    named = repeat or not all(trial.lane.isdecimal() for trial in lanes)
    scores.lanes_are_tasks = bool(named) and not counters
    scores.unit = f"{unit or 'row'} ({len(lanes):,} in all)"
    scores.unit += f", with each {repeat} in it" if repeat else ""
    scores.scored = f"the column {scores.score}" if scores.score else "each agent's column"
    if slip := _misspelling(cells, scores):
        if not options.unmatched:
            raise Question(f"{slip} Correct it. Or are the runs independent?", ["--unmatched"])
        scores.notes.append(slip)
    _score(cells, scores)
    if not options.unmatched:
        _pair(scores)
    return scores


def _read(sheet: Sheet, cells: Cells, scores: NamedScores, alone: bool) -> Roles:
    if not sheet.rows:
        raise InputError(f"{sheet.source} has a header but no scores.")
    options, notes = scores.options, scores.notes
    agent, columns, step, unused, task, lane, inner, _ = roles = roles_of(sheet, options)
    if unused:
        notes.append(f"Columns not used: {listing([sheet.header[i] for i in unused])}.")
    hashed = [cell for cell in sheet.cells(0) if cell.startswith("#")]
    if 0 in task + lane + inner and 0 < len(hashed) < len(sheet.rows):
        notes.append(f"{hashed[0]!r} was read as a trial. A comment starts with '# '.")
    trials = _trials(sheet, roles, scores, alone)
    if "" in (names := [sheet.header[column] for column in columns]):
        raise InputError(f"{sheet.source}: a column has scores but no name.")
    # A file of one agent's scores is named after that agent.
    measure = options.score_column or labels.says_only(names[0], {"value", *METRICS})
    if agent is not None or (measure and not names[1:]):
        scores.score, names = names[0], [Path(sheet.source).stem]
    values = iter(_values(sheet, columns, options, notes))
    steps = [0.0] * len(trials) if step is None else sheet.numbers(step, options.decimal)
    for row, trial, x in zip(sheet.rows, trials, steps, strict=True):
        if agent is not None:
            if not (cell := row.cells[agent]):
                raise InputError(f"{sheet.where(row, agent)}: the agent has no name.")
            names = [options.agent_of(cell) or ""] if options.agents else [cell]
            if not names[0]:
                notes.append(f"The rows of {cell!r} were left out: no --agent names it.")
        for name, value in zip(names, values, strict=False):
            rows = cells.setdefault(name, {}).setdefault(trial, {}) if name else {}
            # The rows of a group need nothing to tell them apart.
            place = len(rows) if options.group and not inner and step is None else x
            if place in rows:
                found = f"{sheet.where(row)}: {name!r} already has a score for {trial}."
                raise Question(found, *_ways_to_tell_apart(sheet, roles, options))
            rows[place] = value
    return roles


def _ways_to_tell_apart(sheet: Sheet, roles: Roles, options: TableOptions) -> list[list[str]]:
    keys = sorted(roles.task + roles.lane + roles.inner)
    names = [sheet.header[i] for i in keys if sheet.header[i] not in options.group]
    unsaid = [name for name in names if name not in options.trial]
    more = [i for i in roles.unused if tells_rows_apart(sheet, roles.agent, roles.step, *keys, i)]
    grouped = each("--group", names) if roles.step is None else []
    return [*(each("--trial", [*unsaid, sheet.header[i]]) for i in more), grouped]


def _trials(sheet: Sheet, roles: Roles, scores: NamedScores, alone: bool) -> list[Trial]:
    """Each row's. They may go unnamed only if each row holds every agent's score."""
    for column in *roles.task, *roles.lane, *roles.inner:
        # A failed lane may be one row with no trial, and an export's task may have any name.
        may_be_blank = column in roles.inner and not roles.inferred
        may_be_summary = column in roles.task and sheet.find("lane") is not None
        for name, row in {row.cells[column]: row for row in reversed(sheet.rows)}.items():
            if not name and not may_be_blank:
                fault = "the trial has no name. If cells were merged, write the name in each row."
                raise InputError(f"{sheet.where(row, column)}: {fault}")
            if not may_be_summary and labels.is_summary(name):
                fault = "looks like a summary of other rows. Delete the row, or rename the trial."
                raise InputError(f"{sheet.where(row, column)}: {name!r} {fault}")
    if roles.lane:
        naming = roles.task, roles.lane, roles.inner
        return [Trial(*("/".join([r.cells[i] for i in own]) for own in naming)) for r in sheet.rows]
    if roles.step is not None:
        step = sheet.header[roles.step]
        raise Question(
            f"{sheet.source} has one curve for each agent, along {step!r}, and that supports no "
            "claim. Add runs, and a column such as 'run'. Or are the rows independent trials?",
            [] if scores.options.checkpoint else ["--trial", step],
        )
    if not scores.options.unmatched:
        if roles.agent is not None or not alone:
            found = "does not name its trials, and scores are never paired by position. Add a "
            found += "'trial' column. Or are the runs independent?"
            raise Question(f"{sheet.source} {found}", ["--unmatched"])
        note = "Each row was taken as a trial that all agents met. If not, pass --unmatched."
        scores.notes.append(note)
    numbers = sheet.index or [str(row.line) for row in sheet.rows]
    return [Trial("", own if alone else f"{sheet.source}:{own}") for own in numbers]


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
    if all(cell.endswith("%") or cell.lower() in NO_SCORE for cell in cells):
        cells = [cell.removesuffix("%").strip() or cell for cell in cells]
    advice = " Or pass --decimal."
    return read_numbers(cells, sheet.separator, options.decimal, where, advice, NO_SCORE)


def _score(cells: Cells, scores: NamedScores) -> None:
    """Make one score of each trial's cells, which are a curve or else are averaged."""
    trials = {(agent, trial): rows for agent, own in cells.items() for trial, rows in own.items()}
    for agent, own in cells.items():
        scores.agents[agent] = {trial: exact_mean([*rows.values()]) for trial, rows in own.items()}
    if scores.step:
        fills = scores.options.checkpoint and scores.options.blanks_fail
        gaps = {step: math.nan for rows in trials.values() for step in rows} if fills else {}
        _check_size(len(trials) * len(gaps))
        points = {key: np.array(sorted((gaps | rows).items())) for key, rows in trials.items()}
        scores.add_curves({key: Curves(*own.T) for key, own in points.items()})
    elif scores.options.until:
        raise InputError("--until is for curves, and this table has no column of steps.")
    elif any(len(rows) > 1 for rows in trials.values()):
        scores.scored += ", averaged over the unit's rows"


def _pair(scores: NamedScores) -> None:
    """Give every agent the same trials, in one order. A failed lane may be a single row."""
    found = {(t, math.isnan(score)) for own in scores.agents.values() for t, score in own.items()}
    nested = {t[:2] for t, _ in found if t.trial}
    whole = {t for t, failed in found if t.trial or not failed or t[:2] not in nested}
    trials = sorted(whole, key=Trial.order)
    _check_size(len(scores.agents) * len(trials))
    for agent, own in scores.agents.items():
        failed = {t[:2] for t, score in own.items() if math.isnan(score)}
        if absent := [t for t in trials if t not in own and t[:2] not in failed]:
            more = f" (and {count(len(absent) - 1, 'other')})" if absent[1:] else ""
            gap = f"{agent!r} has no score for the trial {absent[0]}{more}"
            if not scores.options.blanks_fail:
                asked = f"{gap}. Add it. Or did it fail, or are the runs independent?"
                raise Question(asked, ["--blanks-fail"], ["--unmatched"])
            scores.notes.append(f"{gap}: counted as a failed lane.")
        lost = {t[:2] for t in own.keys() - whole}
        kept = {t: score for t, score in own.items() if t[:2] not in lost}
        scores.agents[agent] = dict.fromkeys(trials, math.nan) | kept


def _check_size(scores: int) -> None:
    """Counting absent rows as failures could blow a small table up into a huge one."""
    if scores > MAX_CELLS:
        raise InputError(
            f"Side by side, these would be {scores:,} scores; the limit is {MAX_CELLS:,}. "
            "Do all agents use the same names for their trials?"
        )


def _check_spelling(what: str, names: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            raise InputError(
                f"The {what} {first!r} and {name!r} differ only in letter case or form. "
                "Spell them alike if they are one, or else rename one."
            )


def _misspelling(cells: Cells, scores: NamedScores) -> str | None:
    """A rare name that is like a common one, and has only trials which that one lacks."""
    held = {
        name: {(trial, x if scores.step else 0) for trial, rows in own.items() for x in rows}
        for name, own in cells.items()
    }
    rare, own = min(held.items(), key=lambda item: len(item[1]))
    others = [name for name, of in held.items() if len(of) > len(own) and not of & own]
    # Curves at other steps, or lanes that failed in a single row, still show a real agent.
    lanes = {name: {trial[:2] for trial in cells[name]} for name in (rare, *others)}
    others = [name for name in others if lanes[name] != lanes[rare]]
    for meant in get_close_matches(rare[:100], others, n=1):
        return f"{rare!r} looks like a misspelling of {meant!r}, which lacks {min(own)[0]}."
    return None
