"""The look that the studies' figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"]


@contextmanager
def panels(path: Path, count: int) -> Iterator[list[Any]]:
    """Yield a row of axes to draw on, then save them."""
    figure = Figure(figsize=(max(4.0 * count, 6.0), 3.4), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.set_prop_cycle(color=_COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    yield row
    figure.savefig(path, dpi=90)
