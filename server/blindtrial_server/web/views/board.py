"""A competition's front page: its board, then what it is and how to take part."""

import math
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import tomli_w
from markupsafe import Markup

from blindtrial_eval.reports.wording import lane_rule, number
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.web.charts import Axis, axis_over
from blindtrial_server.web.rendering import render
from blindtrial_server.web.views.board_page import BoardPage
from blindtrial_server.web.views.matrix import WINDOW


def view(page: BoardPage) -> dict[str, Any]:
    # An exported site has links of its own.
    draw = partial(_table, page)
    table = draw() if page.exported else page.standings.once("table", draw)
    names = list(page.standings.competitors)
    return {
        "held": page.reader.holds() if page.stage == "test" else [],
        "table": table,
        "matrix": names if page.standings.has_pairs and len(names) <= WINDOW else None,
        "distributions": public_distributions(page),
        "judging": {task.name: _judging(task) for task in page.reader.spec.tasks},
    }


def _judging(task: TaskSpec) -> dict[str, str]:
    """In words, a weighted score and how a lane is decided; blank for what is as usual."""
    terms = [
        f"{number(weight)} × {name}"
        + (f" (0 at {number(low)}, 1 at {number(high)})" if (low, high) != (0, 1) else "")
        for name, weight, low, high in task.rules(scored=True).weights
    ]
    criteria = task.criteria()
    return {
        "weights": " + ".join(terms).replace("+ -", "− "),
        "rule": "" if criteria.by_score_alone else lane_rule(criteria.outline()),
    }


def _table(page: BoardPage) -> Markup:
    board, everyone = page.standings.ranking, page.standings.competitors.values()
    means = [end for own in everyone for end in own["mean_interval"] or [own["mean"]]]
    return render(
        "parts/standings",
        page=page,
        board=board,
        places=Axis("", 0.5, len(board["entries"]) + 0.5),
        means=axis_over(means),
        fixed=_fixed([own["mean"] for own in everyone if own["mean"]]),
        placing=_columns(page, "placed_by"),
        metrics=_columns(page, "metrics"),
    )


def _columns(page: BoardPage, field: str) -> list[dict[str, Any]]:
    everyone = page.standings.competitors.values()
    criteria = page.tasks[0].criteria()
    return [
        {
            "field": field,
            "name": name,
            "heading": heading,
            "sort": "ascending" if criteria.of(name).better == "lower" else "descending",
            "write": _fixed([own[field][name] for own in everyone if own[field][name]]),
        }
        for name, heading in page.standings.columns(field).items()
    ]


def _fixed(means: list[float]) -> Callable[[float | None], str]:
    """Writes a column of scores with the same decimals: four digits of a typical one.

    >>> list(map(_fixed([-826.52, -73.3, -61.1]), [-826.52, 0, None]))
    ['−826.52', '0.00', '–']
    """
    decimals = max(0, 3 - math.floor(math.log10(median(map(abs, means or [1000])))))

    def write(value: float | None) -> str:
        plain = value is not None and decimals <= 6 and abs(value) < 1e9
        return (f"{value:z,.{decimals}f}" if plain else number(value)).replace("-", "−")

    return write


def public_distributions(page: BoardPage) -> dict[str, str]:
    """Each task's G or H as TOML, where competitors are given it."""
    tasks = page.about.file["tasks"]
    return {task["name"]: distribution_of(task) for task in tasks if "theta" in task}


def distribution_of(task: dict[str, Any]) -> str:
    """Of a task as it is written: its G or H, and any that its probes have."""
    own = as_toml(task["theta"]) if "theta" in task else f"# {len(task['table'])} rows"
    for_probes = task.get("probes", {}).get("theta")
    return f"{own}\n\n[tasks.probes.theta]\n{as_toml(for_probes)}" if for_probes else own


def as_toml(theta: dict[str, Any]) -> str:
    """A line for each parameter, as a competition file writes it.

    >>> as_toml({"force": {"uniform": [1, 2]}, "start": "fixed"})
    'force = { uniform = [1, 2] }\\nstart = "fixed"'
    """
    return "\n".join(f"{name} = {_inline(value)}" for name, value in theta.items())


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()
