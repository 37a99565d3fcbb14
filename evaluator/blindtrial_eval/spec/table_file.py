"""Turns the CSV file that a task's `table` names into rows. It needs no domain to do so."""

import json
from pathlib import Path
from typing import Any

from blindtrial_envs.domain import COMMON_NAMES
from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import NumeralError, is_number, read_numbers
from blindtrial_eval.files.sheets import Sheet, plain_name, read_sheet
from blindtrial_eval.spec.table_columns import LABELS
from blindtrial_eval.spec.task import MAX_TABLE_ROWS

_SWITCHES = {"true": True, "false": False}


def read_table(path: Path) -> list[dict[str, Any]]:
    """A mapping for each row, from the header's names to numbers, switches, lists and text."""
    sheet = read_sheet(path, expect=COMMON_NAMES)
    if all(map(is_number, sheet.header)):
        raise InputError(f"{path} needs a first row that names each column's parameter.")
    if not 0 < len(sheet.rows) <= MAX_TABLE_ROWS:
        raise InputError(f"{path} has {len(sheet.rows):,} rows; it needs 1 to {MAX_TABLE_ROWS:,}.")
    rows: list[dict[str, Any]] = [{} for _ in sheet.rows]
    numeric = []
    for i, row in enumerate(sheet.rows):
        for column, (name, cell) in enumerate(zip(sheet.header, row.cells, strict=True)):
            if not cell and plain_name(name) not in LABELS:
                raise InputError(f"{sheet.where(row, column)}: the cell is blank.")
            rows[i][name] = _read_cell(cell)
            if is_number(cell) and (cell.isdecimal() or plain_name(name) not in LABELS):
                numeric.append((i, column))
    for (i, column), number in zip(numeric, _read_numbers(sheet, numeric), strict=True):
        whole = number.is_integer() and abs(number) < 2**53
        rows[i][sheet.header[column]] = int(number) if whole else number
    return rows


def _read_cell(cell: str) -> Any:
    if cell.startswith("["):
        try:
            return json.loads(cell.replace("True", "true").replace("False", "false"))
        except (ValueError, RecursionError):
            return cell
    return _SWITCHES.get(cell.lower(), cell)


def _read_numbers(sheet: Sheet, places: list[tuple[int, int]]) -> list[float]:
    """Read together, so that one cell's decimal mark settles the others'."""
    try:
        return read_numbers([sheet.rows[i].cells[j] for i, j in places], sheet.separator)
    except NumeralError as error:
        i, column = places[error.position]
        raise InputError(f"{sheet.where(sheet.rows[i], column)}: {error}") from None
