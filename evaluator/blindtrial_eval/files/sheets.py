"""Tables as people save them: reading any of them, and writing CSV that is safe to open.

A table is UTF-8 text with commas, semicolons, tabs, bars or spaces between its cells. Titles and
`#` lines, empty rows, a repeated header and a pandas index column are set aside. Cells stay text,
so an id keeps its leading zeros; `Sheet.numbers` reads those that should be numbers.

>>> sheet = parse_sheet("Wind tunnel\\n\\nforce;start\\n0,5;fixed\\n1.200,25;random\\n")
>>> sheet.header, sheet.numbers(sheet.column("Force"))
(['force', 'start'], [0.5, 1200.25])
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.files import sheet_layout as layout
from blindtrial_eval.files.numerals import is_number, read_numbers
from blindtrial_eval.files.sheet_layout import Row, plain_name
from blindtrial_eval.files.workbooks import ZIP, workbook_text

__all__ = ["Row", "Sheet", "csv_text", "parse_sheet", "plain_name", "read_bytes", "read_sheet"]

MAX_BYTES = 128 * 2**20
MAX_COLUMNS = 2000
MAX_CELLS = 25_000_000

# A spreadsheet would run these as formulas, and we would skip the last as a comment.
_NEEDS_GUARD = re.compile(r"'*(\s*[=+\-@]|[\t\r#])")


@dataclass(frozen=True)
class Sheet:
    """Each row has a cell for each column. `index` holds a pandas index, if there was one."""

    source: str
    header: list[str]
    rows: list[Row]
    separator: str = ","
    index: list[str] | None = None
    row_word: str = "line"
    comments: Sequence[Row] = ()
    titles: Sequence[Row] = ()

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the table has, in any letter case."""
        known = [plain_name(name) for name in self.header]
        return next((known.index(n) for n in map(plain_name, names) if n in known), None)

    def column(self, name: str) -> int:
        found = self.header.index(name) if name in self.header else self.find(name)
        if found is None:
            raise InputError(f"{self.source} has no column {name!r}: {suggest(name, self.header)}")
        return found

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def where(self, row: Row, column: int | None = None) -> str:
        """A row's or a cell's place, for a message."""
        if column is None:
            return f"{self.source}, {self.row_word} {row.line}"
        named = column and row.cells[0] and not is_number(row.cells[0])
        label = f" ({row.cells[0][:40]!r})" if named else ""
        return f"{self.where(row)}{label}, column {self.header[column]!r}"

    def numbers(
        self, column: int, decimal: str | None = None, failures: Collection[str] = ()
    ) -> list[float]:
        """A column as finite numbers, but for the words of `failures`. A blank is an error."""

        def where(position: int) -> str:
            return self.where(self.rows[position], column)

        return read_numbers(self.cells(column), self.separator, decimal, where, failures=failures)


def read_sheet(path: str | Path, *, expect: Collection[str] = ()) -> Sheet:
    """Read a file. Names that you `expect` among its columns help to tell header from title.

    It may be a workbook, and `book.xlsx#Results` picks one of several sheets.
    """
    file, named, tab = re.sub(r"(\.xlsx|\.ods)#", "\\1\0", str(path)).partition("\0")
    content = read_bytes(file)
    if content.startswith(ZIP):
        text = workbook_text(content, file, tab if named else None, MAX_BYTES, MAX_CELLS)
        return parse_sheet(text, str(path), expect=expect, separator=",")
    return parse_sheet(content.decode(errors="surrogateescape"), str(path), expect=expect)


def read_bytes(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    return content


def parse_sheet(
    text: str, source: str = "The table", *, expect: Collection[str] = (), separator: str = ""
) -> Sheet:
    """Read text; messages call it `source`."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    if re.search(r"[\0\udc80-\udcff]", text):  # UTF-16, or bytes that could not be decoded
        raise InputError(f"{source} is not UTF-8 text: save it as 'CSV UTF-8'.")
    text = text.removeprefix("\ufeff")
    separator = separator or layout.find_separator(text)
    rows = layout.split_rows(text, separator, source)
    top = list(islice(rows, layout.SAMPLE_ROWS))
    if not top:
        raise InputError(f"{source} is empty.")
    at = layout.header_position(top, {plain_name(name) for name in expect}, separator)
    header = layout.uncommented(top[at].cells, separator)
    body = top[at + 1 :]
    if separator in " \t" and body and all(len(row.cells) == len(header) + 1 for row in body):
        header = ["", *header]  # R and pandas print no name above the rows' names.
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
    kept, comments = [], []
    for row in chain(body, rows):
        if layout.is_comment(row.cells, len(header), separator):
            comments.append(row)
        # Files that were put end to end repeat their header.
        elif [row.cells[0].removeprefix("\ufeff"), *row.cells[1:]] != top[at].cells:
            kept.append(_fit(row, len(header), source, separator))
        if len(kept) * len(header) > MAX_CELLS:
            raise InputError(f"{source} has more than the limit of {MAX_CELLS:,} cells.")
    names = [_unguard(name) for name in header]
    return _tidy(Sheet(source, names, kept, separator, comments=comments, titles=top[:at]))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text can run as a formula. Pass numbers as numbers, and None for a blank.

    An apostrophe goes before such text, and reading the table takes it off again.

    >>> print(csv_text(["team", "score"], [["=1+1", -2.5]]), end="")
    team,score
    '=1+1,-2.5
    """
    return "".join(",".join(map(_csv_cell, row)) + "\n" for row in chain([header], rows))


def _csv_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = f"'{value}" if _NEEDS_GUARD.match(value) else value
    # Quote every separator, since a spreadsheet may split on one that we did not choose.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;|\t\r\n]', text) else text


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell


def _fit(row: Row, width: int, source: str, separator: str) -> Row:
    found = len(row.cells)
    # Between spaces, nothing shows which cell was left out.
    if found > width or (found < width and separator == " "):
        hint = {
            ",": " Put quotes around a cell that holds a comma.",
            " ": " Put quotes around a cell that holds a space, and leave none blank.",
        }.get(separator, "")
        raise InputError(
            f"{source}, line {row.line} ({row.cells[0][:40]!r}): found {found} cells, "
            f"but the header names {width} columns.{hint}"
        )
    return Row(row.line, [_unguard(cell) for cell in row.cells] + [""] * (width - found))


def _tidy(sheet: Sheet) -> Sheet:
    """Set aside empty columns and a pandas index; refuse a name that is used twice."""
    header, rows, index = sheet.header, sheet.rows, None
    keep = [i for i, name in enumerate(header) if name or any(row.cells[i] for row in rows)]
    while len(keep) > 1 and re.fullmatch(r"(Unnamed: 0(\.\d+)?)?", header[keep[0]]):
        labels = [row.cells[keep[0]] for row in rows]
        if not all(label.isdecimal() for label in labels):
            break
        index, keep = labels, keep[1:]
    if len(keep) < len(header):
        header = [header[i] for i in keep]
        rows = [Row(row.line, [row.cells[i] for i in keep]) for row in rows]
    for name, uses in Counter(header).items():
        if uses > 1:
            which = f"named {name!r}" if name else "with no name"
            raise InputError(f"{sheet.source} has {uses} columns {which}.")
    return replace(sheet, header=header, rows=rows, index=index)
