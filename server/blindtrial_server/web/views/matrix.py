"""Every pair's wins. A large field gets a map of the whole, and a window of it as a table."""

import math
from collections import defaultdict
from itertools import groupby
from typing import Any

from blindtrial_server.web.views.board_page import Showing
from blindtrial_server.web.views.field import Field

WINDOW = 12
# The most cells, and the most links, along one side of the map.
_MAP_CELLS, _MAP_LINKS = 200, 17


def view(showing: Showing) -> dict[str, Any]:
    field = showing.paired_field
    names = list(field.competitors)
    last = max(0, len(names) - WINDOW)
    row, column = min(showing.place.row or 0, last), min(showing.place.column or 0, last)
    stride = math.ceil(len(names) / _MAP_CELLS) or 1
    return {
        "field": field,
        "names": names,
        "window": WINDOW,
        "row": row,
        "column": column,
        "last": last,
        "stride": stride,
        "paths": field.once("map", lambda: _map(field, names[::stride])) if last else None,
        "block": WINDOW * (math.ceil(len(names) / WINDOW / _MAP_LINKS) or 1),
    }


def _map(field: Field, names: list[str]) -> dict[str, str]:
    """For each verdict, an SVG path that strokes its runs of cells."""
    strokes = defaultdict(list)
    for y, name in enumerate(names):
        meetings, x = (field.meeting(name, rival) for rival in names), 0
        for verdict, run in groupby(
            meeting.verdict if meeting else "level" for meeting in meetings
        ):
            length = len(list(run))
            strokes[verdict].append(f"M{x} {y}.5h{length}")
            x += length
    return {verdict: "".join(parts) for verdict, parts in strokes.items()}
