"""Routes about the whole server: its organizers, audit log, health and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from blindtrial_server.api.parameters import Organizer, Paged
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import organizers

router = APIRouter()


@router.post("/organizers", tags=["organizers"], status_code=201)
def add_organizer(body: organizers.NewOrganizer, user: Organizer) -> organizers.OrganizerToken:
    """For the admin. Add an organizer or an assistant. Their token is shown only now."""
    return organizers.add_organizer(user, body)


@router.get("/organizers", tags=["organizers"])
def list_organizers(span: Paged, user: Organizer) -> Page[organizers.OrganizerView]:
    """Oldest first."""
    return organizers.list_organizers(user, span)


@router.delete("/organizers/{name:path}", tags=["organizers"])
def remove_organizer(name: str, user: Organizer) -> organizers.OrganizerView:
    """For the admin. Their token stops working, and what they did stays in the audit log."""
    return organizers.remove_organizer(user, name)


@router.get("/audit", tags=["organizers"])
def get_audit_log(
    span: Paged, user: Organizer, competition: str | None = None
) -> Page[organizers.AuditEntry]:
    """What organizers have done, newest first: on the whole server, or to one competition."""
    return organizers.get_audit_log(user, competition, span)


@router.get("/health", tags=["operations"])
async def health() -> dict[str, str]:
    """200 once the server can serve."""
    return {"status": "ok"}


@router.get("/metrics", tags=["operations"], response_class=PlainTextResponse)
def metrics(request: Request, user: Organizer) -> Response:
    """In Prometheus's text format."""
    user.as_server_organizer()
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
