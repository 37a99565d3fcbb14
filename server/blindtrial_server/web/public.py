"""The pages that anyone may open."""

from fastapi import Request, Response

from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.contest.schedule import window
from blindtrial_server.errors import refusal
from blindtrial_server.usecases.competitions import all_competitions, find_competition
from blindtrial_server.usecases.context import context_of
from blindtrial_server.usecases.views.competitions import summarize
from blindtrial_server.web.cache import PageCache
from blindtrial_server.web.forms import checked
from blindtrial_server.web.rendering import Page
from blindtrial_server.web.views.board_page import Place, Showing, server_links
from blindtrial_server.web.views.pages import VIEWS, render_page
from blindtrial_server.web.visits import AnyVisit, Viewer, find_viewer, page_router

router = page_router()


@router.get("/")
def home(visit: AnyVisit) -> Response:
    with visit.server.database.read() as session:
        competitions = [
            {
                "summary": summarize(competition),
                "domains": list(dict.fromkeys(task.domain for task in competition.spec.tasks)),
                "closes": window(competition, "test").closes,
                "teaser": competition.spec.description.strip().split("\n\n")[0][:1000],
            }
            for competition in all_competitions(session)
        ]
    return visit.show("home", competitions=competitions)


@router.get("/competitions/{slug}")
@router.get("/competitions/{slug}/{view}")
def competition_page(request: Request) -> Response:
    slug, viewer = request.path_params["slug"], find_viewer(request)
    if viewer.caller != VISITOR:
        return _make(request, slug, viewer).reply(request, private=True)
    cache: PageCache = request.app.state.pages
    return cache.page(slug, str(request.url), lambda: _make(request, slug, viewer)).reply(request)


def _make(request: Request, slug: str, viewer: Viewer) -> Page:
    view, server = request.path_params.get("view", "board"), context_of(request)
    if view not in VIEWS:
        raise refusal(404, "not_found", "There is no such page.")
    given = {key: value for key, value in request.query_params.items() if value}
    place = checked(Place, **{**given, "view": view})
    with server.database.read() as session:
        competition = find_competition(session, slug)
        showing = Showing(server, session, competition, viewer.caller, place, server_links(slug))
        return render_page(showing, viewer=viewer, address=str(request.base_url).rstrip("/"))
