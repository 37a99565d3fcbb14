"""Organizers, assistants and their audit log. Only the admin adds and removes them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from blindtrial_eval.spec.fields import AnyCase, Name, Section, SeriesName, Title
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.callers import ADMIN, hash_token, new_token
from blindtrial_server.contest.series import lock_enrolment
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.rows import Role
from blindtrial_server.store.tables import AuditRow, OrganizerRow
from blindtrial_server.usecases.user import User


class NewOrganizer(Section):
    name: Name
    role: Annotated[Role, AnyCase] = "organizer"
    series: Annotated[list[SeriesName], Field(min_length=1, max_length=100)] | None = Field(
        default=None, description="The series that they are limited to. Null is the whole server."
    )
    login: Title | None = Field(
        default=None, description="Their address, or the chosen claim, at the sign-in provider."
    )


class OrganizerToken(BaseModel):
    name: str
    token: str


class Why(Section):
    """Kept in the audit log, which only organizers read."""

    reason: Annotated[str, Field(max_length=1000)] | None = None


class AuditEntry(BaseModel):
    id: int
    at: datetime
    organizer: str
    action: str
    competition: str | None
    details: dict[str, Any]


class OrganizerView(BaseModel):
    name: str
    role: Role
    series: list[str] | None
    login: str | None
    created_at: datetime


def add_organizer(user: User, wanted: NewOrganizer) -> OrganizerToken:
    with user.as_organizer().server.database.write() as session:
        if _find_as_admin(session, user, wanted.name):
            raise refusal(409, "name_taken", f"There already is an organizer {wanted.name!r}.")
        token = new_token()
        session.add(OrganizerRow(**dict(wanted), token_hash=hash_token(token)))
        user.audit(session, "add_organizer", None, **wanted.model_dump(exclude_defaults=True))
        return OrganizerToken(name=wanted.name, token=token)


def remove_organizer(user: User, name: str) -> OrganizerView:
    with user.as_organizer().server.database.write() as session:
        row = _find_as_admin(session, user, name)
        if row is None:
            raise refusal(404, "organizer_not_found", f"There is no organizer {name!r:.110}.")
        if row.name == ADMIN:
            message = "The admin stays. For a new token, delete the file admin-token and restart."
            raise refusal(409, "admin_stays", message)
        session.delete(row)
        user.audit(session, "remove_organizer", None, name=row.name)
        return row.view(OrganizerView)


def list_organizers(user: User, span: Span) -> Page[OrganizerView]:
    """A limited organizer sees only the staff of their series, and only those series."""
    with user.as_organizer().server.database.read() as session:
        rows = session.scalars(select(OrganizerRow).order_by(OrganizerRow.id))
        staff = [row.view(OrganizerView) for row in rows]
    if user.series is not None:
        for own in staff:
            own.series = sorted(user.series.intersection(own.series or ()))
        staff = [own for own in staff if own.series]
    items = staff[span.offset : span.offset + span.limit]
    return Page(items=items, total=len(staff), offset=span.offset, limit=span.limit)


def get_audit_log(user: User, slug: str | None, span: Span) -> Page[AuditEntry]:
    """Newest first; of all that the caller organizes if no competition is named."""
    organizer = user.as_organizer()
    query = select(AuditRow).order_by(AuditRow.id.desc()).options(joinedload(AuditRow.competition))
    query = organizer.within_series(query, AuditRow.series_id)
    with organizer.server.database.read() as session:
        if slug:
            query = query.filter_by(competition_id=organizer.competition(session, slug).id)
        return page_of(session, query, span, _view_audit_entry)


def _find_as_admin(session: Session, user: User, name: str) -> OrganizerRow | None:
    if user.staff != ADMIN:
        raise refusal(403, "forbidden", "This needs the admin token, from the server's home.")
    lock_enrolment(session)
    everyone = session.scalars(select(OrganizerRow)).all()
    return next((row for row in everyone if fold(row.name) == fold(name)), None)


def _view_audit_entry(row: AuditRow) -> AuditEntry:
    return row.view(AuditEntry, competition=row.competition.slug if row.competition else None)
