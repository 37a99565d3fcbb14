"""Finds teams and runs by part of a name, whatever its letter case."""

from typing import Any

from sqlalchemy import ColumnElement, exists, or_
from sqlalchemy.orm import QueryableAttribute

from blindtrial_eval.tables.roster import fold
from blindtrial_server.store.tables import JobRow, PersonRow, RunRow, SubmissionRow, TeamRow


def team_matches(text: str, by_people: bool) -> ColumnElement[bool]:
    """By its name or pseudonym and, for those who may see them, by its people's details."""
    team = _any_holds(text, TeamRow.folded_name, TeamRow.pseudonym)
    return team | TeamRow.people.any(person_matches(text)) if by_people else team


def person_matches(text: str) -> ColumnElement[bool]:
    # SQLite knows the cases of ASCII letters only, so a name is also tried as it was typed.
    as_typed = PersonRow.name.icontains(_storable(text.strip()), autoescape=True)
    details = PersonRow.folded_id, PersonRow.name, PersonRow.email, PersonRow.login
    return _any_holds(text, *details) | as_typed


def _any_holds(text: str, *columns: QueryableAttribute[Any]) -> ColumnElement[bool]:
    return or_(*(column.icontains(_storable(fold(text)), autoescape=True) for column in columns))


def run_matches(text: str, by_people: bool) -> ColumnElement[bool]:
    """By its team, its file or the start of its id. The query is joined to the runs' teams."""
    wanted = _storable(fold(text))
    named = SubmissionRow.name.icontains(wanted, autoescape=True)
    file = exists().where(JobRow.run_id == RunRow.id, JobRow.submission.has(named))
    return team_matches(text, by_people) | file | RunRow.id.startswith(wanted, autoescape=True)


def _storable(text: str) -> str:
    # PostgreSQL refuses text with a NUL in it, and no name is this long.
    return text.replace("\0", " ")[:200]
