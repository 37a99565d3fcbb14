from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.responses import JSONResponse

from blindtrial_server.api.parameters import Anyone, Organizer
from blindtrial_server.contest.preparations import Preparing
from blindtrial_server.usecases import amendments, competitions, views
from blindtrial_server.usecases.amendments import AmendedView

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
PatchBody = Annotated[dict[str, Any], Body(examples=[{"test": {"closes": "2099-03-08T12:00Z"}}])]
Wait = Annotated[
    float | None,
    Query(
        ge=0,
        le=600,
        description="Building a runtime may take minutes. After this many seconds the reply is "
        "202, and the same request should be sent again. By default it waits to the end.",
    ),
]
_PREPARING: dict[int | str, dict[str, Any]] = {202: {"model": Preparing}}


def _reply(view: views.CompetitionView | Preparing) -> Any:
    return JSONResponse(view.model_dump(), 202) if isinstance(view, Preparing) else view


@router.post("", status_code=201, response_model=views.CompetitionView, responses=_PREPARING)
async def create_competition(body: CompetitionBody, user: Organizer, wait: Wait = None) -> Any:
    """Create a competition from the structure of a competition file."""
    return _reply(await competitions.create_competition(user, body, wait))


@router.get("")
def list_competitions(user: Anyone) -> list[views.CompetitionSummary]:
    """Newest first."""
    return [card.summary for card in competitions.list_competitions(user)]


@router.get("/{slug}")
async def get_competition(slug: str, user: Anyone) -> views.CompetitionView:
    """What the caller may see of a competition."""
    return await competitions.get_competition_in_a_batch(user, slug)


@router.post("/{slug}/close")
def close_competition(slug: str, user: Organizer) -> views.CompetitionView:
    """Admit no more runs. The test board is unsealed once those under way have ended."""
    return competitions.close_competition(user, slug)


@router.put("/{slug}", response_model=AmendedView, responses=_PREPARING)
async def replace_competition(
    slug: str, body: CompetitionBody, user: Organizer, wait: Wait = None
) -> Any:
    """Amend a competition to a whole new file. What decides scores is fixed by a scored run."""
    return _reply(await amendments.replace_competition(user, slug, body, wait))


@router.patch("/{slug}", response_model=AmendedView, responses=_PREPARING)
async def amend_competition(slug: str, body: PatchBody, user: Organizer, wait: Wait = None) -> Any:
    """Amend some keys of a competition. Sections are merged, and null removes a key."""
    return _reply(await amendments.amend_competition(user, slug, body, wait))


@router.post("/{slug}/reveal")
def reveal_competition(slug: str, user: Organizer) -> views.Revelation:
    """Publish the secret and the hidden part, for good. The test board must be unsealed."""
    return competitions.reveal_competition(user, slug)


@router.get("/{slug}/reveal")
def get_revelation(slug: str, user: Anyone) -> views.Revelation:
    """The secret and the whole competition, once they are revealed."""
    return competitions.get_revelation(user, slug)
