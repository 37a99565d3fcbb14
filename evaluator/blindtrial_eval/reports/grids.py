"""A ranking laid out as grids of text, which the terminal, Markdown and LaTeX then draw."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.wording import aggregate_name, number, p_value, percentiles, span

# A ranking that has been through JSON, perhaps with more fields.
Board = Mapping[str, Any]

_METRICS_IN_A_GRID = 5


@dataclass(frozen=True)
class Grid:
    """`text_columns` hold words; the others hold numbers."""

    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...]


def printable(text: str) -> str:
    r"""Keep a name from moving the cursor, breaking a line or reversing what follows it.

    >>> printable("red\x1b[31m\n")
    'red\\x1b[31m\\n'
    """
    return "".join(ascii(char)[1:-1] if _is_control(char) else char for char in text)


def _is_control(char: str) -> bool:
    reorders = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"
    return reorders or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")


def entry_grid(board: Board) -> Grid:
    entries = board["entries"]
    columns = {
        "Place": [str(entry["place"]) for entry in entries],
        "Entry": [entry["name"] for entry in entries],
    }
    if any(entry["place_interval"] for entry in entries):
        columns["Could be"] = [span(entry["place_interval"]) for entry in entries]
    if len(entries) > 1:
        columns["Copeland"] = [f"{entry['copeland']:g}" for entry in entries]
        columns["Won"] = [f"{entry['win_share']:.0%}" for entry in entries]
    columns |= _score_columns(board, entries)
    if not any("play" in entry for entry in entries):
        return _grid(columns, text_columns=(1,))
    columns["Played"] = [own["play"] + ", own lanes" * own["own_lanes"] for own in entries]
    return _grid(columns, text_columns=(1, len(columns) - 1))


def baseline_grid(board: Board) -> Grid:
    baselines = board["baselines"]
    columns = {"Baseline": [own["name"] for own in baselines], **_score_columns(board, baselines)}
    if board["claims"] and (entries := len(board["entries"])):
        columns["Beaten by"] = [f"{own['beaten_by']} of {entries}" for own in baselines]
        columns["Beats"] = [f"{own['beats']} of {entries}" for own in baselines]
    return _grid(columns, text_columns=(0,))


def task_grid(board: Board) -> Grid:
    """A column for each task; with many tasks, a row for each that names who is first."""
    tasks = board["tasks"]
    if len(tasks) > 4:
        rows = [[task, part["summary"]] for task, part in tasks.items()]
        return Grid(["Task", "Result"], rows, text_columns=(0, 1))
    cells = [
        {own["name"]: f"{own['place']} ({number(own['mean'], 4)})" for own in part["entries"]}
        for part in tasks.values()
    ]
    rows = [[own["name"], *(task[own["name"]] for task in cells)] for own in board["entries"]]
    return Grid(["Entry", *tasks], rows, text_columns=(0,))


def pair_grid(pairs: Sequence[Board], claims: bool) -> Grid:
    columns = {
        "A": [pair["a"] for pair in pairs],
        "B": [pair["b"] for pair in pairs],
        "Won–tied–lost": [f"{pair['wins']}–{pair['ties']}–{pair['losses']}" for pair in pairs],
    }
    if pairs and "e_value" in pairs[0]:
        columns["E"] = [number(pair["e_value"], 3) for pair in pairs]
    if claims:
        columns["p"] = [p_value(pair["p"]) for pair in pairs]
        columns["Holm p"] = [p_value(pair["p_holm"]) for pair in pairs]
        columns["Better"] = [
            ("A" if pair["wins"] > pair["losses"] else "B") if pair["significant"] else "unproven"
            for pair in pairs
        ]
    return _grid(columns, text_columns=(0, 1))


def curve_grids(comparison: Board) -> list[Grid]:
    """How each agent ends up; for two agents, also a sample of the checkpoints."""
    agents, x = comparison["agents"], comparison["checkpoints"]
    columns = {
        "Agent": [own["name"] for own in agents],
        "Lanes": [str(own["lanes"]) for own in agents],
        "Final": [number(own["final"]) for own in agents],
        "±": [number(own["margins"][-1], 3) for own in agents],
    }
    if comparison["threshold"] is not None:
        reached = f"Reach {number(comparison['threshold'])}"
        columns[reached] = [f"{own['reached']}/{own['lanes']}" for own in agents]
        columns["Median time"] = [number(own["median_to_threshold"]) for own in agents]
        columns["Mean time"] = [number(own["mean_to_threshold"]) for own in agents]
    grids = [_grid(columns, text_columns=(0,))]
    if len(agents) == 2:
        pair = comparison["pairs"][0]
        rows = []
        for i in sorted({round(step * (len(x) - 1) / 19) for step in range(20)}):
            means = [number(own["means"][i]) for own in agents]
            tests = [p_value(pair["p"][i]), p_value(pair["p_holm"][i])]
            rows.append([number(x[i]), *means, *tests, pair["better"][i] or "unproven"])
        header = ["Checkpoint", pair["a"], pair["b"], "p", "Holm p", "Better"]
        grids.append(Grid(header, rows, text_columns=(5,)))
    return grids


def curve_legend(comparison: Board) -> list[str]:
    checkpoints = count(len(comparison["checkpoints"]), "checkpoint")
    return [f"A {comparison['test']}-test at each of {checkpoints}, with Holm's correction."]


def legend(board: Board) -> list[str]:
    """What the less obvious columns mean."""
    lines = ["Lower scores are better."] if board["lower_is_better"] else []
    if len(board["entries"]) > 1:
        unit = "lanes" if board["test"] == "sign" else "pairings of runs"
        lines.append(f"Copeland: rivals outscored in most {unit}. Won: share of all {unit}.")
        if board["entries"][0]["place_interval"]:
            lines.append("Could be: the places that the evidence allows, at 95% for all at once.")
    if any(own["mean_interval"] for own in [*board["entries"], *board["baselines"]]):
        lines.append("±: an approximate 95% interval for the mean.")
    if board.get("sequential"):
        lines.append(
            "E: the evidence now that A beats B. The p-values and places hold however often you "
            "add lanes and look; the ± does not."
        )
    if placing := metric_columns(board, "placed_by"):
        kind = "aggregate" if percentiles(board) else aggregate_name(board["by"])
        lines.append(f"{', then '.join(placing.values())}: the {kind} that decides the places.")
    if metrics := metric_columns(board, "metrics"):
        lines.append(f"{', '.join(metrics)}: means over lanes.")
    if {"seen_levels", "gap"} <= metrics.keys():
        lines.append("gap: a probe's return on the training levels, less its return on new ones.")
    if any(own.get("play") == "remote" for own in board["entries"]):
        lines.append("Remote: on the team's machine, where a hand-written client could pool lanes.")
    if any(own.get("own_lanes") for own in board["entries"]):
        lines.append("Own lanes: fresh draws, since the team may have seen the common ones.")
    return lines


def metric_columns(board: Board, field: str) -> dict[str, str]:
    """The heading of each number in its competitors' `placed_by` or `metrics`, by name.

    A mean that decides the places is not shown twice, unless broken lanes make the two differ.
    """
    everyone = [*board["entries"], *board["baselines"]]
    names = list(everyone[0].get(field) or ()) if everyone else []
    if field == "metrics":
        return {name: name for name in names}
    shown = [{"score": own["mean"], **own.get("metrics", {})} for own in everyone]
    repeats = board["by"] == "mean" and all(
        own[field][name] == means.get(name)
        for own, means in zip(everyone, shown, strict=True)
        for name in names
    )
    kind = {"mean": "Counted", "median": "Median", "iqm": "IQM"}.get(board["by"])
    kinds = {name: f"P{percent}" for name, percent in percentiles(board).items()}
    if repeats and not kinds:
        return {}
    return {name: f"{kinds.get(name, kind)} {name}" for name in names}


def metric_grids(board: Board) -> list[Grid]:
    """Entries and baselines, with the numbers for which the board itself has no room."""
    everyone = [*board["entries"], *board["baselines"]]
    later = list(_numbers(board, everyone, "placed_by").items())[1:]
    columns = [*later, *_numbers(board, everyone, "metrics").items()]
    grids = []
    for start in range(0, len(columns), _METRICS_IN_A_GRID):
        header, cells = zip(*columns[start : start + _METRICS_IN_A_GRID], strict=True)
        rows = [[own["name"], *row] for own, *row in zip(everyone, *cells, strict=True)]
        grids.append(Grid(["Entry", *header], rows, text_columns=(0,)))
    return grids


def _numbers(board: Board, competitors: Sequence[Board], field: str) -> dict[str, list[str]]:
    return {
        heading: [number(own[field][name], 4) for own in competitors]
        for name, heading in metric_columns(board, field).items()
    }


def _score_columns(board: Board, competitors: Sequence[Board]) -> dict[str, list[str]]:
    columns = dict(list(_numbers(board, competitors, "placed_by").items())[:1])
    columns["Mean"] = [number(own["mean"]) for own in competitors]
    if any(own["mean_interval"] for own in competitors):
        columns["±"] = [
            number(own["mean_interval"][1] - own["mean"], 3) if own["mean_interval"] else "–"
            for own in competitors
        ]
    if any(own.get("broken") is not None for own in competitors):
        columns["Broken"] = [f"{own['broken']}/{own['lanes']}" for own in competitors]
    if any(own["failed"] for own in competitors):
        columns["Failed"] = [f"{own['failed']}/{own['lanes']}" for own in competitors]
    return columns


def _grid(columns: Mapping[str, list[str]], text_columns: tuple[int, ...]) -> Grid:
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Grid(list(columns), rows, text_columns)
