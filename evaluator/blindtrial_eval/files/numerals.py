"""Numbers as people write them: decimal points or commas, with or without thousands separators.

`1,250` means different things in different countries, so a table's cells are read together,
and one that the others do not settle is refused.

>>> read_numbers(["1,250", "0,5"]), read_numbers(["1,250", "0.5"])
([1.25, 0.5], [1250.0, 0.5])
"""

import math
import re
from collections.abc import Callable, Sequence

from blindtrial_envs.errors import InputError

_MARKS = {".": "point", ",": "comma"}
_PLAIN = str.maketrans("−–\u00a0\u202f\u2009’", "--   '")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # India groups by two above the thousands: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|[1-9]\d?(?:{thousands}\d\d)+,\d{{3}}"
    digits = rf"(?:{grouped}|\d+)(?:{decimal}\d*)?|{decimal}\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def is_number(cell: str) -> bool:
    """Whether the cell starts as a number does, allowing `12.3±0.4` and `85%`."""
    text = without_spread(cell).removesuffix("%").strip().translate(_PLAIN)
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def without_spread(cell: str) -> str:
    """`12.3±0.4`, `12.3 +/- 0.4` and `12.3 (0.4)` all give `12.3`."""
    if "±" not in cell and "+" not in cell and "(" not in cell:
        return cell
    found = re.fullmatch(r"([^±(]*[\d%]) ?(?:±|\+/?-|\(±?) ?\d[\d.,eE+%-]*\)?", cell[:200])
    return found[1] if found and len(cell) <= 200 else cell


def read_numbers(
    cells: Sequence[str],
    separator: str = ",",
    decimal: str | None = None,
    where: Callable[[int], str] = "Cell {}".format,
    advice: str = "",
) -> list[float]:
    """Read the cells of a table with this separator. `decimal` is "." or ",", if it is known.

    For messages, `where` names the cell at a position, and `advice` follows an ambiguous one.
    """
    if decimal is not None and decimal not in _MARKS:
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    texts = [cell if cell.isascii() else cell.translate(_PLAIN) for cell in cells]
    mark = decimal or _decimal_mark(texts, separator, where, advice)
    pattern = _PATTERNS[mark]
    to_python = str.maketrans({" ": None, "'": None, ".": None, ",": None} | {mark: "."})
    values = []
    for position, text in enumerate(texts):
        if not pattern.fullmatch(text):
            raise InputError(f"{where(position)}: {_fault(cells[position], mark)}")
        values.append(float(text.translate(to_python)))
        if math.isinf(values[-1]):
            raise InputError(f"{where(position)}: {text[:40]!r} is too large a number.")
    return values


def _decimal_mark(
    texts: Sequence[str], separator: str, where: Callable[[int], str], advice: str
) -> str:
    unsettled = []
    for position, text in enumerate(texts):
        if "." in text or "," in text:
            fits = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(fits) == 1:
                return fits[0]
            if fits:
                unsettled.append(position)
    with_comma = [position for position in unsettled if "," in texts[position]]
    # 1.250 is taken at face value, unless the table looks as if it came from a land of decimal
    # commas: semicolons between its cells, or tabs and some whole numbers.
    suspect = separator == ";" or (separator == "\t" and len(unsettled) < len(texts))
    if with_comma or (unsettled and suspect):
        position = (with_comma or unsettled)[0]
        text = texts[position]
        raise InputError(
            f"{where(position)}: {text!r} is ambiguous: it could be {re.sub('[.,]', '', text)} or "
            f"{text.replace(',', '.')}. Write it without a thousands separator, or with one "
            f"more decimal.{advice}"
        )
    return "."


def _fault(cell: str, mark: str) -> str:
    if not cell:
        return "the cell is blank."
    if any(pattern.fullmatch(cell.translate(_PLAIN)) for pattern in _PATTERNS.values()):
        return f"{cell[:40]!r} does not fit a table whose decimal mark is the {_MARKS[mark]}."
    return f"{cell[:40]!r} is not a number."
