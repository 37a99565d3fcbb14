"""Figures of what happened lane by lane: the spread of scores, and learning curves."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike

from blindtrial_eval.reports.figures import canvas
from blindtrial_eval.stats import means
from blindtrial_eval.stats.curves import CurveLike
from blindtrial_eval.stats.scores import Floats, as_scores

_MAX_TASKS = 12
_MAX_DOTS = 300
_MAX_POINTS = 500
_DASHES = ("-", "--", "-.", ":")


def score_distributions(scores: Mapping[str, Mapping[str, ArrayLike]]) -> Figure:
    """Draw competitor → task → scores, as `rank` takes them, in the order given."""
    names = list(scores)[: canvas.MAX_ROWS]
    if not names:
        return canvas.message("There are no scores.")
    tasks = list(scores[names[0]])[:_MAX_TASKS]
    columns = min(len(tasks), 3)
    rows = math.ceil(len(tasks) / columns)
    height = 1.1 + len(names) * (0.42 if len(names) <= 15 else 0.2)
    figure = canvas.new_figure(3.5 + 4 * columns, rows * height + 0.4)
    for position, task in enumerate(tasks):
        axes = figure.add_subplot(rows, columns, position + 1)
        arrays = [as_scores(scores[name][task], repr(name)) for name in names]
        _draw_scores(axes, [array.reshape(len(array), -1).mean(axis=1) for array in arrays])
        canvas.name_rows(axes, names)
        axes.tick_params(labelleft=position % columns == 0)
        if len(tasks) > 1:
            axes.set_title(canvas.label(task), fontsize=10, **canvas.as_text())
    title = "Scores: lanes (dots), their middle half and median (box), and mean (◆)"
    title += canvas.shown_of(len(names), len(scores))
    if len(tasks) < len(scores[names[0]]):
        title += f", on the first {len(tasks)} tasks"
    figure.suptitle(title, fontsize=10)
    return figure


def _draw_scores(axes: Axes, competitors: list[Floats]) -> None:
    jitter = np.random.default_rng(0)
    finished = [np.sort(own[~np.isnan(own)]) for own in competitors]
    for row, (own, lanes) in enumerate(zip(finished, competitors, strict=True)):
        if failed := len(lanes) - len(own):
            where = axes.get_yaxis_transform()
            axes.text(1.01, row, f"{failed} failed", transform=where, va="center", fontsize=8)
        if not len(own):
            continue
        dots = own[_evenly(len(own), _MAX_DOTS)]
        heights = row + jitter.uniform(-0.22, 0.22, len(dots))
        axes.plot(dots, heights, ".", color=canvas.COLOURS[0], alpha=0.45, markeredgewidth=0)
        low, median, high = np.percentile(own, [25, 50, 75])
        across = [median, low, low, median, median, high, high, median]
        axes.plot(across, row + 0.32 * np.array([1, 1, -1, -1, 1, 1, -1, -1]), "k", linewidth=0.8)
        if not failed:
            axes.plot(own.mean(), row, "D", color=canvas.COLOURS[1], markersize=4.5)
    canvas.open_frame(axes)
    axes.set_xlabel("Score")
    axes.tick_params(axis="x", labelsize=9)
    axes.locator_params(axis="x", nbins=6)
    everything = np.concatenate(finished)
    if len(everything):
        # A few huge scores would squeeze all the others into a line.
        typical = np.median(np.abs(everything))
        if 0 < 30 * typical < np.abs(everything).max():
            small = np.percentile(np.abs(everything[everything != 0]), 10)
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(small)))
            axes.set_xlabel("Score (logarithmic away from 0)")
            axes.autoscale_view()


def learning_curves(
    curves: Mapping[str, Mapping[str, CurveLike]],
    *,
    x_label: str = "Episodes",
    y_label: str = "Return",
    threshold: float | None = None,
) -> Figure:
    """Draw agent → task → curves: the mean over lanes, with its 95% interval.

    A few agents share a panel for each task. In a larger field each has a small panel of its own.
    """
    names = list(curves)[: canvas.MAX_ROWS]
    tasks = list(dict.fromkeys(task for name in names for task in curves[name]))[:_MAX_TASKS]
    if not tasks:
        return canvas.message("There are no learning curves.")
    together = len(names) <= len(canvas.COLOURS)
    columns = math.ceil(math.sqrt(len(names)))
    size = (8, 4) if together else (2.1 * columns + 0.6, 1.5 * math.ceil(len(names) / columns) + 1)
    figure = canvas.new_figure(size[0], size[1] * len(tasks))
    for task, part in zip(tasks, figure.subfigures(len(tasks), squeeze=False).flat, strict=True):
        bands = {name: _Band(curves[name][task]) for name in names if task in curves[name]}
        panels = _overlay(part, bands) if together else _small_panels(part, bands, columns)
        for axes in panels:
            canvas.open_frame(axes)
            if threshold is not None:
                axes.axhline(threshold, color="#555555", linewidth=0.8, linestyle=":")
        title = f"{canvas.label(task)}: mean" if task else "Mean"
        title += f" over lanes, with its 95% interval{canvas.shown_of(len(names), len(curves))}"
        part.suptitle(title, fontsize=10, **canvas.as_text())
        part.supxlabel(canvas.label(x_label), fontsize=10, **canvas.as_text())
        part.supylabel(canvas.label(y_label), fontsize=10, **canvas.as_text())
    return figure


class _Band:
    """A mean curve. Failed lanes cannot be drawn, so its label counts them."""

    def __init__(self, curves: CurveLike) -> None:
        points = _evenly(len(curves.x), _MAX_POINTS)
        lanes = np.asarray(curves.y, dtype=np.float64)[:, points]
        self.x = np.asarray(curves.x)[points]
        known = np.isfinite(lanes)
        counts = known.sum(axis=0).astype(np.float64)
        with np.errstate(all="ignore"):
            self.mean = lanes.sum(axis=0, where=known) / counts
            squares = ((lanes - self.mean) ** 2).sum(axis=0, where=known)
            self.margin = means.t_margin([squares / (counts - 1) / counts], [counts])
        self.gaps = int((~known).any(axis=1).sum())

    def draw(self, axes: Axes, colour: str, dashes: str = "-") -> None:
        marker = "o" if len(self.x) <= 12 else ""
        axes.plot(self.x, self.mean, color=colour, linestyle=dashes, marker=marker, markersize=3)
        low, high = self.mean - self.margin, self.mean + self.margin
        axes.fill_between(self.x, low, high, color=colour, alpha=0.18, linewidth=0)

    def label(self, name: str) -> str:
        return canvas.label(name) + (f"\n({self.gaps} of its lanes have gaps)" if self.gaps else "")


def _overlay(part: SubFigure, bands: Mapping[str, _Band]) -> list[Axes]:
    axes = part.add_subplot()
    for i, band in enumerate(bands.values()):
        band.draw(axes, canvas.COLOURS[i], _DASHES[i % len(_DASHES)])
    # Matplotlib would drop a label that starts with an underscore, so names go in afterwards.
    legend = axes.legend(
        axes.lines, ["-"] * len(bands), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, (name, band) in zip(legend.get_texts(), bands.items(), strict=True):
        text.set(text=band.label(name), fontsize=9, **canvas.as_text())
    return [axes]


def _small_panels(part: SubFigure, bands: Mapping[str, _Band], columns: int) -> list[Axes]:
    rows = math.ceil(len(bands) / columns)
    field = [np.column_stack([band.x, band.mean]) for band in bands.values()]
    panels = []
    for i, (name, band) in enumerate(bands.items()):
        axes = part.add_subplot(rows, columns, i + 1)
        # With the whole field behind it, every panel gets the same limits.
        axes.add_collection(LineCollection(field, colors=canvas.GREY, linewidths=0.5, zorder=1))
        axes.autoscale_view()
        axes.set_autoscale_on(False)
        band.draw(axes, canvas.COLOURS[0])
        axes.set_title(band.label(name), fontsize=8.5, pad=2, **canvas.as_text())
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=8, labelleft=i % columns == 0)
        axes.tick_params(labelbottom=i + columns >= len(bands))
        panels.append(axes)
    return panels


def _evenly(length: int, most: int) -> np.ndarray:
    """Positions of at most so many items, the first and last among them."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)
