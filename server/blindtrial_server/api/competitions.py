from typing import Annotated, Any

from fastapi import APIRouter, Body

from blindtrial_server.api.parameters import Anyone, Organizer
from blindtrial_server.usecases import competitions, views
from blindtrial_server.usecases.competitions import AmendedView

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
def create_competition(body: CompetitionBody, user: Organizer) -> views.CompetitionView:
    """Create a competition from the structure of a competition file."""
    return competitions.create_competition(user, body)


@router.get("")
def list_competitions(user: Anyone) -> list[views.CompetitionSummary]:
    """Newest first."""
    return [card.summary for card in competitions.list_competitions(user)]


@router.get("/{slug}")
def get_competition(slug: str, user: Anyone) -> views.CompetitionView:
    """What the caller may see of a competition."""
    return competitions.get_competition(user, slug)


@router.post("/{slug}/close")
def close_competition(slug: str, user: Organizer) -> views.CompetitionView:
    """Admit no more runs. The test board is unsealed once those under way have ended."""
    return competitions.close_competition(user, slug)


@router.put("/{slug}")
def replace_competition(slug: str, body: CompetitionBody, user: Organizer) -> AmendedView:
    """Amend a competition to a whole new file. What decides scores is fixed by a scored run."""
    return competitions.replace_competition(user, slug, body)


@router.patch("/{slug}")
def amend_competition(slug: str, body: PatchBody, user: Organizer) -> AmendedView:
    """Amend some keys of a competition. Sections are merged, and null removes a key."""
    return competitions.amend_competition(user, slug, body)


@router.post("/{slug}/reveal")
def reveal_competition(slug: str, user: Organizer) -> views.Revelation:
    """Publish the secret and the hidden part, for good. The test board must be unsealed."""
    return competitions.reveal_competition(user, slug)


@router.get("/{slug}/reveal")
def get_revelation(slug: str, user: Anyone) -> views.Revelation:
    """The secret and the whole competition, once they are revealed."""
    return competitions.get_revelation(user, slug)
