from typing import Annotated, Any

from fastapi import APIRouter, Body

from blindtrial_server.api.parameters import Anyone, Organizer
from blindtrial_server.usecases import amendments, competitions
from blindtrial_server.usecases.amendments import AmendedView
from blindtrial_server.usecases.views.competitions import (
    CompetitionSummary,
    CompetitionView,
    Revelation,
)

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
PatchBody = Annotated[dict[str, Any], Body(examples=[{"test": {"closes": "2027-03-08T12:00Z"}}])]


@router.post("", status_code=201)
def create_competition(body: CompetitionBody, user: Organizer) -> CompetitionView:
    """Create a competition from the structure of a competition file."""
    return competitions.create_competition(user, body)


@router.get("")
def list_competitions(user: Anyone) -> list[CompetitionSummary]:
    """Newest first."""
    return [card.summary for card in competitions.list_competitions(user)]


@router.get("/{slug}")
def get_competition(slug: str, user: Anyone) -> CompetitionView:
    """What the caller may see of a competition."""
    return competitions.get_competition(user, slug)


@router.post("/{slug}/close")
def close_competition(slug: str, user: Organizer) -> CompetitionView:
    """Admit no more runs. The test board is unsealed once those under way have ended."""
    return competitions.close_competition(user, slug)


@router.put("/{slug}")
def replace_competition(slug: str, body: CompetitionBody, user: Organizer) -> AmendedView:
    """Amend a competition to a whole new file. What decides scores is fixed by a scored run."""
    return amendments.replace_competition(user, slug, body)


@router.patch("/{slug}")
def amend_competition(slug: str, body: PatchBody, user: Organizer) -> AmendedView:
    """Amend some keys of a competition. Sections are merged, and null removes a key."""
    return amendments.amend_competition(user, slug, body)


@router.post("/{slug}/reveal")
def reveal_competition(slug: str, user: Organizer) -> Revelation:
    """Publish the secret and the hidden part, for good. The test board must be unsealed."""
    return competitions.reveal_competition(user, slug)


@router.get("/{slug}/reveal")
def get_revelation(slug: str, user: Anyone) -> Revelation:
    """The secret and the whole competition, once they are revealed."""
    return competitions.get_revelation(user, slug)
