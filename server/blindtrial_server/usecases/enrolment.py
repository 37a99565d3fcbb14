"""How teams come in: a whole class from its roster, or each by itself with an invite code."""

import re
import secrets
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import Section
from blindtrial_eval.tables.roster import MAX_STUDENTS, Student, fold
from blindtrial_server import clock
from blindtrial_server.contest.callers import hash_token
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.teams import MAX_TEAMS, new_team, teams_by_name
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, InviteRow, StudentRow
from blindtrial_server.usecases.teams import NewTeam, TeamToken
from blindtrial_server.usecases.user import User

# An invite code is twenty of these, or 99 bits.
# None is easily taken for another when copied from a slide.
_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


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
    """All of it or none. Repeating it adds only the new; students that it leaves out stay."""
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


class InviteLimit(Section):
    max_teams: Annotated[int, Field(ge=1, le=MAX_TEAMS)] | None = None


class Joining(NewTeam):
    code: Annotated[str, Field(max_length=200)]


class InviteView(BaseModel):
    id: int
    teams: int = Field(description="How many have joined with it.")
    max_teams: int | None
    created_at: datetime
    revoked_at: datetime | None


class NewInvite(InviteView):
    code: str = Field(description="Shown only now: the server keeps a hash.")


def create_invite(user: User, slug: str, max_teams: int | None) -> NewInvite:
    with user.as_organizer().locking(slug) as (session, competition):
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
        invite = InviteRow(
            competition_id=competition.id, code_hash=_code_hash(code), max_teams=max_teams
        )
        session.add(invite)
        session.flush()
        user.audit(session, "invite", competition, invite=invite.id, max_teams=max_teams)
        return invite.view(NewInvite, code=code)


def list_invites(user: User, slug: str, span: Span) -> Page[InviteView]:
    with user.as_organizer().reading(slug) as (session, competition):
        invites = select(InviteRow).filter_by(competition_id=competition.id).order_by(InviteRow.id)
        return page_of(session, invites, span, lambda row: row.view(InviteView))


def revoke_invite(user: User, slug: str, invite_id: int) -> InviteView:
    """Teams that have joined with it stay."""
    with user.as_organizer().locking(slug) as (session, competition):
        invite = session.get(InviteRow, invite_id) if 0 < invite_id < 2**31 else None
        if invite is None or invite.competition_id != competition.id:
            raise refusal(404, "invite_not_found", f"{slug} has no invite {invite_id}.")
        if invite.revoked_at is None:
            invite.revoked_at = clock.now()
            user.audit(session, "revoke_invite", competition, invite=invite.id)
        return invite.view(InviteView)


def join(user: User, slug: str, code: str, name: str) -> TeamToken:
    """Anyone with a code may add a team."""
    with user.locking(slug) as (session, competition):
        invites = select(InviteRow).filter_by(competition_id=competition.id)
        invite = session.scalar(invites.filter_by(code_hash=_code_hash(code)))
        if invite is None:
            message = f"That is not an invite code of {slug}. Check it for a typo."
            raise refusal(403, "invite_unknown", message)
        if invite.revoked_at or invite.teams == invite.max_teams:
            why = "has been revoked" if invite.revoked_at else "is used up"
            raise refusal(403, "invite_ended", f"That invite code {why}. Ask an organizer.")
        if window(competition, "test").has_closed:
            raise refusal(409, "stage_closed", f"{slug} has closed.")
        _, token = new_team(session, competition, name)
        invite.teams += 1
        return TeamToken(name=name, token=token)


def _code_hash(code: str) -> str:
    return hash_token(re.sub("[^0-9A-Z]", "", code.upper()))
