"""Two entries head to head."""

from typing import Any

from blindtrial_eval.play.result import nulls_for_nan
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.lanes import breaches
from blindtrial_server.errors import refusal
from blindtrial_server.web.views import lanes
from blindtrial_server.web.views.board_page import BoardPage

# A larger union is drawn one task at a time.
MAX_TASKS = 4


def view(page: BoardPage) -> dict[str, Any]:
    standings, query = page.paired_standings, page.query
    a, b = standings.competitor(query.entry), standings.competitor(query.rival)
    names = a["name"], b["name"]
    if (result := standings.head_to_head(*names)) is None:
        raise refusal(422, "same_entry", "Choose two different entries.")
    chance, lead = result.pair["win_interval"], result.pair["mean_difference"]
    lead_interval = result.pair["difference_interval"]
    if result.swapped:
        chance = chance and [1 - chance[1], 1 - chance[0]]
        lead = lead and -lead
        lead_interval = lead_interval and [-lead_interval[1], -lead_interval[0]]
    tasks = page.counted_tasks[:MAX_TASKS] if page.shows_lanes else []
    return {
        "standings": standings,
        "a": a,
        "b": b,
        "result": result,
        "chance": chance,
        "lead": lead,
        "lead_interval": lead_interval,
        "tasks": [_task(page, task, names) for task in tasks],
    }


def _task(page: BoardPage, task: TaskSpec, names: tuple[str, str]) -> dict[str, Any]:
    outcomes = [page.entry_task(name, task).outcome for name in names]
    criteria = task.criteria()
    both = lanes.side_by_side(outcomes, criteria).without(page.void_lanes(task))
    duel, shown = lanes.duel_of(names, both), slice(lanes.MAX_MARKS)
    listed = dict.fromkeys([*criteria.rank_by, *criteria.constraints])
    return {
        "name": task.name,
        "duel": duel,
        "by_score": criteria.by_score_alone,
        "scores": lanes.duel_chart(duel),
        "margins": lanes.margin_chart(duel),
        "curves": lanes.curve_chart(task, [outcome.curve for outcome in outcomes]),
        "broken": breaches(both)[:, shown].tolist(),
        "columns": {name: nulls_for_nan(both.lane_scores(name)[:, shown]) for name in listed},
    }
