"""Numbers as people write them: decimal points or commas, with or without thousands separators.

`1,250` means different things in different countries, so a table's cells are read together,
and one that the others do not settle is refused.

>>> read_numbers(["1,250", "0,5"]), read_numbers(["1,250", "0.5"])
([1.25, 0.5], [1250.0, 0.5])
"""

import math
import re
from collections.abc import Callable, Collection, Sequence

from blindtrial_envs.errors import InputError

_MARKS = {".": "point", ",": "comma"}
_GAPS = " '’\u00a0\u202f\u2009"
_WITH_SPREAD = re.compile(r"([^±(]{0,99}[\d%]) ?(?:±|\+/?-|\(±?) ?\d[\d.,eE+%-]{0,99}\)?")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+"
    indian = rf"[1-9]\d?(?:{thousands}\d\d)+,\d{{3}}"  # 12,34,567
    digits = rf"(?:{grouped}|{indian}|\d+)(?:{decimal}\d*)?|{decimal}\d+"
    return re.compile(rf"[-+−–]?(?:{digits})(?:[eE][-+−–]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def is_number(cell: str) -> bool:
    """Whether the cell starts as a number does, allowing `12.3±0.4` and `85%`."""
    return bool(_marks_that_fit(without_spread(cell).removesuffix("%").strip()))


def without_spread(cell: str) -> str:
    """`12.3±0.4`, `12.3 +/- 0.4` and `12.3 (0.4)` all give `12.3`."""
    return found[1] if (found := _WITH_SPREAD.fullmatch(cell)) else cell


def read_numbers(
    cells: Sequence[str],
    separator: str = ",",
    decimal: str | None = None,
    where: Callable[[int], str] = "Cell {}".format,
    advice: str = "",
    failures: Collection[str] = (),
) -> list[float]:
    """Read the cells of a table with this separator. `decimal` is "." or ",", if it is known.

    For messages, `where` names the cell at a position, and `advice` follows an ambiguous one.
    The words of `failures` are read as NaN, in any letter case.
    """
    mark = decimal or _decimal_mark(cells, separator, where, advice)
    to_python = str.maketrans(f"−–{mark}", "--.", f".,{_GAPS}".replace(mark, ""))
    values = []
    for position, cell in enumerate(cells):
        value = float(cell.translate(to_python)) if _PATTERNS[mark].fullmatch(cell) else math.nan
        if not math.isfinite(value) and cell.lower() not in failures:
            raise InputError(f"{where(position)}: {_fault(cell, mark)}")
        values.append(value)
    return values


def _marks_that_fit(cell: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]


def _decimal_mark(
    cells: Sequence[str], separator: str, where: Callable[[int], str], advice: str
) -> str:
    marked = [(i, cell) for i, cell in enumerate(cells) if "." in cell or "," in cell]
    for _, cell in marked:
        if len(marks := _marks_that_fit(cell)) == 1:
            return marks[0]
    # 1.250 is taken at face value, unless the table looks as if it came from a land of decimal
    # commas: semicolons between its cells, or tabs and some whole numbers.
    suspect = separator == ";" or (separator == "\t" and sum(map(is_number, cells)) > len(marked))
    for position, cell in marked:
        if (suspect or "," in cell) and _marks_that_fit(cell):
            raise InputError(
                f"{where(position)}: {cell!r} is ambiguous: it could be {re.sub('[.,]', '', cell)} "
                f"or {cell.replace(',', '.')}. Write it without a thousands separator, or with one "
                f"more decimal.{advice}"
            )
    return "."


def _fault(cell: str, mark: str) -> str:
    if mark in (marks := _marks_that_fit(cell)):
        return f"{cell[:40]!r} is too large a number."
    if marks:
        return f"{cell[:40]!r} does not fit a table whose decimal mark is the {_MARKS[mark]}."
    return f"{cell[:40]!r} is not a number." if cell else "the cell is blank."
