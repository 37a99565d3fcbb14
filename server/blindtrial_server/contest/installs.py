"""Bounds how often teams make this server download packages."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from blindtrial_server.errors import refusal

_MOST_AT_ONCE = 4
_MOST_AN_HOUR = 10
_HOUR = 3600


class Installs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: set[int] = set()
        self._begun: dict[int, list[float]] = defaultdict(list)

    @contextmanager
    def turn(self, team_id: int) -> Iterator[None]:
        with self._lock:
            now = time.monotonic()
            begun = self._begun[team_id] = [at for at in self._begun[team_id] if at > now - _HOUR]
            if len(begun) >= _MOST_AN_HOUR:
                minutes = int(begun[0] + _HOUR - now) // 60 + 1
                message = (
                    f"A team may try {_MOST_AN_HOUR} new lists of requirements an hour. Try again "
                    f"in {minutes} min; meanwhile, submit --check installs them on your machine."
                )
                raise refusal(409, "too_many_installs", message)
            if team_id in self._busy or len(self._busy) >= _MOST_AT_ONCE:
                message = "Other requirements are being installed; try again shortly."
                raise refusal(503, "busy", message, retry_after=5)
            begun.append(now)
            self._busy.add(team_id)
        try:
            yield
        finally:
            with self._lock:
                self._busy.discard(team_id)
