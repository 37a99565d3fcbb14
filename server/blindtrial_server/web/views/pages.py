"""Renders a public page by the name of its view."""

from collections.abc import Callable
from typing import Any

from blindtrial_server.web.rendering import Html, render
from blindtrial_server.web.views import board, entry, film, matrix, revealed, versus
from blindtrial_server.web.views.board_page import BoardPage

VIEWS: dict[str, Callable[[BoardPage], dict[str, Any]]] = {
    "board": board.view,
    "matrix": matrix.view,
    "versus": versus.view,
    "entry": entry.view,
    "revealed": revealed.view,
    "replay": film.view,
}


def render_page(page: BoardPage, **values: Any) -> Html:
    view = page.query.view
    values |= {"page": page, "about": page.about, "exported": page.exported}
    return Html(render(view, **values, **VIEWS[view](page)))
