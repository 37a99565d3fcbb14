"""One entry: its record, how it learned and, after the reveal, where it fails."""

from itertools import islice
from typing import Any

from blindtrial_envs.drawing.video import can_be_drawn
from blindtrial_eval.play.result import lane_scores
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.web.views import lanes, thetas
from blindtrial_server.web.views.board_page import BoardPage
from blindtrial_server.web.views.versus import MAX_TASKS

# The rivals listed on each side of the entry.
_NEIGHBOURS = 12


def view(page: BoardPage) -> dict[str, Any]:
    own = page.standings.competitor(page.query.entry)
    standings, name = page.paired_standings, own["name"]
    names = list(standings.competitors)
    position = names.index(name)
    near = names[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
    listed = dict.fromkeys(
        [*near, *(baseline["name"] for baseline in standings.ranking["baselines"])]
    )
    tasks = page.counted_tasks[:MAX_TASKS] if page.shows_lanes else []
    return {
        "own": own,
        "standings": standings,
        "position": position,
        "sharers": [
            other["name"]
            for other in page.standings.ranking["entries"]
            if other["place"] == own.get("place") and other is not own
        ],
        "rivals": [
            (rival, standings.head_to_head(name, rival)) for rival in listed if rival != name
        ],
        "tasks": [task_details(page, task, name) for task in tasks],
    }


def task_details(page: BoardPage, task: TaskSpec, name: str) -> dict[str, Any]:
    played = page.entry_task(name, task)
    outcome, draw = played.outcome, played.draw
    # Videos take minutes to make, so an exported site has none.
    drawn_here = can_be_drawn(task.dynamics) and (task.dynamics.compiled or not page.exported)
    filmed = page.revealed and page.stage == "test" and drawn_here

    def film_link(lane: int, trial: int | None = None, featured: bool = False) -> str | None:
        if not (filmed and played.frames):
            return None
        shown = {"task": task.name, "entry": name, "lane": lane, "trial": trial}
        return page.link("replay", **shown, featured=featured)

    scores = lane_scores(outcome.trial_scores)
    criteria, void = task.criteria(), set(page.void_lanes(task))
    order = [lane for lane in lanes.worst_to_best(outcome, criteria) if lane not in void]
    picks = {"Best": -1, "Median": len(order) // 2, "Worst": 0} if order else {}
    films = [
        (kind, order[i], scores[order[i]], film_link(order[i], featured=True))
        for kind, i in picks.items()
    ]
    dependences, size = [], outcome.trial_scores.shape[1]
    count = min(len(scores), max(1, lanes.MAX_MARKS // size))
    if page.revealed:
        key = "thetas", task.name, draw.own_lanes
        drawn = page.standings.once(key, lambda: draw.thetas(task, range(count)))
        first = criteria.rank_by[0]
        values = outcome.trial_metrics.get(first, outcome.trial_scores)
        trials = (
            thetas.Trial(lane, trial + 1 if size > 1 else None, theta, float(values[lane, trial]))
            for lane, series in enumerate(drawn)
            if lane not in void
            for trial, theta in enumerate(series)
        )
        shown = list(islice(trials, lanes.MAX_MARKS))
        dependences = thetas.dependences(shown, film_link, first, criteria.of(first).better)
    return {
        "name": task.name,
        "curves": lanes.curve_chart(task, [outcome.curve]),
        "films": [pick for pick in films if pick[-1]],
        "dependences": dependences,
        "lanes": len(scores),
        "lanes_drawn": count,
    }
