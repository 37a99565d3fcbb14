"""Keeps visitors' pages, so that a crowd watching a board costs one small query each."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from blindtrial_server import clock
from blindtrial_server.web.rendering import Html

# What the stamp misses, such as a deadline that passes, shows within this time.
_LIFE = timedelta(seconds=1)
_PAGES_KEPT = 64


class _CachedPage(NamedTuple):
    stamp: object
    made_at: datetime
    page: Html


class PageCache:
    def __init__(self) -> None:
        self._pages: OrderedDict[str, _CachedPage] = OrderedDict()
        self._changing = threading.Lock()

    def page(self, address: str, stamp: object, make: Callable[[], Html]) -> Html:
        kept, now = self._pages.get(address), clock.now()
        if kept and kept.stamp == stamp and kept.made_at <= now < kept.made_at + _LIFE:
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
