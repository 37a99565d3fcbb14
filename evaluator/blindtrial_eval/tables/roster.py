"""A class list, from a spreadsheet, Canvas or Moodle: a row for each student.

>>> from blindtrial_eval.files.sheets import parse_sheet
>>> [student] = roster_of(parse_sheet("Student ID;Group\\n007;Owls\\n", expect=ROSTER_COLUMNS))
>>> student.student_id, student.team
('007', 'Owls')
"""

import re
import unicodedata
from collections import Counter

from pydantic import Field, ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Row, Sheet
from blindtrial_eval.spec.fields import Name, Section, Title, problems_of
from blindtrial_eval.tables.roster_formats import (
    CANVAS_GRADEBOOK,
    FIRST_NAME,
    LAST_NAME,
    MOODLE,
    PLAIN,
    ROSTER_COLUMNS,
    RosterFormat,
    format_of,
)

__all__ = ["MAX_STUDENTS", "ROSTER_COLUMNS", "Student", "fold", "roster_of"]

MAX_STUDENTS = 20_000
# Of the file of tokens that an import gives, in a browser or by the command.
TOKEN_COLUMNS = "student_id", "team", "token", "name", "email"

# What a spreadsheet makes of a long number. Its last digits are gone.
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
# Read as a name, one of these would give one token to all who have no team yet.
_PLACEHOLDER = re.compile(
    r"[-–—?]+|n/?a|<na>|nan|none|null|tb[acd]|unassigned|no (team|group)|#n/a|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_DETAILS = "name", "email", "login", "canvas_id"
_CANVAS_DUMMY = "Student, Test", "Test Student"
_ONE_GROUPING = "In Moodle, choose the teams' grouping under Groups, Overview, and download that."


class Student(Section):
    student_id: Name
    team: Name | None = Field(default=None, description="Null leaves them where they are.")
    name: Title | None = None
    email: Title | None = None
    login: Title | None = None
    canvas_id: Name | None = None


def fold(name: str) -> str:
    """Names that would look the same on a board are the same name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def roster_of(sheet: Sheet) -> list[Student]:
    """Read the sheet with `expect=ROSTER_COLUMNS`. Columns that we do not know are ignored."""
    form = format_of(sheet)
    columns = _Columns(sheet, form)
    _check_layout(sheet, columns.team)
    rows = [row for row in sheet.rows if columns.is_student(row)]
    if not 0 < len(rows) <= MAX_STUDENTS:
        raise InputError(
            f"{sheet.source} lists {len(rows):,} students; expected 1 to {MAX_STUDENTS:,}."
        )
    students: dict[str, tuple[int, Student]] = {}
    for row in rows:
        student = columns.read(row)
        line, first = students.setdefault(fold(student.student_id), (row.line, student))
        if fold(first.team or "") != fold(student.team or ""):
            raise InputError(
                f"{sheet.source}: {student.student_id!r} is in {first.team!r} on line {line} "
                f"and in {student.team!r} on line {row.line}. A student has one team."
                + (f" {_ONE_GROUPING}" if form is MOODLE else "")
            )
    if form is MOODLE:
        _refuse_several_groups(sheet, list(students.values()))
    return [student for _, student in students.values()]


class _Columns:
    """An export may lack teams, and some students' ids. A table that a person typed may not."""

    def __init__(self, sheet: Sheet, form: RosterFormat) -> None:
        self._sheet, self._form = sheet, form
        if form is PLAIN:
            self._ids = [_column(sheet, form.student_id)]
            self.team: int | None = _column(sheet, form.team)
        else:
            self._ids = [i for name in form.student_id if (i := sheet.find(name)) is not None]
            self.team = sheet.find(*form.team)
        found = {key: sheet.find(*getattr(form, key)) for key in _DETAILS}
        self._details = {key: i for key, i in found.items() if i is not None}
        parts = sheet.find(*FIRST_NAME), sheet.find(*LAST_NAME)
        self._name_parts = [i for i in parts if i is not None]

    def is_student(self, row: Row) -> bool:
        """Exports also have rows for empty groups, for the points possible and for a dummy."""
        if self._form is PLAIN:
            return True
        named = any(row.cells[i] for i in self._name_parts)
        if self._form is CANVAS_GRADEBOOK and row.cells[self._details["name"]] in _CANVAS_DUMMY:
            return False
        return named or any(row.cells[i] for i in self._ids)

    def read(self, row: Row) -> Student:
        places = {"student_id": next((i for i in self._ids if row.cells[i]), self._ids[0])}
        if self.team is not None:
            team = row.cells[self.team]
            if self._form is PLAIN or (team and not _PLACEHOLDER.fullmatch(team)):
                places["team"] = self.team
        for key, column in places.items():
            if fault := _fault_in(key, row.cells[column]):
                raise InputError(f"{self._sheet.where(row, column)}: {fault}.")
        for key, column in self._details.items():
            if row.cells[column] and not _PLACEHOLDER.fullmatch(row.cells[column]):
                places[key] = column
        cells = {key: row.cells[column] for key, column in places.items()}
        for key in ("student_id", "canvas_id") if self._form is not PLAIN else ():
            if re.fullmatch(r"\d+\.0", cells.get(key, "")):
                fault = f"the id was rewritten as {cells[key]}; import the export as it came"
                raise InputError(f"{self._sheet.where(row, places[key])}: {fault}.")
        if name := " ".join(row.cells[i] for i in self._name_parts).strip():
            places["name"], cells["name"] = self._name_parts[0], name
        # Canvas's groups have no column of addresses, but many schools sign in with them.
        if "@" in cells.get("login", "") and "email" not in self._details:
            places["email"], cells["email"] = places["login"], cells["login"]
        try:
            return Student(**cells)
        except ValidationError as error:
            key, fault = problems_of(error.errors()).popitem()
            raise InputError(f"{self._sheet.where(row, places[key])}: {fault}.") from None


def _refuse_several_groups(sheet: Sheet, students: list[tuple[int, Student]]) -> None:
    """Moodle joins a student's groups with commas, but one group's name may hold a comma too."""
    cells = {student.team: line for line, student in reversed(students) if student.team}
    uses = Counter(part for cell in cells for part in set(cell.split(", ")))
    for cell, line in sorted(cells.items(), key=lambda item: item[1]):
        if ", " in cell and any(uses[part] > 1 for part in cell.split(", ")):
            raise InputError(
                f"{sheet.source}, line {line}: {cell!r} names several groups, and a student has "
                f"one team. {_ONE_GROUPING}"
            )


def _column(sheet: Sheet, names: tuple[str, ...]) -> int:
    found = sheet.find(*names)
    if found is None:
        raise InputError(
            f"{sheet.source} has no column {names[0]!r}. A roster starts with the header "
            f"student_id,team; this one starts with {','.join(sheet.header)!r:.120}."
        )
    return found


def _check_layout(sheet: Sheet, team: int | None) -> None:
    if sheet.separator == " " and (sheet.index is not None or not sheet.header[0]):
        raise InputError(
            f"{sheet.source} has rows with more words than its header. "
            "Put commas between the cells, since a name may hold a space."
        )
    for row in sheet.comments:
        if team == 0 and row.cells[1:] and re.fullmatch(r"#\s*\d+", row.cells[0]):
            raise InputError(
                f"{sheet.where(row, team)}: {row.cells[0]!r} could be a team or a comment. "
                "Take out the space, or remove the row."
            )


def _fault_in(key: str, cell: str) -> str | None:
    if not cell or _PLACEHOLDER.fullmatch(cell):
        blank = f"{cell!r} looks like a blank" if cell else "is blank"
        return f"{blank}; give every student an id and a team, or remove the row"
    if key == "student_id" and _ROUNDED.fullmatch(cell):
        return f"a spreadsheet has rounded this id to {cell}; format the column as text"
    if key == "student_id" and re.fullmatch(r"\w*\d\w*( ?[,;&] ?\w*\d\w*)+", cell):
        return f"{cell[:40]!r} is not one id; give each student a row, with their id as text"
    return None
