"""An entry is written in the transaction of the action itself, so neither exists alone."""

import json
from datetime import datetime
from typing import Annotated, Any

import pydantic_core
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from blindtrial_eval.protocol.tokens import without_tokens
from blindtrial_eval.spec.fields import Section
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import AuditRow, CompetitionRow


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


def record(
    session: Session,
    organizer: str,
    action: str,
    competition: CompetitionRow | None = None,
    **details: Any,
) -> None:
    """`action` is a verb such as `refund` or `add_team`. Details that are None are left out."""
    given = {name: value for name, value in details.items() if value is not None}
    # Someone will paste a token into a reason.
    text = without_tokens(pydantic_core.to_json(given).decode())
    entry = AuditRow(organizer=organizer, action=action, details=json.loads(text))
    entry.competition = competition
    session.add(entry)


def audit_log(session: Session, competition: CompetitionRow | None, span: Span) -> Page[AuditEntry]:
    """Newest first; of the whole server if no competition is named."""
    query = select(AuditRow).order_by(AuditRow.id.desc()).options(joinedload(AuditRow.competition))
    if competition:
        query = query.filter_by(competition_id=competition.id)
    return page_of(session, query, span, _view)


def _view(row: AuditRow) -> AuditEntry:
    return AuditEntry(
        id=row.id,
        at=row.at,
        organizer=row.organizer,
        action=row.action,
        competition=row.competition.slug if row.competition else None,
        details=row.details,
    )
