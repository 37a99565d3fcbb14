"""More organizers. Each may act on every competition; only the admin adds and removes them."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.callers import ADMIN
from blindtrial_server.contest.tokens import hash_token, new_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import OrganizerRow


class OrganizerView(BaseModel):
    name: str
    created_at: datetime


def add_organizer(session: Session, organizer: str, name: str) -> str:
    """Return the new organizer's token, which is not kept."""
    if _find_as_admin(session, organizer, name):
        raise refusal(409, "name_taken", f"There already is an organizer {name!r}.")
    token = new_token()
    session.add(OrganizerRow(name=name, token_hash=hash_token(token)))
    record(session, organizer, "add_organizer", name=name)
    return token


def remove_organizer(session: Session, organizer: str, name: str) -> OrganizerView:
    row = _find_as_admin(session, organizer, name)
    if row is None:
        raise refusal(404, "organizer_not_found", f"There is no organizer {name!r:.110}.")
    if row.name == ADMIN:
        message = "The admin stays. For a new token, delete the file admin-token and restart."
        raise refusal(409, "admin_stays", message)
    session.delete(row)
    record(session, organizer, "remove_organizer", name=row.name)
    return _view(row)


def list_organizers(session: Session, span: Span) -> Page[OrganizerView]:
    return page_of(session, select(OrganizerRow).order_by(OrganizerRow.id), span, _view)


def _find_as_admin(session: Session, organizer: str, name: str) -> OrganizerRow | None:
    if organizer != ADMIN:
        raise refusal(403, "forbidden", "This needs the admin token, from the server's home.")
    session.execute(select(OrganizerRow.id).filter_by(name=ADMIN).with_for_update())
    everyone = session.scalars(select(OrganizerRow)).all()
    return next((row for row in everyone if fold(row.name) == fold(name)), None)


def _view(row: OrganizerRow) -> OrganizerView:
    return OrganizerView(name=row.name, created_at=row.created_at)
