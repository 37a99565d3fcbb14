from typing import Annotated, Any

from fastapi import APIRouter, Body

from blindtrial_eval.spec.limits import check_playable
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server.access.callers import Anyone, Organizer
from blindtrial_server.access.service import VISITOR
from blindtrial_server.competitions import service
from blindtrial_server.competitions.views import (
    CompetitionSummary,
    CompetitionView,
    summarize,
    view_competition,
)
from blindtrial_server.context import Server

router = APIRouter(prefix="/competitions", tags=["competitions"])

_EXAMPLE = {
    "slug": "car",
    "methodology": "secret",
    "tasks": [
        {
            "name": "car",
            "domain": "mountain-car",
            "episodes": 100,
            "theta": {"force": {"uniform": [0.0008, 0.0012]}},
        }
    ],
}
CompetitionBody = Annotated[dict[str, Any], Body(examples=[_EXAMPLE])]


@router.post("", status_code=201)
def create_competition(
    body: CompetitionBody, organizer: Organizer, server: Server
) -> CompetitionView:
    """Create a competition from the structure of a competition file."""
    spec = parse_competition(body, server.settings.allowed_modules)
    check_playable(spec)
    with server.database.write() as session:
        return view_competition(session, service.create_competition(session, spec), VISITOR)


@router.get("")
def list_competitions(caller: Anyone, server: Server) -> list[CompetitionSummary]:
    """Newest first."""
    with server.database.read() as session:
        return [summarize(competition) for competition in service.all_competitions(session)]


@router.get("/{slug}")
def get_competition(slug: str, caller: Anyone, server: Server) -> CompetitionView:
    """What the caller may see of a competition."""
    with server.database.read() as session:
        return view_competition(session, service.find_competition(session, slug), caller)


@router.post("/{slug}/close")
def close_competition(slug: str, organizer: Organizer, server: Server) -> CompetitionView:
    """Admit no more runs. The test board is unsealed once those under way have ended."""
    with server.database.write() as session:
        competition = service.find_competition(session, slug, lock=True)
        service.close_competition(session, competition)
        return view_competition(session, competition, VISITOR)
