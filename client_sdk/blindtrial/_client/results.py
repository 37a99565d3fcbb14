"""Fetches the result of a run that has ended."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from blindtrial._client.api import Api, route
from blindtrial_eval.play.result import Curve, Outcome, Result, make_result
from blindtrial_eval.spec.criteria import Criteria

_PAGE = 1000


def fetch_result(api: Api, run: Mapping[str, Any], agent: str) -> Result:
    outcomes = {task["name"]: _fetch_outcome(api, run["id"], task) for task in run["tasks"]}
    criteria = {task: Criteria.from_json(own) for task, own in run["criteria"].items()}
    return make_result(agent, outcomes, run["lanes_id"], run["id"], criteria)


def _fetch_outcome(api: Api, run_id: str, task: Mapping[str, Any]) -> Outcome:
    path = route("runs", run_id, "tasks", task["name"])
    pages = [api.get(path, offset=at, limit=_PAGE) for at in range(0, task["lanes"], _PAGE)]

    def curve(name: str, dtype: type) -> Curve:
        rows = [row for page in pages for row in page[name]["y"]]
        return Curve(np.array(pages[0][name]["x"], np.int64), np.array(rows, dtype))

    return Outcome(
        trial_scores=np.array([row for page in pages for row in page["trial_scores"]], np.float64),
        failures={int(lane): why for page in pages for lane, why in page["failures"].items()},
        curve=curve("curve", np.float32),
        probes=curve("probes", np.float64),
        trial_metrics={
            name: np.array([row for page in pages for row in page["trial_metrics"][name]], float)
            for name in pages[0]["trial_metrics"]
        },
    )
