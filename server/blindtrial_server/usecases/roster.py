"""Enrols a class. One transaction takes all of it or none, and repeating it adds only the new."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import Section
from blindtrial_eval.tables.roster import MAX_STUDENTS, Student, fold
from blindtrial_server.contest.teams import new_team, teams_by_name
from blindtrial_server.store.tables import CompetitionRow, StudentRow
from blindtrial_server.usecases.user import User


class Roster(Section):
    students: Annotated[list[Student], Field(min_length=1, max_length=MAX_STUDENTS)]


class RosterTeam(BaseModel):
    name: str
    students: list[str] = Field(description="Those in this roster.")
    token: str | None = Field(description="Null for a team that already had one.")
    token_id: str = Field(description="The first 16 hex digits of its token's SHA-256.")


class Move(BaseModel):
    student_id: str
    left: str
    joined: str


class Enrolment(BaseModel):
    teams: list[RosterTeam]
    new_students: int
    moved: list[Move]


def import_roster(user: User, slug: str, roster: Roster) -> Enrolment:
    """Students that the roster leaves out stay."""
    with user.as_organizer().locking(slug) as (session, competition):
        done = _enrol(session, competition, roster.students)
        if done.new_students or done.moved:
            added = [team.name for team in done.teams if team.token]
            about = {"new_teams": added, "new_students": done.new_students}
            user.audit(session, "import_roster", competition, **about, moved=done.moved or None)
        return done


def _enrol(session: Session, competition: CompetitionRow, roster: Sequence[Student]) -> Enrolment:
    teams = teams_by_name(session, competition)
    enrolled = select(StudentRow).filter_by(competition_id=competition.id)
    students = {row.folded_id: row for row in session.scalars(enrolled)}
    _refuse_lost_zeros(roster, students)
    before, listed, moved = len(students), dict[str, RosterTeam](), []
    for student in _each_once(roster):
        key, folded_id, token = fold(student.team), fold(student.student_id), None
        if key not in teams:
            teams[key], token = new_team(session, competition, student.team)
        team = teams[key]
        if key not in listed:
            listed[key] = RosterTeam(
                name=team.name, students=[], token=token, token_id=(team.token_hash or "")[:16]
            )
        if (row := students.get(folded_id)) is None:
            row = students[folded_id] = StudentRow(
                competition_id=competition.id, student_id=student.student_id, folded_id=folded_id
            )
        elif row.team is not team:
            moved.append(Move(student_id=row.student_id, left=row.team.name, joined=team.name))
        row.team = team
        session.add(row)
        listed[key].students.append(row.student_id)
    if len(students) > MAX_STUDENTS:
        raise InputError(f"A competition has at most {MAX_STUDENTS:,} students.")
    return Enrolment(teams=list(listed.values()), new_students=len(students) - before, moved=moved)


def _refuse_lost_zeros(roster: Sequence[Student], enrolled: Collection[str]) -> None:
    """A spreadsheet saves 007 as 7, which would enrol the class a second time."""
    listed = {fold(student.student_id) for student in roster}
    for old in enrolled:
        new = old.lstrip("0")
        if old.isdecimal() and old not in listed and new in listed and new not in enrolled:
            raise InputError(
                f"The roster lists {new!r}, and {old!r} is enrolled. A spreadsheet may have "
                "dropped the leading zeros: format the column as text, and put them back."
            )


def _each_once(roster: Sequence[Student]) -> list[Student]:
    students: dict[str, Student] = {}
    for student in roster:
        first = students.setdefault(fold(student.student_id), student)
        if fold(first.team) != fold(student.team):
            raise InputError(
                f"{student.student_id!r} is listed in both {first.team!r} and {student.team!r}."
            )
    return list(students.values())
