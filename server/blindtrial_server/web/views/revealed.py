"""What was hidden, and how each team's place held from validation to test."""

from typing import Any

from blindtrial_server.web.charts import Axis
from blindtrial_server.web.views.board import as_toml
from blindtrial_server.web.views.board_page import Showing
from blindtrial_server.web.views.entry import task_details
from blindtrial_server.web.views.field import field_of


def view(showing: Showing) -> dict[str, Any]:
    showing.require_revealed()
    before, after = (
        field_of(
            showing.server.boards.board(showing.session, showing.competition, stage), showing.task
        ).standings["entries"]
        for stage in ("validation", "test")
    )
    earlier = {entry["name"]: entry for entry in before}
    leader = after[0]["name"] if after and showing.stage == "test" else None
    return {
        "moves": [(entry, earlier.get(entry["name"])) for entry in after],
        "places": Axis("", 0.5, max(len(before), len(after), 1) + 0.5),
        "leader": leader,
        "details": leader and task_details(showing, showing.tasks[0], leader),
        "distributions": {
            task.name: as_toml(task.theta) if task.theta else f"# {len(task.table or ())} rows"
            for task in showing.tasks
        },
        "secret": showing.competition.secret.hex(),
    }
