"""The figures that papers show: aggregates, profiles, sample efficiency and who is separated."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blindtrial_eval.reports.aggregates import shown_aggregates
from blindtrial_eval.reports.figures import (
    COLOURS,
    DASHES,
    MAX_ROWS,
    as_text,
    label,
    message,
    name_rows,
    new_figure,
    open_frame,
    shown_of,
)
from blindtrial_eval.reports.grids import Board
from blindtrial_eval.stats.pairs import pairs_among

# More lines than this cannot be told apart.
_MAX_LINES = 14


def aggregate_intervals(ranking: Board, score_name: str) -> Figure:
    everyone = [*ranking["entries"], *ranking["baselines"]]
    rows, shown = everyone[:MAX_ROWS], shown_aggregates(ranking)
    figure = new_figure(1.5 + 2.2 * len(shown), 1.2 + 0.3 * len(rows))
    for axes, (name, heading) in zip(figure.subplots(1, len(shown)), shown.items(), strict=True):
        for row, own in enumerate(rows):
            if interval := own[f"{name}_interval"]:
                colour = COLOURS[row % len(COLOURS)]
                axes.barh(row, np.ptp(interval), 0.6, interval[0], color=colour, alpha=0.6)
            axes.plot([own[name]] * 2, [row - 0.3, row + 0.3], color="black", linewidth=1.5)
        name_rows(axes, [own["name"] for own in rows])
        open_frame(axes)
        axes.use_sticky_edges = False
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelleft=name == "iqm", labelsize=9)
        axes.set_title(heading, fontsize=10)
    caption = _scores(ranking, score_name) + _intervals(ranking)
    figure.supxlabel(caption + shown_of(len(rows), len(everyone)), fontsize=10, **as_text())
    return figure


def performance_profiles(ranking: Board, score_name: str) -> Figure:
    figure, axes = _bands(ranking["aggregates"]["profiles"])
    axes.set_xlabel(f"{_scores(ranking, score_name)} (τ)", **as_text())
    axes.set(ylabel=f"Share of runs above τ{_intervals(ranking)}", ylim=(-0.02, 1.02))
    return figure


def sample_efficiency(ranking: Board, step_name: str, score_name: str) -> Figure:
    figure, axes = _bands(ranking["aggregates"]["curves"])
    axes.set_xlabel(_capital(step_name), **as_text())
    axes.set_ylabel(f"{_scores(ranking, score_name)}: IQM{_intervals(ranking)}", **as_text())
    return figure


def not_separated(ranking: Board) -> Figure:
    """Each line joins agents of which no two are separated, and any two such share a line.

    Bars over neighbouring places, as in Demšar's diagram, could not show that the first is
    separated from the second but not from the third.
    """
    entries = ranking["entries"][:MAX_ROWS]
    if len(entries) < 2:
        return message("There are no pairs to show.")
    groups = unseparated_groups(ranking)
    figure = new_figure(min(max(4.5, 2.5 + 0.3 * len(groups)), 20), 1 + 0.28 * len(entries))
    axes = figure.subplots()
    for column, group in enumerate(groups):
        axes.plot([column] * len(group), group, "o-", color=COLOURS[0], markersize=6)
    name_rows(axes, [f"{own['place']}. {own['name']}" for own in entries])
    open_frame(axes)
    axes.set(xticks=[], xlim=(-0.7, max(len(groups), 3) - 0.3))
    axes.spines[:].set_visible(False)
    title = "Dots on one line are not separated" if groups else "Every pair is separated"
    cut = shown_of(len(entries), len(ranking["entries"]))
    figure.suptitle(f"{title} (Holm, 5%){cut}", fontsize=10)
    return figure


def unseparated_groups(ranking: Board) -> list[list[int]]:
    """Positions on the board. Each group is grown from a pair that no earlier one holds."""
    row = {own["name"]: i for i, own in enumerate(ranking["entries"][:MAX_ROWS])}
    pairs = pairs_among(ranking, MAX_ROWS)
    close = {(row[pair["a"]], row[pair["b"]]) for pair in pairs if not pair["significant"]}
    groups, left = [], set(close)
    while left:
        group = list(min(left))
        for i in row.values():
            if all((min(i, j), max(i, j)) in close for j in group):
                group.append(i)
        groups.append(sorted(group))
        left.difference_update(combinations(groups[-1], 2))
    return sorted(groups)


def _bands(bands: Board) -> tuple[Figure, Axes]:
    figure = new_figure(7, 3.8)
    axes = figure.subplots()
    shown = dict(list(bands["agents"].items())[:_MAX_LINES])
    for i, own in enumerate(shown.values()):
        colour = COLOURS[i % len(COLOURS)]
        axes.plot(bands["x"], own["values"], color=colour, linestyle=DASHES[i % len(DASHES)])
        if own["low"]:
            axes.fill_between(bands["x"], own["low"], own["high"], color=colour, alpha=0.18, lw=0)
    # Matplotlib would drop a label that starts with an underscore, so names go in afterwards.
    legend = axes.legend(
        axes.lines, ["-"] * len(shown), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, name in zip(legend.get_texts(), shown, strict=True):
        text.set(text=label(name), fontsize=9, **as_text())
    axes.set_title(shown_of(len(shown), len(bands["agents"])), fontsize=9)
    open_frame(axes)
    return figure, axes


def _scores(ranking: Board, score_name: str) -> str:
    return "Normalized score" if ranking["aggregates"]["normalized"] else _capital(score_name)


def _capital(name: str) -> str:
    return label(name[:1].upper() + name[1:])


def _intervals(ranking: Board) -> str:
    return ", with 95% intervals" if ranking["aggregates"]["resamples"] else ""
