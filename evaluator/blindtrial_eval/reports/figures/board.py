"""Figures that need nothing but a ranking."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from blindtrial_eval.reports.figures import canvas
from blindtrial_eval.reports.grids import Board

# Up to this many entries, each cell has room for its counts.
_ROOM_FOR_COUNTS = 12


def pairwise_wins(ranking: Board) -> Figure:
    """How often each row's entry beat each column's."""
    names = [entry["name"] for entry in ranking["entries"][: canvas.MAX_ROWS]]
    if not ranking["pairs"]:
        return canvas.message("There are no pairs to show.")
    row = {name: i for i, name in enumerate(names)}
    roomy = len(names) <= _ROOM_FOR_COUNTS
    side = max(3, len(names) * 0.62) if roomy else max(6, len(names) * 0.18)
    margin = 0.075 * max(len(canvas.label(name)) for name in names)
    figure = canvas.new_figure(side + margin + 2, side + margin * (0.7 if roomy else 1) + 1)
    axes = figure.subplots()
    shares = np.full((len(names), len(names)), np.nan)
    marked = []
    for pair in ranking["pairs"]:
        if pair["a"] not in row or pair["b"] not in row:
            continue
        a, b = row[pair["a"]], row[pair["b"]]
        shares[a, b], shares[b, a] = pair["win_share"], 1 - pair["win_share"]
        ink = "white" if abs(pair["win_share"] - 0.5) > 0.3 else "black"
        for i, j, won, lost in ((a, b, "wins", "losses"), (b, a, "losses", "wins")):
            beats = bool(pair["significant"]) and pair[won] > pair[lost]
            if roomy:
                joint = "–" if pair["wins"] + pair["losses"] < 1000 else "\n–"
                text = f"{pair[won]}{joint}{pair[lost]}" + ("\n●" if beats else "")
                axes.text(j, i, text, ha="center", va="center", color=ink, fontsize=8.5)
            elif beats:
                marked.append((j, i, ink))
    if marked:
        columns, rows, inks = zip(*marked, strict=True)
        axes.scatter(columns, rows, s=7, c=inks, linewidths=0)
    image = axes.imshow(shares, cmap="RdBu", vmin=0, vmax=1, interpolation="nearest")
    canvas.name_rows(axes, names)
    axes.set_xticks(
        range(len(names)),
        labels=list(map(canvas.label, names)),
        rotation=45 if roomy else 90,
        ha="right",
        va="top" if roomy else "center",
        rotation_mode="anchor",
        fontsize=9,
        **canvas.as_text(),
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="Won by the row")
    title = f"Row against column{canvas.shown_of(len(names), len(ranking['entries']))}"
    key = "\n● the row wins significantly" if ranking["claims"] else ""
    axes.set_title(title + key, fontsize=10)
    return figure


def place_intervals(ranking: Board) -> Figure:
    """Each entry's place, and the places that the evidence allows."""
    entries = ranking["entries"][: canvas.MAX_ROWS]
    if not entries:
        return canvas.message("There are no entries.")
    figure = canvas.new_figure(7.5, 1.4 + len(entries) * (0.32 if len(entries) <= 15 else 0.19))
    axes = figure.subplots()
    rows = range(len(entries))
    title = "Places"
    if entries[0]["place_interval"]:
        low, high = np.array([entry["place_interval"] for entry in entries]).T
        axes.barh(rows, high - low + 0.7, left=low - 0.35, height=0.6, color="#a6cee3")
        title = "Places (dots) and what they could be (bars, 95% for all at once)"
    axes.plot([entry["place"] for entry in entries], rows, "o", color="#08306b", markersize=5)
    canvas.name_rows(axes, [entry["name"] for entry in entries])
    canvas.open_frame(axes)
    worst = max(max([entry["place"], *(entry["place_interval"] or [])]) for entry in entries)
    ticks = MaxNLocator(integer=True, steps=[1, 2, 5, 10]).tick_values(1, max(worst, 2))
    axes.set_xticks(sorted({1, *(int(tick) for tick in ticks if 1 <= tick <= worst)}))
    axes.set(xlim=(0.5, worst + 0.5), xlabel="Place")
    axes.tick_params(axis="x", labeltop=len(entries) > 15)
    figure.suptitle(title + canvas.shown_of(len(entries), len(ranking["entries"])), fontsize=10)
    return figure
