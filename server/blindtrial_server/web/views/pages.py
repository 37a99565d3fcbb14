"""Renders a public page by the name of its view."""

from typing import Any

from blindtrial_server.web.rendering import Page, render
from blindtrial_server.web.views import board, entry, matrix, revealed, versus
from blindtrial_server.web.views import film as replay
from blindtrial_server.web.views.board_page import Showing

VIEWS = {
    "board": board.view,
    "matrix": matrix.view,
    "versus": versus.view,
    "entry": entry.view,
    "revealed": revealed.view,
    "replay": replay.view,
}


def render_page(showing: Showing, **values: Any) -> Page:
    view = showing.place.view
    values |= {"showing": showing, "about": showing.about, "exported": showing.exported}
    return Page(render(view, **values, **VIEWS[view](showing)))
