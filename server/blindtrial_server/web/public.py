"""The pages that anyone may open."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from fastapi import Request, Response
from fastapi.responses import FileResponse

from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.replies import download_response
from blindtrial_server.usecases.boards import BoardReader, get_stamp, read_boards
from blindtrial_server.usecases.competitions import get_competition, list_competitions
from blindtrial_server.usecases.exports import export_bundle
from blindtrial_server.usecases.films import get_video_file
from blindtrial_server.usecases.series import get_series
from blindtrial_server.web.forms import checked
from blindtrial_server.web.page_request import Anyone, PageRequest, page_request, page_router
from blindtrial_server.web.rendering import HEADERS, Html, render
from blindtrial_server.web.views import board, entry, film, matrix, revealed, versus
from blindtrial_server.web.views.board_page import BoardPage, PageQuery, server_links
from blindtrial_server.web.views.start import steps_for

router = page_router()

VIEWS: dict[str, Callable[[BoardPage], dict[str, Any]]] = {
    "board": board.view,
    "matrix": matrix.view,
    "versus": versus.view,
    "entry": entry.view,
    "revealed": revealed.view,
    "replay": film.view,
}

# What `get_stamp` misses, such as a deadline that passes, shows within this time.
_PAGE_LIFE = timedelta(seconds=1)
_PAGES_KEPT = 64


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


@router.get("/series/{name}")
def series_page(name: str, request: Anyone) -> Response:
    return request.show("series", series=get_series(request.user, name))


@router.get("/videos/{name}.mp4")
def video(request: Anyone, name: str) -> Response:
    return FileResponse(get_video_file(request.user, name), headers=HEADERS, media_type="video/mp4")


@router.get("/competitions/{slug}/start")
def start(slug: str, request: Anyone) -> Response:
    about = get_competition(request.user, slug)
    steps = steps_for(about, request.address)
    return request.show("start", about=about, steps=steps, live=not about.revealed_at)


@router.get("/competitions/{slug}/bundle.zip")
async def bundle(slug: str, request: Anyone) -> Response:
    response = download_response(await export_bundle(request.user, slug))
    response.headers.update(HEADERS)
    return response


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


def render_page(page: BoardPage, **values: Any) -> Html:
    view = page.query.view
    values |= {"page": page, "about": page.about, "exported": page.exported}
    values["live"] = not (page.exported or page.revealed)
    return Html(render(view, **values, **VIEWS[view](page)))


class _CachedPage(NamedTuple):
    stamp: object
    made_at: datetime
    page: Html


class PageCache:
    """Keeps visitors' pages, so that a crowd watching a board costs one small query each."""

    def __init__(self) -> None:
        self._pages: OrderedDict[str, _CachedPage] = OrderedDict()
        self._changing = threading.Lock()

    def page(self, address: str, stamp: object, make: Callable[[], Html]) -> Html:
        kept, now = self._pages.get(address), clock.now()
        if kept and kept.stamp == stamp and kept.made_at <= now < kept.made_at + _PAGE_LIFE:
            return kept.page
        page = make()
        if kept and kept.page == page:
            page = kept.page  # which is already compressed
        with self._changing:
            self._pages[address] = _CachedPage(stamp, now, page)
            self._pages.move_to_end(address)
            if len(self._pages) > _PAGES_KEPT:
                self._pages.popitem(last=False)
        return page
