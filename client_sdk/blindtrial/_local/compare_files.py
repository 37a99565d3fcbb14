"""The figures and the report that `compare` saves. Importing this loads Matplotlib."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from blindtrial_eval.reports import figures, paper_figures
from blindtrial_eval.reports.grids import Board
from blindtrial_eval.stats.scores import Floats
from blindtrial_eval.tables.runs import Runs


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
