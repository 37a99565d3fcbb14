"""Whom a sign-in provider's word stands for, and the token that a student then makes."""

from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from blindtrial_server.contest.callers import give_token
from blindtrial_server.contest.series import lock_enrolment
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import OrganizerRow, PersonRow
from blindtrial_server.usecases.access import changing_access
from blindtrial_server.usecases.sessions import carry_over, link_key
from blindtrial_server.usecases.user import Context, User


class Identity(NamedTuple):
    """`link` is the key of a sign-in link."""

    label: str
    link: str


def find_identities(server: Context, value: str) -> list[Identity]:
    """There are several for someone who is in two courses, or both teaches and studies."""
    with server.database.write() as session:
        lock_enrolment(session)
        # PostgreSQL refuses to look for text with a NUL in it.
        people = _people(session, value) if value.isprintable() else []
        staff = [row for row in session.scalars(select(OrganizerRow)) if _same(row.login, value)]
        found = [(f"{row.name}, {row.role}", row.token_hash) for row in staff]
        for person in people:
            if team := person.series_team:
                if person.token_hash is None:  # 0.1.0 enrolled them, with their team's token
                    give_token(person)
                course = person.series.name or person.series.competitions[0].slug
                found.append((f"{team.name} in {course}", person.token_hash or ""))
        if not found:
            why = "on the roster, but in no team" if people else "on no roster of this server"
            raise refusal(403, "not_enrolled", f"{value:.200} is {why}. Ask an organizer.")
        return [Identity(label, link_key(session, own)) for label, own in found]


def _people(session: Session, value: str) -> list[PersonRow]:
    columns = "email", "student_id", "login"
    alike = (func.lower(getattr(PersonRow, name)) == func.lower(value) for name in columns)
    people = [
        person
        for person in session.scalars(select(PersonRow).where(or_(*alike)).order_by(PersonRow.id))
        if person.series.competitions and any(_same(getattr(person, x), value) for x in columns)
    ]
    if len({person.series_id for person in people}) < len(people):
        message = f"{value:.200} fits several people on one roster. Ask an organizer to mend it."
        raise refusal(403, "not_enrolled", message)
    return people


def _same(known: str | None, value: str) -> bool:
    """Only A to Z are folded: other letters that fold alike may be someone else's address."""
    return known is not None and known.encode().lower() == value.encode(errors="replace").lower()


def require_own_token(user: User) -> int:
    """Without a provider, a token is its holder's only way in, and only staff replace it."""
    if user.server.settings.oidc_issuer is None:
        raise refusal(404, "not_found", "On this server, an organizer gives out the tokens.")
    if user.person_id is None:
        raise user.lacks("a student who is signed in as themselves")
    return user.person_id


def make_own_token(user: User, session_key: str) -> str:
    """Their old token stops working, and so does every other session of theirs."""
    person_id = require_own_token(user)
    with user.server.database.read() as session:
        slug = session.get_one(PersonRow, person_id).series.competitions[0].slug
    with changing_access(user, slug) as (session, competition, cut_off):
        person = session.get(PersonRow, person_id)
        if person is None or person.series_team is None:
            raise user.lacks("a student who is in a team")
        cut_off(person.series_team)
        token = give_token(person)
        user.audit(session, "make_token", competition, student_id=person.student_id)
        carry_over(session, session_key, token)
        return token
