from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body

from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_logs, check_playable
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server.api.callers import Anyone, Organizer
from blindtrial_server.contest.baselines import check_baselines
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.usecases import amendments as amending
from blindtrial_server.usecases import competitions as service
from blindtrial_server.usecases import reveal as revealing
from blindtrial_server.usecases.context import Context, Server
from blindtrial_server.usecases.views.competitions import (
    CompetitionSummary,
    CompetitionView,
    summarize,
    view_competition,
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


class AmendedView(CompetitionView):
    changed: list[str]


@router.post("", status_code=201)
def create_competition(
    body: CompetitionBody, organizer: Organizer, server: Server
) -> CompetitionView:
    """Create a competition from the structure of a competition file."""
    spec = parse_competition(body, server.settings.allowed_modules)
    check_playable(spec)
    check_logs(spec, server.settings.max_action_log_bytes)
    check_baselines(spec, server.settings.allowed_modules)
    with server.database.write() as session:
        competition = service.create_competition(session, organizer, spec)
        amending.require_unseen_rows(competition)
        return view_competition(session, competition, VISITOR)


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
        service.close_competition(session, organizer, competition)
        return view_competition(session, competition, VISITOR)


@router.put("/{slug}")
def replace_competition(
    slug: str, body: CompetitionBody, organizer: Organizer, server: Server
) -> AmendedView:
    """Amend a competition to a whole new file. What decides scores is fixed by a scored run."""
    spec = parse_competition(body, server.settings.allowed_modules)
    return _amend(server, organizer, slug, lambda old: spec)


@router.patch("/{slug}")
def amend_competition(
    slug: str, body: PatchBody, organizer: Organizer, server: Server
) -> AmendedView:
    """Amend some keys of a competition. Sections are merged, and null removes a key."""
    allowed = server.settings.allowed_modules
    return _amend(server, organizer, slug, lambda old: amending.patched(old, body, allowed))


@router.post("/{slug}/reveal")
def reveal_competition(slug: str, organizer: Organizer, server: Server) -> revealing.Revelation:
    """Publish the secret and the hidden part, for good. The test board must be unsealed."""
    with server.database.write() as session:
        competition = service.find_competition(session, slug, lock=True)
        revealing.reveal(session, organizer, competition)
        return revealing.revelation_of(competition)


@router.get("/{slug}/reveal")
def get_revelation(slug: str, caller: Anyone, server: Server) -> revealing.Revelation:
    """The secret and the whole competition, once they are revealed."""
    with server.database.read() as session:
        return revealing.revelation_of(service.find_competition(session, slug))


def _amend(
    server: Context, organizer: str, slug: str, change: Callable[[Competition], Competition]
) -> AmendedView:
    with server.database.read() as session:
        old = service.find_competition(session, slug).spec
    amending.check_amendment(old, change(old), server.settings)
    with server.database.write() as session:
        competition = service.find_competition(session, slug, lock=True)
        new = change(competition.spec)
        if competition.spec is not old:  # another amendment came in between
            amending.check_amendment(competition.spec, new, server.settings)
        changed = amending.amend(session, organizer, competition, new)
        return AmendedView(**dict(view_competition(session, competition, VISITOR)), changed=changed)
