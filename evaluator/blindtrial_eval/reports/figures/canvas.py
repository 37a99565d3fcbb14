"""What the figures share: colours, names that stay text, and output."""

import io
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.reports.grids import printable

FORMATS = ("png", "svg", "pdf")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#c8c8c8"

# Of a larger field, a figure shows the top.
MAX_ROWS = 60
_LONGEST_NAME = 28
# Matplotlib's settings and Python's warning filters are global.
_DRAWING = threading.Lock()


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
