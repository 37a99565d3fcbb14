"""A task's `table`: a CSV file with a row for each theta, headed as people head them.

`read_table` needs no domain. `name_columns` then matches the columns to the domain's parameters.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import InputError
from blindtrial_envs.parameters import COMMON_NAMES, Parameter
from blindtrial_envs.thetas.generalized import with_dotted_names
from blindtrial_envs.thetas.notation import Reader
from blindtrial_eval.files.numerals import is_number, read_numbers
from blindtrial_eval.files.sheets import plain_name, read_sheet

MAX_TABLE_ROWS = 50_000
# Columns that only tell rows apart, unless the domain has a parameter of that name.
_LABELS = {"", "#", "id", "index", "row", "name", "label", "description"}
_LABELS |= {f"{word}{s}" for word in ("note", "comment", "remark") for s in ("", "s")}
_NUMBERED = re.compile(r"(.+?)_?[.\[(]?(\d{1,6})[\])]?")

# For each parameter, its one column, or a column for each of its dimensions.
Columns = dict[str, str | list[str]]


def read_table(path: Path) -> list[dict[str, Any]]:
    """A mapping for each row, from the header's names to numbers, switches, lists and text."""
    sheet = read_sheet(path, expect=COMMON_NAMES)
    if all(map(is_number, sheet.header)):
        raise InputError(f"{path} needs a first row that names each column's parameter.")
    if not 0 < len(sheet.rows) <= MAX_TABLE_ROWS:
        raise InputError(f"{path} has {len(sheet.rows):,} rows; it needs 1 to {MAX_TABLE_ROWS:,}.")
    rows: list[dict[str, Any]] = [{} for _ in sheet.rows]
    numeric: list[tuple[int, int]] = []
    for i, row in enumerate(sheet.rows):
        for column, (name, cell) in enumerate(zip(sheet.header, row.cells, strict=True)):
            if not cell and plain_name(name) not in _LABELS:
                raise InputError(f"{sheet.where(row, column)}: the cell is blank.")
            rows[i][name] = _read_cell(cell)
            if is_number(cell) and (cell.isdecimal() or plain_name(name) not in _LABELS):
                numeric.append((i, column))

    def where(position: int) -> str:
        i, column = numeric[position]
        return sheet.where(sheet.rows[i], column)

    # Read together, so that one cell's decimal mark settles the others'.
    cells = [sheet.rows[i].cells[column] for i, column in numeric]
    numbers = read_numbers(cells, sheet.separator, where=where)
    for (i, column), number in zip(numeric, numbers, strict=True):
        whole = number.is_integer() and abs(number) < 2**53
        rows[i][sheet.header[column]] = int(number) if whole else number
    return rows


def _read_cell(cell: str) -> Any:
    if cell.startswith("["):
        try:
            return json.loads(cell.replace("True", "true").replace("False", "false"))
        except (ValueError, RecursionError):
            return cell
    return {"true": True, "false": False}.get(cell.lower(), cell)


def name_columns(
    domain: Domain, rows: Sequence[Mapping[str, Any]], reader: Reader
) -> list[dict[str, Any]]:
    """Return rows keyed by parameter. An unknown column is kept, for the reading of G to refuse."""
    matched: dict[tuple[str, ...], Columns] = {}
    named = []
    for i, written in enumerate(rows):
        row = with_dotted_names(domain, written, reader.at(i))
        if (header := tuple(row)) not in matched:
            matched[header] = _match(domain, header, reader)
        named.append(
            {
                name: [_tidy(domain.all_parameters[name], row[column]) for column in source]
                if isinstance(source, list)
                else _tidy(domain.all_parameters.get(name), row[source])
                for name, source in matched[header].items()
            }
        )
    return named


def _match(domain: Domain, header: Sequence[str], reader: Reader) -> Columns:
    known = domain.all_parameters
    plain = {plain_name(name): parameter for name, parameter in known.items()}
    found: dict[str, list[tuple[int | None, str]]] = {}
    for column in header:
        word = plain_name(column[:200])
        numbered = _NUMBERED.fullmatch(word)
        if parameter := known.get(column) or plain.get(word):
            found.setdefault(parameter.name, []).append((None, column))
        elif numbered and numbered[1] in plain and plain[numbered[1]].dimensions:
            found.setdefault(plain[numbered[1]].name, []).append((int(numbered[2]), column))
        elif word not in _LABELS:
            found[column] = [(None, column)]

    columns: Columns = {}
    for name, sources in found.items():
        numbers = {number: column for number, column in sources if number is not None}
        if not numbers and len(sources) == 1:
            columns[name] = sources[0][1]
            continue
        count = known[name].dimensions or 0
        # With every dimension present, it is plain whether they count from 0 or from 1.
        complete = set(numbers) in (set(range(count)), set(range(1, count + 1)))
        if not (complete and len(sources) == count):
            each = f", or one for each of {name}[0] to {name}[{count - 1}]" if count else ""
            given = ", ".join(repr(column) for _, column in sources)
            reader.at(name).refuse(f"expected one column{each}; found {given:.200}")
        columns[name] = [numbers[number] for number in sorted(numbers)]
    return columns


def _tidy(parameter: Parameter | None, value: Any) -> Any:
    """Spreadsheets capitalize words, and people answer a switch with yes or no."""
    if parameter is None or not isinstance(value, str):
        return value
    if isinstance(parameter.default, bool):
        return {"yes": True, "no": False}.get(value.lower(), value)
    return next((word for word in parameter.words if word.lower() == value.lower()), value)
