"""What was hidden, and how each team's place held from validation to test."""

from typing import Any

from blindtrial_server.web.charts import Axis
from blindtrial_server.web.views.board import distribution_of
from blindtrial_server.web.views.board_page import BoardPage, standings_of
from blindtrial_server.web.views.entry import task_details


def view(page: BoardPage) -> dict[str, Any]:
    page.require_revealed()
    before, after = (
        standings_of(page.reader.board(stage), page.task).ranking["entries"]
        for stage in ("validation", "test")
    )
    earlier = {entry["name"]: entry for entry in before}
    leader = after[0]["name"] if after and page.stage == "test" else None
    return {
        "moves": [(entry, earlier.get(entry["name"])) for entry in after],
        "places": Axis("", 0.5, max(len(before), len(after), 1) + 0.5),
        "leader": leader,
        "details": leader and task_details(page, page.tasks[0], leader),
        "distributions": {
            task.name: distribution_of(task.model_dump(exclude_none=True)) for task in page.tasks
        },
        "secret": page.reader.revelation().secret,
    }
