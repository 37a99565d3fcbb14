"""The final board as static pages, which need no server: the public pages, with other links."""

import io
import zipfile
from collections import deque

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.usecases.boards import BoardReader
from blindtrial_server.usecases.sessions import Viewer
from blindtrial_server.web.public import render_page
from blindtrial_server.web.rendering import STATIC, render
from blindtrial_server.web.views.board_page import BoardPage, PageQuery

# Pairs and films are far too many to write them all, so these go to the best placed.
_WITH_A_PAGE, _HEAD_TO_HEAD, _WITH_FILMS = 50, 12, 3
_INDEX = PageQuery(stage="test")


class _Site:
    """Names a file for each page that a page links to, and remembers to write it."""

    def __init__(self, names: list[str], baselines: list[str]) -> None:
        self.files = {_INDEX: "index.html"}
        self.unwritten = deque([_INDEX])
        self._order = {name: i for i, name in enumerate(names)} | dict.fromkeys(baselines, 0)
        self._baselines = baselines

    def link(self, query: PageQuery) -> str | None:
        if query.view == "versus" and self._rank(query.rival) < self._rank(query.entry):
            query = query.model_copy(update={"entry": query.rival, "rival": query.entry})
        if query not in self.files and self._includes(query):
            self.files[query] = f"{query.view}-{len(self.files)}.html"
            self.unwritten.append(query)
        return self.files.get(query)

    def _rank(self, name: str | None) -> tuple[bool, int, str]:
        return name in self._baselines, self._order.get(name or "", 0), name or ""

    def _includes(self, query: PageQuery) -> bool:
        if query.view in ("board", "revealed"):
            return True
        if query.view == "matrix":
            return query.row == query.column and not (query.task and query.row)
        worst = max(self._rank(query.entry)[1], self._rank(query.rival)[1])
        if query.stage != "test":
            return False
        if query.view == "replay":
            return query.featured and worst < _WITH_FILMS and query.entry not in self._baselines
        if query.task:
            return worst < _WITH_FILMS
        return worst < (_WITH_A_PAGE if query.view == "entry" else _HEAD_TO_HEAD)


def write_site(reader: BoardReader) -> bytes:
    """A zip of the test board's page, and of the pages that it leads to."""
    board, content = reader.board("test").ranking, io.BytesIO()
    site = _Site(*([own["name"] for own in board[kind]] for kind in ("entries", "baselines")))
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in STATIC.iterdir():
            archive.writestr(path.name, path.read_bytes())
        while site.unwritten:
            query = site.unwritten.popleft()
            page = BoardPage(reader, query, site.link, exported=True)
            try:
                html = render_page(page, viewer=Viewer()).html
            except (InputError, RefusedError) as error:  # such as a film that was not recorded
                html = render("missing", exported=True, problem=error)
            archive.writestr(site.files[query], html)
    return content.getvalue()
