from fastapi import APIRouter

from blindtrial_server.api.callers import Organizer
from blindtrial_server.contest.audit import AuditEntry, audit_log
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server

router = APIRouter(tags=["organizers"])


@router.get("/audit")
def get_audit_log(
    span: Paged, organizer: Organizer, server: Server, competition: str | None = None
) -> Page[AuditEntry]:
    """What organizers have done, newest first: on the whole server, or to one competition."""
    with server.database.read() as session:
        chosen = find_competition(session, competition) if competition else None
        return audit_log(session, chosen, span)
