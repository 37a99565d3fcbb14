"""What was hidden, and how each team's place held from validation to test."""

from bisect import bisect_left
from typing import Any

from blindtrial_server.web.charts import Axis
from blindtrial_server.web.views.board import distribution_of
from blindtrial_server.web.views.board_page import BoardPage, standings_of
from blindtrial_server.web.views.entry import task_details

# Past this many in first place, each has its charts on its own page only.
_MOST_CHARTED = 3


def view(page: BoardPage) -> dict[str, Any]:
    page.require_revealed()
    before, after = (
        standings_of(page.reader.board(stage), page.task).ranking["entries"]
        for stage in ("validation", "test")
    )
    leaders = [entry["name"] for entry in after if entry["place"] == 1]
    charted = leaders if len(leaders) <= _MOST_CHARTED and page.stage == "test" else []
    both = {entry["name"] for entry in before} & {entry["name"] for entry in after}
    earlier = _among(before, both)
    return {
        "moves": [(own, earlier[name]) for name, own in _among(after, both).items()],
        "places": Axis("", 0.5, max(len(both), 1) + 0.5),
        "only": {
            stage: [entry["name"] for entry in entries if entry["name"] not in both]
            for stage, entries in (("validation", before), ("the test", after))
        },
        "leaders": leaders,
        "details": {
            name: task_details(page, task, name)
            for name in charted
            for task in page.counted_tasks[:1]
        },
        "distributions": {
            task.name: distribution_of(task.model_dump(exclude_none=True)) for task in page.tasks
        },
        "secret": page.reader.revelation().secret,
    }


def _among(entries: list[dict[str, Any]], names: set[str]) -> dict[str, dict[str, Any]]:
    """These entries in the board's order, placed anew: nobody moves because a third team came."""
    kept = [entry for entry in entries if entry["name"] in names]
    places = [entry["place"] for entry in kept]
    return {own["name"]: own | {"place": bisect_left(places, own["place"]) + 1} for own in kept}
