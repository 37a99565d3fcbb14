"""One entry: its record, how it learned and, after the reveal, where it fails."""

from itertools import islice
from typing import Any

import numpy as np

from blindtrial_envs.drawing.artists import ARTISTS
from blindtrial_eval.play.result import lane_scores
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.contest.results import outcome_of
from blindtrial_server.contest.runs import find_task
from blindtrial_server.web.views import lanes, thetas
from blindtrial_server.web.views.board_page import Showing
from blindtrial_server.web.views.versus import MAX_TASKS

# The rivals listed on each side of the entry.
_NEIGHBOURS = 12


def view(showing: Showing) -> dict[str, Any]:
    own = showing.field.competitor(showing.place.entry)
    field, name = showing.paired_field, own["name"]
    names = list(field.competitors)
    position = names.index(name)
    near = names[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
    listed = dict.fromkeys(
        [*near, *(baseline["name"] for baseline in field.standings["baselines"])]
    )
    tasks = showing.tasks[:MAX_TASKS] if showing.shows_lanes else []
    return {
        "own": own,
        "field": field,
        "position": position,
        "rivals": [(rival, field.meeting(name, rival)) for rival in listed if rival != name],
        "tasks": [task_details(showing, task, name) for task in tasks],
    }


def task_details(showing: Showing, task: TaskSpec, name: str) -> dict[str, Any]:
    row = find_task(showing.run_of(name), task.name)
    outcome = outcome_of(row)
    filmed = showing.revealed and showing.stage == "test" and task.domain in ARTISTS

    def replay(lane: int, featured: bool = False) -> str | None:
        if not (filmed and row.log_parts):
            return None
        return showing.link("replay", task=task.name, entry=name, lane=lane, featured=featured)

    scores = lane_scores(outcome.trial_scores)
    order = [lane for lane in np.argsort(scores).tolist() if not np.isnan(scores[lane])]
    picks = {"Best": -1, "Median": len(order) // 2, "Worst": 0} if order else {}
    replays = [
        (kind, order[i], scores[order[i]], replay(order[i], featured=True))
        for kind, i in picks.items()
    ]
    dependences = []
    if showing.revealed:
        count = min(len(scores), max(1, lanes.MAX_MARKS // outcome.trial_scores.shape[1]))
        draw, key = row.run.draw, ("thetas", task.name, row.run.own_lanes)
        drawn = showing.field.once(key, lambda: draw.thetas(task, range(count)))
        void = set(showing.void_lanes(task))
        trials = (
            thetas.Trial(lane, theta, float(outcome.trial_scores[lane, trial]))
            for lane, series in enumerate(drawn)
            if lane not in void
            for trial, theta in enumerate(series)
        )
        dependences = thetas.dependences(list(islice(trials, lanes.MAX_MARKS)), replay)
    return {
        "name": task.name,
        "curves": lanes.curve_chart(task, [outcome.curve]),
        "replays": [pick for pick in replays if pick[-1]],
        "dependences": dependences,
    }
