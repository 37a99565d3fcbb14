"""The final board as static pages, which need no server: the public pages, with other links."""

import io
import zipfile
from collections import deque

from fastapi import APIRouter, Response

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.api.callers import Organizer
from blindtrial_server.contest.callers import VISITOR
from blindtrial_server.contest.seal import require_unsealed
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.web.rendering import STATIC, render
from blindtrial_server.web.views.board_page import Place, Showing
from blindtrial_server.web.views.pages import render_page
from blindtrial_server.web.visits import Viewer

router = APIRouter(tags=["exports"])

# Pairs and replays are far too many to write them all, so these go to the best placed.
_WITH_A_PAGE, _HEAD_TO_HEAD, _WITH_REPLAYS = 50, 12, 3
_INDEX = Place(stage="test")


class _Site:
    """Names a file for each place that a page links to, and remembers to write it."""

    def __init__(self, names: list[str], baselines: list[str]) -> None:
        self.files = {_INDEX: "index.html"}
        self.unwritten = deque([_INDEX])
        self._order = {name: i for i, name in enumerate(names)} | dict.fromkeys(baselines, 0)
        self._baselines = baselines

    def link(self, place: Place) -> str | None:
        if place.view == "versus" and self._rank(place.rival) < self._rank(place.entry):
            place = place.model_copy(update={"entry": place.rival, "rival": place.entry})
        if place not in self.files and self._holds(place):
            self.files[place] = f"{place.view}-{len(self.files)}.html"
            self.unwritten.append(place)
        return self.files.get(place)

    def _rank(self, name: str | None) -> tuple[bool, int, str]:
        return name in self._baselines, self._order.get(name or "", 0), name or ""

    def _holds(self, place: Place) -> bool:
        if place.view in ("board", "revealed"):
            return True
        if place.view == "matrix":
            return place.row == place.column and not (place.task and place.row)
        worst = max(self._rank(place.entry)[1], self._rank(place.rival)[1])
        if place.stage != "test":
            return False
        if place.view == "replay":
            return place.featured and worst < _WITH_REPLAYS and place.entry not in self._baselines
        if place.task:
            return worst < _WITH_REPLAYS
        return worst < (_WITH_A_PAGE if place.view == "entry" else _HEAD_TO_HEAD)


@router.get(
    "/competitions/{slug}/exports/site.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
def get_site(slug: str, organizer: Organizer, server: Server) -> Response:
    """The final board as static pages, with nothing in them that a visitor may not see."""
    content = io.BytesIO()
    with (
        server.database.read() as session,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        competition = find_competition(session, slug)
        require_unsealed(session, competition)
        board = server.boards.board(session, competition, "test").ranking
        site = _Site(*([own["name"] for own in board[kind]] for kind in ("entries", "baselines")))
        for path in STATIC.iterdir():
            archive.writestr(path.name, path.read_bytes())
        while site.unwritten:
            place = site.unwritten.popleft()
            showing = Showing(
                server, session, competition, VISITOR, place, site.link, exported=True
            )
            try:
                html = render_page(showing, viewer=Viewer()).html
            except (InputError, RefusedError) as error:  # such as a replay that was not recorded
                html = render("missing", exported=True, problem=error)
            archive.writestr(site.files[place], html)
    headers = {"Content-Disposition": f'attachment; filename="{competition.slug}-site.zip"'}
    return Response(content.getvalue(), headers=headers, media_type="application/zip")
