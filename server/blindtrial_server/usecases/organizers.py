"""Organizers and their audit log.

Each may act on every competition; only the admin adds and removes them.
"""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from blindtrial_eval.spec.fields import Name, Section
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.callers import ADMIN, hash_token, new_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import AuditRow, OrganizerRow
from blindtrial_server.usecases.user import User, find_competition


class NewOrganizer(Section):
    name: Name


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
    created_at: datetime


def add_organizer(user: User, name: str) -> OrganizerToken:
    with user.as_organizer().server.database.write() as session:
        if _find_as_admin(session, user, name):
            raise refusal(409, "name_taken", f"There already is an organizer {name!r}.")
        token = new_token()
        session.add(OrganizerRow(name=name, token_hash=hash_token(token)))
        user.audit(session, "add_organizer", None, name=name)
        return OrganizerToken(name=name, token=token)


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
    with user.as_organizer().server.database.read() as session:
        oldest_first = select(OrganizerRow).order_by(OrganizerRow.id)
        return page_of(session, oldest_first, span, lambda row: row.view(OrganizerView))


def get_audit_log(user: User, slug: str | None, span: Span) -> Page[AuditEntry]:
    """Newest first; of the whole server if no competition is named."""
    query = select(AuditRow).order_by(AuditRow.id.desc()).options(joinedload(AuditRow.competition))
    with user.as_organizer().server.database.read() as session:
        if slug:
            query = query.filter_by(competition_id=find_competition(session, slug).id)
        return page_of(session, query, span, _view_audit_entry)


def _find_as_admin(session: Session, user: User, name: str) -> OrganizerRow | None:
    if user.organizer != ADMIN:
        raise refusal(403, "forbidden", "This needs the admin token, from the server's home.")
    session.execute(select(OrganizerRow.id).filter_by(name=ADMIN).with_for_update())
    everyone = session.scalars(select(OrganizerRow)).all()
    return next((row for row in everyone if fold(row.name) == fold(name)), None)


def _view_audit_entry(row: AuditRow) -> AuditEntry:
    return row.view(AuditEntry, competition=row.competition.slug if row.competition else None)
