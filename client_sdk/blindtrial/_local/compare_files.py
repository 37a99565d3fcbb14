"""The figures and the report that `compare` saves. Importing this loads Matplotlib."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blindtrial_eval.reports import figures, paper_figures
from blindtrial_eval.reports.grids import Board
from blindtrial_eval.reports.page import report_page
from blindtrial_eval.stats.scores import Floats
from blindtrial_eval.tables.runs import Runs

_FLAGS = {"baselines": "baseline", "scales": "scale", "agents": "agent"}


def draw_ranking(
    ranking: Board, lanes: Mapping[str, Mapping[str, Floats]], runs: Runs | None
) -> dict[str, Figure]:
    """`runs` are those of the ranking's aggregates, if it has any."""
    drawn = {}
    if runs:
        drawn["aggregates"] = paper_figures.aggregate_intervals(ranking, runs.score_name)
        drawn["profiles"] = paper_figures.performance_profiles(ranking, runs.score_name)
        if ranking["aggregates"]["curves"]:
            names = runs.step_name, runs.score_name
            drawn["efficiency"] = paper_figures.sample_efficiency(ranking, *names)
        drawn["separation"] = paper_figures.not_separated(ranking)
    in_order = [own["name"] for own in [*ranking["entries"], *ranking["baselines"]]]
    return drawn | {
        "wins": figures.pairwise_wins(ranking),
        "places": figures.place_intervals(ranking),
        "scores": figures.score_distributions({name: lanes[name] for name in in_order}),
    }


def save_figures(drawn: Mapping[str, Figure], folder: Path, file_format: str) -> None:
    files = {name: figures.render(figure, file_format) for name, figure in drawn.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.{file_format}").write_bytes(content)


def save_report(
    ranking: Board,
    drawn: Mapping[str, Figure],
    path: Path,
    sources: Sequence[Any],
    keywords: Mapping[str, Any],
) -> None:
    page = report_page(ranking, drawn, _command(sources, keywords))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")


def _command(sources: Sequence[Any], keywords: Mapping[str, Any]) -> str:
    """What repeats a call of `compare`: a command if it read only files, or else the call."""
    keywords = {key: own for key, own in keywords.items() if own not in ((), [], {})}
    in_files = all(isinstance(own, str | os.PathLike) for own in sources)
    if not in_files or isinstance(keywords.get("reference"), Mapping) or "rows" in keywords:
        given = [
            repr(os.fspath(own)) if isinstance(own, str | os.PathLike) else "..." for own in sources
        ]
        given += [f"{key}={own!r}" for key, own in keywords.items()]
        return f"blindtrial.compare({', '.join(given)})"
    words = ["blindtrial", "compare", *map(os.fspath, sources)]
    for key, own in keywords.items():
        flag = "--" + _FLAGS.get(key, key).replace("_", "-")
        if isinstance(own, Mapping):
            own = [f"{task}={':'.join(map(str, np.ravel(x)))}" for task, x in own.items()]
        for each in own if isinstance(own, list | tuple | set) else [own]:
            words += [flag] if each is True else [flag, str(each)]
    return shlex.join(words)
