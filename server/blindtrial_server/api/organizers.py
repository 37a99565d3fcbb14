from fastapi import APIRouter

from blindtrial_server.api.parameters import Organizer, Paged
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import organizers
from blindtrial_server.usecases.organizers import (
    AuditEntry,
    NewOrganizer,
    OrganizerToken,
    OrganizerView,
)

router = APIRouter(tags=["organizers"])


@router.post("/organizers", status_code=201)
def add_organizer(body: NewOrganizer, user: Organizer) -> OrganizerToken:
    """For the admin. The new organizer's token is shown only now."""
    return organizers.add_organizer(user, body.name)


@router.get("/organizers")
def list_organizers(span: Paged, user: Organizer) -> Page[OrganizerView]:
    """Oldest first."""
    return organizers.list_organizers(user, span)


@router.delete("/organizers/{name:path}")
def remove_organizer(name: str, user: Organizer) -> OrganizerView:
    """For the admin. Their token stops working, and what they did stays in the audit log."""
    return organizers.remove_organizer(user, name)


@router.get("/audit")
def get_audit_log(span: Paged, user: Organizer, competition: str | None = None) -> Page[AuditEntry]:
    """What organizers have done, newest first: on the whole server, or to one competition."""
    return organizers.get_audit_log(user, competition, span)
