"""Figures of a ranking, of scores and of learning curves.

Each function returns a Matplotlib `Figure` made without pyplot, so a server can call it.
`render` turns one into bytes, and `save` into a file.
"""

import io
import math
import threading
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.reports.grids import Board, printable
from blindtrial_eval.stats import means
from blindtrial_eval.stats.curves import CurveLike
from blindtrial_eval.stats.pairs import pairs_among
from blindtrial_eval.stats.scores import Floats, as_scores

FORMATS = ("png", "svg", "pdf")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#c8c8c8"
DASHES = ("-", "--", "-.", ":")

# Of a larger field, a figure shows the top.
MAX_ROWS = 60
_MAX_TASKS = 12
_MAX_DOTS = 300
_MAX_POINTS = 500
_LONGEST_NAME = 28
# Up to this many entries, each cell has room for its counts.
_ROOM_FOR_COUNTS = 12
# Matplotlib's settings and Python's warning filters are global.
_DRAWING = threading.Lock()


def render(figure: Figure, file_format: str = "png") -> bytes:
    """In SVG, text stays text, so a browser shows scripts that no font here has."""
    if file_format not in FORMATS:
        raise InputError(f"Unknown figure format {file_format!r}: {suggest(file_format, FORMATS)}")
    content = io.BytesIO()
    with _DRAWING, warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(content, format=file_format)
    return content.getvalue()


def save(figure: Figure, path: str | Path) -> None:
    """The file's suffix gives the format."""
    Path(path).write_bytes(render(figure, Path(path).suffix[1:].lower()))


def pairwise_wins(ranking: Board) -> Figure:
    """How often each row's entry beat each column's."""
    names = [entry["name"] for entry in ranking["entries"][:MAX_ROWS]]
    if not ranking["pairs"]:
        return message("There are no pairs to show.")
    row = {name: i for i, name in enumerate(names)}
    roomy = len(names) <= _ROOM_FOR_COUNTS
    side = max(3, len(names) * 0.62) if roomy else max(6, len(names) * 0.18)
    margin = 0.075 * max(len(label(name)) for name in names)
    figure = new_figure(side + margin + 2, side + margin * (0.7 if roomy else 1) + 1)
    axes = figure.subplots()
    shares = np.full((len(names), len(names)), np.nan)
    marked = []
    for pair in pairs_among(ranking, MAX_ROWS):
        a, b = row[pair["a"]], row[pair["b"]]
        shares[a, b], shares[b, a] = pair["win_share"], 1 - pair["win_share"]
        ink = "white" if abs(pair["win_share"] - 0.5) > 0.3 else "black"
        wins, losses = pair["wins"], pair["losses"]
        for i, j, won, lost in ((a, b, wins, losses), (b, a, losses, wins)):
            beats = bool(pair["significant"]) and won > lost
            if roomy:
                joint = "–" if pair["wins"] + pair["losses"] < 1000 else "\n–"
                text = f"{won}{joint}{lost}" + ("\n●" if beats else "")
                axes.text(j, i, text, ha="center", va="center", color=ink, fontsize=8.5)
            elif beats:
                marked.append((j, i, ink))
    if marked:
        columns, rows, inks = zip(*marked, strict=True)
        axes.scatter(columns, rows, s=7, c=inks, linewidths=0)
    image = axes.imshow(shares, cmap="RdBu", vmin=0, vmax=1, interpolation="nearest")
    name_rows(axes, names)
    axes.set_xticks(
        range(len(names)),
        labels=list(map(label, names)),
        rotation=45 if roomy else 90,
        ha="right",
        va="top" if roomy else "center",
        rotation_mode="anchor",
        fontsize=9,
        **as_text(),
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="Won by the row")
    title = f"Row against column{shown_of(len(names), len(ranking['entries']))}"
    key = "\n● the row wins significantly" if ranking["claims"] else ""
    axes.set_title(title + key, fontsize=10)
    return figure


def place_intervals(ranking: Board) -> Figure:
    """Each entry's place, and the places that the evidence allows."""
    entries = ranking["entries"][:MAX_ROWS]
    if not entries:
        return message("There are no entries.")
    figure = new_figure(7.5, 1.4 + len(entries) * (0.32 if len(entries) <= 15 else 0.19))
    axes = figure.subplots()
    rows = range(len(entries))
    title = "Places"
    if entries[0]["place_interval"]:
        low, high = np.array([entry["place_interval"] for entry in entries]).T
        axes.barh(rows, high - low + 0.7, left=low - 0.35, height=0.6, color="#a6cee3")
        title = "Places (dots) and what they could be (bars, 95% for all at once)"
    axes.plot([entry["place"] for entry in entries], rows, "o", color="#08306b", markersize=5)
    name_rows(axes, [entry["name"] for entry in entries])
    open_frame(axes)
    worst = max(max([entry["place"], *(entry["place_interval"] or [])]) for entry in entries)
    ticks = MaxNLocator(integer=True, steps=[1, 2, 5, 10]).tick_values(1, max(worst, 2))
    axes.set_xticks(sorted({1, *(int(tick) for tick in ticks if 1 <= tick <= worst)}))
    axes.set(xlim=(0.5, worst + 0.5), xlabel="Place")
    axes.tick_params(axis="x", labeltop=len(entries) > 15)
    figure.suptitle(title + shown_of(len(entries), len(ranking["entries"])), fontsize=10)
    return figure


def score_distributions(scores: Mapping[str, Mapping[str, ArrayLike]]) -> Figure:
    """Draw competitor → task → scores, as `rank` takes them, in the order given."""
    names = list(scores)[:MAX_ROWS]
    if not names:
        return message("There are no scores.")
    tasks = list(scores[names[0]])[:_MAX_TASKS]
    columns = min(len(tasks), 3)
    rows = math.ceil(len(tasks) / columns)
    height = 1.1 + len(names) * (0.42 if len(names) <= 15 else 0.2)
    figure = new_figure(3.5 + 4 * columns, rows * height + 0.4)
    for position, task in enumerate(tasks):
        axes = figure.add_subplot(rows, columns, position + 1)
        arrays = [as_scores(scores[name][task], repr(name)) for name in names]
        _draw_scores(axes, [array.reshape(len(array), -1).mean(axis=1) for array in arrays])
        name_rows(axes, names)
        axes.tick_params(labelleft=position % columns == 0)
        if len(tasks) > 1:
            axes.set_title(label(task), fontsize=10, **as_text())
    title = "Scores: lanes (dots), their middle half and median (box), and mean (◆)"
    title += shown_of(len(names), len(scores))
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
        axes.plot(dots, heights, ".", color=COLOURS[0], alpha=0.45, markeredgewidth=0)
        low, median, high = np.percentile(own, [25, 50, 75])
        across = [median, low, low, median, median, high, high, median]
        axes.plot(across, row + 0.32 * np.array([1, 1, -1, -1, 1, 1, -1, -1]), "k", linewidth=0.8)
        if not failed:
            axes.plot(own.mean(), row, "D", color=COLOURS[1], markersize=4.5)
    open_frame(axes)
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
    names = list(curves)[:MAX_ROWS]
    tasks = list(dict.fromkeys(task for name in names for task in curves[name]))[:_MAX_TASKS]
    if not tasks:
        return message("There are no learning curves.")
    together = len(names) <= len(COLOURS)
    columns = math.ceil(math.sqrt(len(names)))
    size = (8, 4) if together else (2.1 * columns + 0.6, 1.5 * math.ceil(len(names) / columns) + 1)
    figure = new_figure(size[0], size[1] * len(tasks))
    for task, part in zip(tasks, figure.subfigures(len(tasks), squeeze=False).flat, strict=True):
        bands = {name: _Band(curves[name][task]) for name in names if task in curves[name]}
        panels = _overlay(part, bands) if together else _small_panels(part, bands, columns)
        for axes in panels:
            open_frame(axes)
            if threshold is not None:
                axes.axhline(threshold, color="#555555", linewidth=0.8, linestyle=":")
        title = f"{label(task)}: mean" if task else "Mean"
        title += f" over lanes, with its 95% interval{shown_of(len(names), len(curves))}"
        part.suptitle(title, fontsize=10, **as_text())
        part.supxlabel(label(x_label), fontsize=10, **as_text())
        part.supylabel(label(y_label), fontsize=10, **as_text())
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
        return label(name) + (f"\n({self.gaps} of its lanes have gaps)" if self.gaps else "")


def _overlay(part: SubFigure, bands: Mapping[str, _Band]) -> list[Axes]:
    axes = part.add_subplot()
    for i, band in enumerate(bands.values()):
        band.draw(axes, COLOURS[i], DASHES[i % len(DASHES)])
    # Matplotlib would drop a label that starts with an underscore, so names go in afterwards.
    legend = axes.legend(
        axes.lines, ["-"] * len(bands), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, (name, band) in zip(legend.get_texts(), bands.items(), strict=True):
        text.set(text=band.label(name), fontsize=9, **as_text())
    return [axes]


def _small_panels(part: SubFigure, bands: Mapping[str, _Band], columns: int) -> list[Axes]:
    rows = math.ceil(len(bands) / columns)
    field = [np.column_stack([band.x, band.mean]) for band in bands.values()]
    panels = []
    for i, (name, band) in enumerate(bands.items()):
        axes = part.add_subplot(rows, columns, i + 1)
        # With the whole field behind it, every panel gets the same limits.
        axes.add_collection(LineCollection(field, colors=_GREY, linewidths=0.5, zorder=1))
        axes.autoscale_view()
        axes.set_autoscale_on(False)
        band.draw(axes, COLOURS[0])
        axes.set_title(band.label(name), fontsize=8.5, pad=2, **as_text())
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=8, labelleft=i % columns == 0)
        axes.tick_params(labelbottom=i + columns >= len(bands))
        panels.append(axes)
    return panels


def _evenly(length: int, most: int) -> np.ndarray:
    """Positions of at most so many items, the first and last among them."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def message(text: str) -> Figure:
    """Stands in for a figure that has nothing to show."""
    figure = new_figure(5, 1)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def label(name: str) -> str:
    """Shorten in the middle, since long names often differ only at the end."""
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 10]}…{text[-9:]}"


@cache
def as_text() -> dict[str, Any]:
    """Text properties for users' words: `$` is no formula, and other scripts find a font."""
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei")
    families = ["DejaVu Sans", *(name for name in fallbacks if name in installed)]
    return {"parse_math": False, "fontfamily": [*families, "sans-serif"]}


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), labels=list(map(label, names)), fontsize=9, **as_text())
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def open_frame(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#ececec")
    axes.set_axisbelow(True)


def shown_of(shown: int, total: int) -> str:
    return f" (the first {shown} of {total:,})" if shown < total else ""
