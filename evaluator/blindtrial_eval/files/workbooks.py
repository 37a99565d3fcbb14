"""Turns a sheet of an .xlsx or .ods workbook into CSV, so that it is read as any table is."""

import csv
import io
import re
import zipfile

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.files.zips import refusing_damage

ZIP = b"PK\x03\x04"


def workbook_text(
    content: bytes, source: str, name: str | None, max_bytes: int, max_cells: int
) -> str:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _check_size(content, source, max_bytes, max_cells)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if name is not None and name not in book.sheet_names:
            raise InputError(f"{source} has no sheet {name!r}: {suggest(name, book.sheet_names)}")
        filled = [name] if name else [own for own in shown if book.get_sheet_by_name(own).end]
        if len(filled) > 1:
            choices = ", ".join(repr(f"{source}#{own}") for own in filled)
            raise InputError(f"{source} has {len(filled)} sheets. Name one of {choices}.")
        rows = book.get_sheet_by_name(filled[0]).to_python(skip_empty_area=False) if filled else []
    except CalamineError as error:
        raise InputError(f"{source} is no .xlsx or .ods workbook: {error!s:.200}.") from None
    text = io.StringIO()
    # A workbook keeps every number as a float, ids too.
    csv.writer(text).writerows(
        [int(x) if isinstance(x, float) and x.is_integer() else x for x in row] for row in rows
    )
    return text.getvalue()


def _check_size(content: bytes, source: str, max_bytes: int, max_cells: int) -> None:
    """The library lays out every cell up to the farthest, so one stray cell can fill the memory."""
    with refusing_damage(f"{source} is damaged"), zipfile.ZipFile(io.BytesIO(content)) as book:
        if sum(member.file_size for member in book.infolist()) > 4 * max_bytes:
            raise InputError(f"{source} unpacks to over the limit of {max_bytes // 2**18} MB.")
        for member in filter(re.compile(r"xl/worksheets/[^/]*\.xml").match, book.namelist()):
            width = height = 0
            for cell in re.finditer(rb'c r="([A-Z]{1,9})(\d{1,12})"[^>/]*>', book.read(member)):
                column = sum(26**i * (letter - 64) for i, letter in enumerate(cell[1][::-1]))
                width, height = max(width, column), max(height, int(cell[2]))
            if width * height > max_cells:
                raise InputError(f"{source} spans more than the limit of {max_cells:,} cells.")
