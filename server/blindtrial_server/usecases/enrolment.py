"""How teams come in: a whole class from its roster, or each by itself with an invite code."""

import re
import secrets
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import Section, Slug
from blindtrial_eval.tables.roster import MAX_STUDENTS, Student, fold
from blindtrial_server import clock
from blindtrial_server.contest.callers import give_token, hash_token
from blindtrial_server.contest.people import people_of, place, still_open
from blindtrial_server.contest.pseudonyms import new_pseudonym
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.teams import MAX_TEAMS, SeriesTeams, new_team
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import InviteRow, PersonRow, SeriesRow, SeriesTeamRow
from blindtrial_server.usecases.access import CutOff, changing_access
from blindtrial_server.usecases.teams import NewTeam, TeamToken
from blindtrial_server.usecases.user import User

# An invite code is twenty of these, or 99 bits.
# None is easily taken for another when copied from a slide.
_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


class Counting(Section):
    also: Annotated[list[Slug], Field(max_length=100)] = Field(
        default_factory=list,
        description="Assignments that have closed, but in which the change should count too.",
    )


class Roster(Counting):
    students: Annotated[list[Student], Field(min_length=1, max_length=MAX_STUDENTS)]
    solo: bool = Field(default=False, description="Give everyone who has no team one of their own.")


class RosterTeam(BaseModel):
    name: str
    students: list[str] = Field(description="Those in this roster.")
    token: str | None = Field(description="Null for a team that already had one.")
    token_id: str = Field(description="The first 16 hex digits of its token's SHA-256.")


class RosterPerson(BaseModel):
    student_id: str
    name: str | None
    email: str | None
    team: str
    token: str | None = Field(description="Their own. Null for someone who already had one.")
    token_id: str = Field(description="The first 16 hex digits of their token's SHA-256.")


class Move(BaseModel):
    student_id: str
    left: str
    joined: str


class Enrolment(BaseModel):
    teams: list[RosterTeam]
    people: list[RosterPerson] = Field(description="Those in this roster who have a team.")
    without_team: list[str] = Field(description="The rest of it. They have no token.")
    new_students: int
    moved: list[Move]
    shared_tokens: list[str] = Field(
        description="Teams whose token is known to someone who has just left them. Reset these."
    )


def import_roster(user: User, slug: str, roster: Roster) -> Enrolment:
    """All of it or none. Repeating it adds only the new; students that it leaves out stay."""
    with changing_access(user.as_organizer(), slug) as (session, competition, cut_off):
        enrolling = _Enrolling(session, competition.series, roster, cut_off)
        # Everything is read by now, and a flush for each student would be slow.
        with session.no_autoflush:
            for student in _each_once(roster.students):
                enrolling.add(student)
        done = enrolling.done
        if done.new_students or done.moved or roster.also or any(x.token for x in done.people):
            added = [team.name for team in done.teams if team.token]
            about = {"new_teams": added, "new_students": done.new_students}
            changes = {"moved": done.moved or None, "also": roster.also or None}
            user.audit(session, "import_roster", competition, **about, **changes)
        return done


class _Enrolling:
    """One import under way. `done` says what it has done so far."""

    def __init__(
        self, session: Session, series: SeriesRow, roster: Roster, cut_off: CutOff
    ) -> None:
        self._session, self._series, self._cut_off = session, series, cut_off
        self._solo, self._counting = roster.solo, still_open(series, roster.also)
        self._teams = SeriesTeams(session, series)
        people = session.scalars(people_of(series).options(selectinload(PersonRow.teams))).all()
        self._people = {person.folded_id: person for person in people}
        self._by_email = {fold(person.email): person for person in people if person.email}
        self._by_canvas_id = {person.canvas_id: person for person in people if person.canvas_id}
        self._listed: dict[str, RosterTeam] = {}
        _refuse_lost_zeros(roster.students, self._people)
        self.done = Enrolment(
            teams=[], people=[], without_team=[], new_students=0, moved=[], shared_tokens=[]
        )

    def add(self, student: Student) -> None:
        person = self._find(student) or self._new_person(student.student_id)
        for detail in ("name", "email", "login", "canvas_id"):
            setattr(person, detail, getattr(student, detail) or getattr(person, detail))
        old = person.series_team
        name = student.team or (old.name if old else None)
        if name is None and not self._solo:
            return self.done.without_team.append(person.student_id)
        # A name or an id as a team's name would be on the board for all to see.
        team, listed = self._team(name or new_pseudonym(self._teams.taken))
        if old and old is not team:
            self._cut_off(old)
            move = Move(student_id=person.student_id, left=old.name, joined=team.name)
            self.done.moved.append(move)
            if person.knows_team_token:
                self.done.shared_tokens.append(old.name)
        place(person, team, self._counting)
        # Those whom 0.1.0 enrolled go on with their team's token for as long as they stay in it.
        token = None if person.token_hash or old is team else give_token(person)
        token_id = _token_id(person) or listed.token_id
        listed.students.append(person.student_id)
        about = {"team": team.name, "token": token, "token_id": token_id}
        self.done.people.append(person.view(RosterPerson, **about))

    def _find(self, student: Student) -> PersonRow | None:
        """Two exports of one class need not identify a student by the same column."""
        key = fold(student.student_id)
        return (
            self._people.get(key)
            or self._by_canvas_id.get(student.canvas_id or "")
            or self._by_email.get(key)
            or self._people.get(fold(student.email or ""))
        )

    def _new_person(self, student_id: str) -> PersonRow:
        if len(self._people) >= MAX_STUDENTS:
            raise InputError(f"A competition has at most {MAX_STUDENTS:,} students.")
        person = PersonRow(series=self._series, student_id=student_id, folded_id=fold(student_id))
        self._session.add(person)
        self._people[person.folded_id] = person
        self.done.new_students += 1
        return person

    def _team(self, name: str) -> tuple[SeriesTeamRow, RosterTeam]:
        team, token = self._teams.find(name), None
        if team is None or team.token_hash is None:
            team, token = self._teams.add(team.name if team else name, or_bring_back=True)
        if team.folded_name not in self._listed:
            listed = RosterTeam(name=team.name, students=[], token=token, token_id=_token_id(team))
            self._listed[team.folded_name] = listed
            self.done.teams.append(listed)
        return team, self._listed[team.folded_name]


def _token_id(holder: SeriesTeamRow | PersonRow) -> str:
    return (holder.token_hash or "")[:16]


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
        if fold(first.team or "") != fold(student.team or ""):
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
    with user.locking_series(slug) as (session, competition):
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
