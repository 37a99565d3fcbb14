"""The people of a series: listing them, and moving, removing or erasing one."""

import re
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.spec.fields import Name
from blindtrial_server.contest.callers import give_token
from blindtrial_server.contest.people import find_person, people_of, place, still_open
from blindtrial_server.contest.search import person_matches
from blindtrial_server.contest.teams import find_team, present_team
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import AuditRow, PersonRow
from blindtrial_server.usecases.access import changing_access
from blindtrial_server.usecases.enrolment import Counting
from blindtrial_server.usecases.teams import PersonToken
from blindtrial_server.usecases.user import User

_ERASED = "(erased)"


class NewPlace(Counting):
    team: Name


class PersonView(BaseModel):
    student_id: str
    name: str | None
    email: str | None
    team: str | None = Field(description="Null if they have none, and so have no access.")
    teams: dict[str, str] = Field(description="By competition, the team whose result is theirs.")


class PlacedPerson(PersonView):
    token: str | None = Field(description="Null unless they are given a new one.")
    shared_token: str | None = Field(
        description="The team that they left, if 0.1.0 gave them its token. Reset that team."
    )


def list_people(user: User, slug: str, span: Span, search: str = "") -> Page[PersonView]:
    with user.as_organizer().reading(slug) as (session, competition):
        related = map(selectinload, (PersonRow.teams, PersonRow.series_team))
        people = people_of(competition.series).options(*related)
        return page_of(session, people.where(person_matches(search)), span, _view)


def get_person(user: User, slug: str, student_id: str) -> PersonView:
    with user.as_organizer().reading(slug) as (session, competition):
        return _view(find_person(session, competition.series, student_id))


def move_person(user: User, slug: str, student_id: str, wanted: NewPlace) -> PlacedPerson:
    """Their token acts for the new team from now on."""
    with changing_access(user.as_organizer(), slug) as (session, competition, cut_off):
        person = find_person(session, competition.series, student_id)
        old, new = person.series_team, present_team(find_team(session, competition, wanted.team))
        shared = _shared_token(person) if old is not new else None
        if old and old is not new:
            cut_off(old)
        if old is not new or wanted.also:
            move = {"left": old and old.name, "joined": new.name, "also": wanted.also or None}
            user.audit(session, "move_person", competition, student_id=person.student_id, **move)
        place(person, new, still_open(competition.series, wanted.also))
        token = None if person.token_hash else give_token(person)
        return PlacedPerson(**dict(_view(person)), token=token, shared_token=shared)


def remove_person(user: User, slug: str, student_id: str) -> PlacedPerson:
    """They keep their place in the gradebooks of a series' assignments that have closed."""
    with changing_access(user.as_organizer(), slug) as (session, competition, cut_off):
        person = find_person(session, competition.series, student_id)
        shared = _shared_token(person)
        if team := person.series_team:
            cut_off(team)
            place(person, None, still_open(competition.series))
            about = {"student_id": person.student_id, "team": team.name}
            user.audit(session, "remove_person", competition, **about)
        return PlacedPerson(**dict(_view(person)), token=None, shared_token=shared)


def _shared_token(person: PersonRow) -> str | None:
    return person.series_team.name if person.series_team and person.knows_team_token else None


def reset_person_token(user: User, slug: str, student_id: str) -> PersonToken:
    with changing_access(user.as_organizer(), slug) as (session, competition, cut_off):
        person = find_person(session, competition.series, student_id)
        if person.series_team is None:
            message = f"{person.student_id} has no team. Moving them into one gives them a token."
            raise refusal(409, "no_team", message)
        cut_off(person.series_team)
        user.audit(session, "reset_token", competition, student_id=person.student_id)
        return PersonToken(student_id=person.student_id, token=give_token(person))


def erase_person(user: User, slug: str, student_id: str) -> None:
    """Forget them for good. Boards and bundles name only teams, so none changes."""
    with changing_access(user.as_organizer(), slug) as (session, competition, cut_off):
        person = find_person(session, competition.series, student_id)
        if person.series_team:
            cut_off(person.series_team)
        _erase_from_audit_log(session, person)
        session.delete(person)
        user.audit(session, "erase_person", competition)


def _erase_from_audit_log(session: Session, person: PersonRow) -> None:
    words = {person.name, person.email}
    if person.name and person.name.count(", ") == 1:  # Canvas writes the family name first
        words.add(" ".join(reversed(person.name.split(", "))))
    # An id such as 7 may also be part of a team's name or of a date.
    anywhere = _whole(words)
    in_reasons = _whole({*words, person.student_id, person.login, person.canvas_id})

    def erased(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {anywhere.sub(_ERASED, name): erased(x, name) for name, x in value.items()}
        if isinstance(value, list):
            return [erased(x, key) for x in value]
        if not isinstance(value, str):
            return value
        if key == "student_id":
            return _ERASED if value == person.student_id else value
        return (in_reasons if key == "reason" else anywhere).sub(_ERASED, value)

    for entry in session.scalars(select(AuditRow).filter_by(series_id=person.series_id)):
        entry.details = erased(entry.details, "")


def _whole(words: set[str | None]) -> re.Pattern[str]:
    """Matches any of the words, but not inside a longer one."""
    longest_first = sorted(filter(None, words), key=len, reverse=True)
    either = "|".join(map(re.escape, longest_first)) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)


def _view(person: PersonRow) -> PersonView:
    rows = sorted(person.teams, key=lambda row: row.competition.id)
    return person.view(
        PersonView,
        team=person.series_team.name if person.series_team else None,
        teams={row.competition.slug: row.name for row in rows},
    )
