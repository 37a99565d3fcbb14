"""Charts of entries' lanes: against each other, and over time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindtrial_eval.play.result import Curve
from blindtrial_eval.reports.wording import number
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.web.charts import Chart, axis_over

Floats = NDArray[np.float64]

# A chart of more marks than this is slow to load and no clearer. Lanes are in random order.
MAX_MARKS = 400


def _side(lead: float) -> str:
    return "a" if lead > 0 else "b" if lead < 0 else "tie"


def score_text(score: float) -> str:
    return "failed" if math.isnan(score) else number(score)


def duel_chart(names: Sequence[str], numbers: Sequence[int], a: Floats, b: Floats) -> Chart:
    """A mark for each lane, above the diagonal where the first did better."""
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    both = [score for pair in pairs for score in pair]
    chart = Chart(
        axis_over(both, names[1]),
        axis_over(both, names[0]),
        f"The score of {names[0]} against that of {names[1]}, in each lane",
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for lane, (own, other) in zip(numbers, pairs, strict=True):
        chart.mark(
            other, own, _side(own - other), f"Lane {lane}: {score_text(own)} to {score_text(other)}"
        )
    return chart


def margin_chart(names: Sequence[str], numbers: Sequence[int], a: Floats, b: Floats) -> Chart:
    """How much each lane was won by, which the sign test ignores."""
    leads = (a - b).tolist()
    lanes = sorted((i for i, x in enumerate(leads) if not math.isnan(x)), key=lambda i: -leads[i])
    chart = Chart(
        axis_over([0, len(lanes)], "Lanes that both finished, sorted", margin=0),
        axis_over([0, *leads], f"Lead of {names[0]}"),
        f"By how much {names[0]} led {names[1]} in each lane",
    )
    for x, i in enumerate(lanes):
        chart.bar(x, leads[i], _side(leads[i]), f"Lane {numbers[i]}: {number(leads[i])}")
    return chart


def curve_chart(task: TaskSpec, curves: Sequence[Curve]) -> Chart | None:
    """For one entry or two, the median lane's return inside the band of the middle half."""
    drawn = []
    for kind, (x, y) in zip("ab", curves, strict=False):
        y = np.where(np.isfinite(y), y, np.nan)  # a huge return overflows a curve's float32
        known = ~np.isnan(y).all(axis=0)
        if known.any():
            low, median, high = np.nanquantile(y[:, known], [0.25, 0.5, 0.75], axis=0).tolist()
            drawn.append((kind, x[known].tolist(), low, median, high))
    if not drawn:
        return None
    chart = Chart(
        axis_over([0, *curves[0].x.tolist()], task.unit.capitalize(), margin=0),
        axis_over([y for _, _, low, _, high in drawn for y in low + high], "Return of an episode"),
        "Learning curves",
    )
    for kind, xs, low, median, high in drawn:
        chart.band(xs, low, high, kind)
        chart.line(xs, median, kind)
    return chart
