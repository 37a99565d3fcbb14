"""Two entries head to head."""

from typing import Any

import numpy as np

from blindtrial_eval.play.result import lane_scores, nulls_for_nan
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.contest.results import outcome_of
from blindtrial_server.contest.runs import find_task
from blindtrial_server.errors import refusal
from blindtrial_server.web.views import lanes
from blindtrial_server.web.views.board_page import Showing

# A larger union is drawn one task at a time.
MAX_TASKS = 4


def view(showing: Showing) -> dict[str, Any]:
    field, place = showing.paired_field, showing.place
    a, b = field.competitor(place.entry), field.competitor(place.rival)
    names = a["name"], b["name"]
    if (meeting := field.meeting(*names)) is None:
        raise refusal(422, "same_entry", "Choose two different entries.")
    chance, lead = meeting.pair["win_interval"], meeting.pair["mean_difference"]
    lead_interval = meeting.pair["difference_interval"]
    if meeting.turned:
        chance = chance and [1 - chance[1], 1 - chance[0]]
        lead = lead and -lead
        lead_interval = lead_interval and [-lead_interval[1], -lead_interval[0]]
    tasks = showing.tasks[:MAX_TASKS] if showing.shows_lanes else []
    return {
        "field": field,
        "a": a,
        "b": b,
        "meeting": meeting,
        "chance": chance,
        "lead": lead,
        "lead_interval": lead_interval,
        "tasks": [_task(showing, task, names) for task in tasks],
    }


def _task(showing: Showing, task: TaskSpec, names: tuple[str, str]) -> dict[str, Any]:
    outcomes = [outcome_of(find_task(showing.run_of(name), task.name)) for name in names]
    a, b = (lane_scores(outcome.trial_scores) for outcome in outcomes)
    counted = np.setdiff1d(np.arange(len(a)), showing.void_lanes(task))
    shown = counted[: lanes.MAX_MARKS]
    a, b, numbers = a[shown], b[shown], shown.tolist()
    return {
        "name": task.name,
        "lanes": len(counted),
        "duel": lanes.duel_chart(names, numbers, a, b),
        "margins": lanes.margin_chart(names, numbers, a, b),
        "curves": lanes.curve_chart(task, [outcome.curve for outcome in outcomes]),
        "scores": list(zip(numbers, nulls_for_nan(a), nulls_for_nan(b), strict=True)),
    }
