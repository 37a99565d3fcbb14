from fastapi import APIRouter
from pydantic import BaseModel

from blindtrial_eval.spec.fields import Name, Section
from blindtrial_server.api.callers import Organizer
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.usecases import organizers
from blindtrial_server.usecases.context import Server

router = APIRouter(prefix="/organizers", tags=["organizers"])


class NewOrganizer(Section):
    name: Name


class OrganizerToken(BaseModel):
    name: str
    token: str


@router.post("", status_code=201)
def add_organizer(body: NewOrganizer, organizer: Organizer, server: Server) -> OrganizerToken:
    """For the admin. The new organizer's token is shown only now."""
    with server.database.write() as session:
        token = organizers.add_organizer(session, organizer, body.name)
    return OrganizerToken(name=body.name, token=token)


@router.get("")
def list_organizers(
    span: Paged, organizer: Organizer, server: Server
) -> Page[organizers.OrganizerView]:
    """Oldest first."""
    with server.database.read() as session:
        return organizers.list_organizers(session, span)


@router.delete("/{name:path}")
def remove_organizer(name: str, organizer: Organizer, server: Server) -> organizers.OrganizerView:
    """For the admin. Their token stops working, and what they did stays in the audit log."""
    with server.database.write() as session:
        return organizers.remove_organizer(session, organizer, name)
