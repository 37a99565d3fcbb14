"""Every pair's wins. A large board gets a map of the whole, and a window of it as a table."""

import math
from collections import defaultdict
from itertools import groupby
from typing import Any

from blindtrial_server.web.views.board_page import BoardPage, Standings

WINDOW = 12
# The most cells, and the most links, along one side of the map.
_MAP_CELLS, _MAP_LINKS = 200, 17


def view(page: BoardPage) -> dict[str, Any]:
    standings = page.paired_standings
    names = list(standings.competitors)
    last = max(0, len(names) - WINDOW)
    row, column = min(page.query.row or 0, last), min(page.query.column or 0, last)
    stride = math.ceil(len(names) / _MAP_CELLS) or 1
    return {
        "standings": standings,
        "names": names,
        "window": WINDOW,
        "row": row,
        "column": column,
        "last": last,
        "stride": stride,
        "paths": standings.once("map", lambda: _map(standings, names[::stride])) if last else None,
        "block": WINDOW * (math.ceil(len(names) / WINDOW / _MAP_LINKS) or 1),
    }


def _map(standings: Standings, names: list[str]) -> dict[str, str]:
    """For each verdict, an SVG path that strokes its runs of cells."""
    strokes, verdicts = defaultdict(list), standings.verdicts(names)
    for y, name in enumerate(names):
        x = 0
        for verdict, run in groupby(verdicts.get((name, rival), "level") for rival in names):
            length = len(list(run))
            strokes[verdict].append(f"M{x} {y}.5h{length}")
            x += length
    return {verdict: "".join(parts) for verdict, parts in strokes.items()}
