"""A class list, as a spreadsheet saves it: a row for each student, with their id and team.

>>> from blindtrial_eval.files.sheets import parse_sheet
>>> roster_of(parse_sheet("Student ID;Group\\n007;Owls\\n", expect=ROSTER_COLUMNS))
[Student(student_id='007', team='Owls')]
"""

import re
import unicodedata

from pydantic import ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Sheet
from blindtrial_eval.spec.fields import Name, Section, problems_of

MAX_STUDENTS = 20_000

# In order of preference.
_ID_COLUMNS = (
    *("student_id", "studentid", "student_number", "student_no", "student_#", "id_number"),
    *("id", "student", "user_id"),
)
_TEAM_COLUMNS = (
    *("team", "team_name", "group", "group_name", "groups"),
    *("team_id", "team_number", "team_#", "group_id", "group_number", "group_#"),
)
ROSTER_COLUMNS = *_ID_COLUMNS, *_TEAM_COLUMNS

# What a spreadsheet makes of a long number. Its last digits are gone.
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
# Read as a name, one of these would give one token to all who have no team yet.
_PLACEHOLDER = re.compile(
    r"[-–—?]+|n/?a|<na>|nan|none|null|tb[acd]|unassigned|no (team|group)|#n/a|#[a-z/0]+[!?]",
    re.IGNORECASE,
)


class Student(Section):
    student_id: Name
    team: Name


def fold(name: str) -> str:
    """Names that would look the same on a board are the same name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def roster_of(sheet: Sheet) -> list[Student]:
    """Read the sheet with `expect=ROSTER_COLUMNS`. Other columns are ignored."""
    columns = {"student_id": _column(sheet, _ID_COLUMNS), "team": _column(sheet, _TEAM_COLUMNS)}
    if not 0 < len(sheet.rows) <= MAX_STUDENTS:
        raise InputError(
            f"{sheet.source} lists {len(sheet.rows):,} students; expected 1 to {MAX_STUDENTS:,}."
        )
    _check_layout(sheet, columns["team"])
    students: dict[str, tuple[int, Student]] = {}
    for row in sheet.rows:
        cells = {key: row.cells[column] for key, column in columns.items()}
        for key, cell in cells.items():
            if fault := _fault_in(key, cell):
                raise InputError(f"{sheet.where(row, columns[key])}: {fault}.")
        try:
            student = Student(**cells)
        except ValidationError as error:
            key, fault = problems_of(error.errors()).popitem()
            raise InputError(f"{sheet.where(row, columns[key])}: {fault}.") from None
        line, first = students.setdefault(fold(student.student_id), (row.line, student))
        if fold(first.team) != fold(student.team):
            raise InputError(
                f"{sheet.source}: {student.student_id!r} is in {first.team!r} on line {line} "
                f"and in {student.team!r} on line {row.line}. A student has one team."
            )
    return [student for _, student in students.values()]


def _column(sheet: Sheet, names: tuple[str, ...]) -> int:
    found = sheet.find(*names)
    if found is None:
        raise InputError(
            f"{sheet.source} has no column {names[0]!r}. A roster starts with the header "
            f"student_id,team; this one starts with {','.join(sheet.header)!r:.120}."
        )
    return found


def _check_layout(sheet: Sheet, team: int) -> None:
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
