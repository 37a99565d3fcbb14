"""Finds the layout of a table's text: its separator, its rows and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import NamedTuple
from unicodedata import normalize

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.numerals import is_number

# In order of preference. A space stands for any run of blanks, and "" for a single column.
_SEPARATORS = ("\t", ";", "|", ",", " ", "")
SAMPLE_ROWS = 200
# Excel may pad a row with empty cells, out to its last column.
_WIDEST_LINE = 16_384
# Excel's hint at the separator, and the fence around a block of Markdown.
_NO_ROW = re.compile(r"sep=.?|```\w*")


class Row(NamedTuple):
    """`line` counts from 1, as an editor does."""

    line: int
    cells: list[str]


def plain_name(name: str) -> str:
    """A column's name without the differences that people do not mean.

    >>> plain_name(" Student ID")
    'student_id'
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def split_rows(text: str, separator: str, source: str, trim: bool = True) -> Iterator[Row]:
    """The rows that hold anything. `trim` takes the empty cells off their ends."""
    lines: Iterable[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif separator == "|":
        # Markdown puts bars around a row, a rule under the header, and the best score in bold.
        lines = (re.sub(r"\*\*([^*|]+)\*\*", r"\1", line) for line in lines)
        lines = (re.sub(r"^[\s|:-]+$|^\s*\|", "", line) for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            if len(raw) > _WIDEST_LINE:
                raise csv.Error(f"it has {len(raw):,} cells, more than any table may")
            if reader.line_num > line and _swallows_rows(raw, reader.line_num - line):
                raise csv.Error("a quotation mark is never closed")
            # Names that look the same must be the same, or one team would become two.
            cells = [normalize("NFC", cell).replace("\u00a0", " ").strip() for cell in raw]
            while trim and cells and not cells[-1]:
                cells.pop()
            if any(cells) and not _NO_ROW.fullmatch(cells[0]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}.") from error


def _swallows_rows(cells: list[str], breaks: int) -> bool:
    """Whether a stray quotation mark ran on to the end of the text, or to the next quoted cell."""
    return cells[-1].count("\n") > breaks or any("\n" in c and c.endswith('"') for c in cells)


def find_separator(text: str) -> str:
    """The one that splits the most rows; blanks must also split them evenly."""
    sample = "".join(islice(io.StringIO(text[: 2**22], newline=None), SAMPLE_ROWS))

    def agreement(separator: str) -> int:
        rows = []
        with suppress(InputError):  # reading the table reports it, if this is its separator
            for row in split_rows(sample, separator, "", trim=False):
                rows.append(row.cells)
        if not separator:
            return sum(is_number(row[0]) or not re.search(r"[\t;|,\s]", row[0]) for row in rows)
        widths = Counter(len(uncommented(row, separator)) for row in rows)
        if separator == " ":
            # Blanks after another separator, or inside its cells, split nothing.
            if sum(any(cell[-1:] in ",;|" for cell in row) for row in rows) * 2 > len(rows):
                return 0
            return max((n for width, n in widths.items() if width > 1), default=0)
        return sum(n for width, n in widths.items() if width > 1)

    return max(_SEPARATORS, key=agreement)


def uncommented(cells: list[str], separator: str) -> list[str]:
    if not cells[0].startswith("#"):
        return cells
    first = cells[0].lstrip("#").strip()
    return [first, *cells[1:]] if first or separator != " " else cells[1:]


def is_comment(cells: list[str], width: int, separator: str) -> bool:
    """Below the header, `#1,0.5,0.7` is a row whose name starts with a hash, and so is `#1,,`."""
    first = cells[0]
    prose = len(cells) < width and (separator == " " or len(cells) == 1)
    return first.startswith("#") and (first[1:2] in " #" or (prose and not first[1].isdigit()))


def header_position(rows: list[Row], expected: set[str], separator: str) -> int:
    """The header is the likeliest row above the first row of numbers. It may be a `#` line."""
    table = [row.cells for row in rows]
    width = mode([len(cells) for cells in reversed(table) if cells[0][:1] != "#"] or [1])

    def known_names(cells: list[str]) -> int:
        return sum(plain_name(cell.lstrip("#")) in expected for cell in cells)

    def is_data(cells: list[str]) -> bool:
        mostly_numbers = len(cells) >= width and 2 * sum(map(is_number, cells)) >= len(cells)
        return mostly_numbers and cells[0][:1] not in "#" and not known_names(cells)

    # A title such as "Class list,2027" looks like data, but not with a sure header below it.
    sure = next((i for i, cells in enumerate(table[:10]) if known_names(cells) > 1), 0)
    end = next((i for i in range(sure, len(table)) if is_data(table[i])), len(table))

    def likelihood(i: int) -> tuple[int, ...]:
        first, *others = cells = table[i]
        plain = not first.startswith("#")
        # "run,812,790" holds the scores of a task called run.
        scores = others and plain_name(first) != "trial" and all(map(is_number, others))
        names = 0 if scores else known_names(cells)
        if len(uncommented(cells, separator)) < width:
            # It must not pass for a title, or a row would be lost. Between blanks, words are cells.
            return 0, names > 1 and plain and separator != " ", False, bool(others), i
        # Take the first of equals, unless those before it could be titles.
        titled = not plain or (width == 1 and end < len(table))
        return names, False, True, plain, i if titled else -i

    return max(range(end), key=likelihood, default=0)
