"""Keeps visitors' pages, so that a crowd watching a board costs one small query each."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from blindtrial_server import clock
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow
from blindtrial_server.web.rendering import Page

# What the stamp misses, such as a deadline that passes, shows within this time.
_LIFE = timedelta(seconds=1)
_PAGES_KEPT = 64
_STAMP = select(
    CompetitionRow.revision, CompetitionRow.closed_at, CompetitionRow.revealed_at
).filter_by(slug=bindparam("slug"))


class _Kept(NamedTuple):
    stamp: Any
    made_at: datetime
    page: Page


class PageCache:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        self._pages: OrderedDict[str, _Kept] = OrderedDict()
        self._changing = threading.Lock()

    def page(self, slug: str, address: str, make: Callable[[], Page]) -> Page:
        if not slug.isprintable():
            return make()
        with self._engine.connect() as connection:
            stamp = connection.execute(_STAMP, {"slug": slug}).first()
        kept, now = self._pages.get(address), clock.now()
        if kept and kept.stamp == stamp and kept.made_at <= now < kept.made_at + _LIFE:
            return kept.page
        page = make()
        if kept and kept.page == page:
            page = kept.page  # which is already compressed
        with self._changing:
            self._pages[address] = _Kept(stamp, now, page)
            self._pages.move_to_end(address)
            if len(self._pages) > _PAGES_KEPT:
                self._pages.popitem(last=False)
        return page
