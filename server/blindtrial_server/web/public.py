"""The pages that anyone may open."""

from collections import defaultdict
from functools import partial
from typing import Any

from fastapi import Request, Response

from blindtrial_server.errors import refusal
from blindtrial_server.usecases.boards import BoardReader, get_stamp, read_boards
from blindtrial_server.usecases.competitions import list_competitions
from blindtrial_server.web.cache import PageCache
from blindtrial_server.web.forms import checked
from blindtrial_server.web.page_request import Anyone, PageRequest, page_request, page_router
from blindtrial_server.web.rendering import Html
from blindtrial_server.web.views.board_page import BoardPage, PageQuery, server_links
from blindtrial_server.web.views.pages import VIEWS, render_page

router = page_router()


@router.get("/")
def home(request: Anyone) -> Response:
    return request.show("home", competitions=list_competitions(request.user))


@router.get("/docs")
def reference(request: Anyone) -> Response:
    """The REST API's reference, drawn from its OpenAPI schema so that no other host is needed."""
    schema = request.http.app.openapi()
    groups = defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            groups[operation.get("tags", ["other"])[0]].append((method.upper(), path, operation))
    models: dict[str, Any] = schema["components"]["schemas"]
    return request.show("reference", groups=groups, models=models, info=schema["info"])


@router.get("/competitions/{slug}")
@router.get("/competitions/{slug}/{view}")
def competition_page(http: Request) -> Response:
    """It takes no dependencies: resolving them would cost more than a cached page does."""
    slug, request = http.path_params["slug"], page_request(http)
    make = partial(_make, request, slug)
    if not request.user.is_visitor:
        return make().reply(http, private=True)
    cache: PageCache = http.app.state.pages
    return cache.page(str(http.url), get_stamp(request.user.server, slug), make).reply(http)


def _make(request: PageRequest, slug: str) -> Html:
    view = request.http.path_params.get("view", "board")
    if view not in VIEWS:
        raise refusal(404, "not_found", "There is no such page.")
    given = {key: value for key, value in request.http.query_params.items() if value}
    query = checked(PageQuery, **{**given, "view": view})

    def show(reader: BoardReader) -> Html:
        page = BoardPage(reader, query, server_links(slug))
        return render_page(page, viewer=request.viewer, address=request.address)

    return read_boards(request.user, slug, show)
