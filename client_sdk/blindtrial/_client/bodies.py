"""Turns what a user has, such as a competition file or a roster, into a request's JSON."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from blindtrial_envs.errors import InputError, SpecError

FilePath = str | os.PathLike[str]


def time_body(time: str | date | None) -> str | None:
    return time.isoformat() if isinstance(time, date) else time


def names_body(names: Iterable[str]) -> list[str]:
    """One name may be given bare."""
    return [names] if isinstance(names, str) else list(names)


def competition_body(competition: FilePath | Mapping[str, Any]) -> Any:
    """The server judges it, since only the server knows which domains it has.

    Dates become text, and so do NaN and infinity, which it then refuses at their place.
    """
    import pydantic_core

    from blindtrial_envs.gym.finding import NOT_FOR_A_SERVER
    from blindtrial_eval.spec.reading import read_structure
    from blindtrial_eval.spec.runtime_files import with_local_files

    if isinstance(competition, Mapping):
        written = with_local_files(competition)
    else:
        written = read_structure(competition)
    tasks = written.get("tasks")
    for i, task in enumerate(tasks if isinstance(tasks, list) else ()):
        if isinstance(task, Mapping) and callable(task.get("domain")):
            raise SpecError({f"tasks[{i}].domain": NOT_FOR_A_SERVER})
    try:
        return json.loads(pydantic_core.to_json(written, inf_nan_mode="strings"))
    except ValueError as error:
        raise InputError(f"The competition cannot be sent as JSON: {error}") from error


def roster_body(roster: FilePath | Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows meet the same checks as a file, so a NaN from pandas cannot become a team's name.

    >>> roster_body([{"ID": 7, "Group": "Owls", "email": "ada@example.org"}])
    {'students': [{'student_id': '7', 'team': 'Owls', 'email': 'ada@example.org'}]}
    """
    from blindtrial_eval.files.sheet_layout import Row
    from blindtrial_eval.files.sheets import Sheet, read_sheet
    from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of

    if isinstance(roster, str | os.PathLike):
        sheet = read_sheet(os.fspath(roster), expect=ROSTER_COLUMNS)
    else:
        records = list(roster)
        if not records or not all(isinstance(record, Mapping) for record in records):
            raise InputError('A roster is a file, or rows like {"student_id": "7", "team": "A"}.')
        rows = [
            Row(number, [_cell(record.get(key)) for key in records[0]])
            for number, record in enumerate(records, 1)
        ]
        sheet = Sheet("The roster", list(map(str, records[0])), rows, row_word="row")
    return {"students": [student.model_dump(exclude_none=True) for student in roster_of(sheet)]}


def _cell(value: object) -> str:
    return "" if value is None else str(value).strip()
