"""Charts of entries' lanes: against each other, and over time."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_eval.files.phrases import count
from blindtrial_eval.play.result import Curve, Outcome
from blindtrial_eval.reports.wording import number
from blindtrial_eval.spec.criteria import Criteria
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.lanes import breaches, decide, merits
from blindtrial_eval.stats.scores import TaskScores, gather
from blindtrial_server.web.charts import Chart, axis_over

Floats = NDArray[np.float64]

# A chart of more marks than this is slow to load and no clearer. Lanes are in random order.
MAX_MARKS = 400


class Duel(NamedTuple):
    """Two entries in the lanes that count, as the board's rule decides them.

    `results` are 1 where the first entry won and -1 where the other did. `margins` have the same
    signs: they are in trials if a lane has several, or else in the `metric` that decides first,
    and infinite where a failure or a constraint decided. `a` and `b` are that metric's values.
    """

    names: Sequence[str]
    numbers: list[int]
    metric: str
    a: Floats
    b: Floats
    results: list[int]
    margins: list[float]
    in_trials: bool

    def side(self, i: int) -> str:
        return ("tie", "a", "b")[self.results[i]]

    def title(self, i: int) -> str:
        won = self.results[i]
        winner = f"won by {self.names[won < 0]}" if won else "tied"
        if won and self.in_trials:
            winner += f" by {count(abs(int(self.margins[i])), 'trial')}"
        values = f"{score_text(self.a[i])} to {score_text(self.b[i])}"
        return f"Lane {self.numbers[i]}: {values}, {winner}"


def duel_of(names: Sequence[str], both: TaskScores) -> Duel:
    own, other = merits(both)
    results, first = decide(own, other, both.starts), both.criteria.rank_by[0]
    a, b = both.lane_scores(first)
    if both.nested:
        trials = decide(own, other, np.arange(len(own), dtype=np.int64))
        sizes = np.abs(np.add.reduceat(trials, both.starts))
    else:
        broken = breaches(both)
        sizes = np.where(both.failed().any(0) | (broken[0] != broken[1]), np.inf, np.abs(a - b))
    margins = np.where(results == 0, 0.0, np.copysign(sizes, results)).tolist()
    numbers = list(map(int, both.lane_names))
    return Duel(names, numbers, first, a, b, results.tolist(), margins, both.nested)


def side_by_side(outcomes: Sequence[Outcome], criteria: Criteria) -> TaskScores:
    scores = {str(i): {"": own.trial_scores} for i, own in enumerate(outcomes)}
    metrics = {str(i): {"": own.trial_metrics} for i, own in enumerate(outcomes)}
    return gather(scores, metrics, {"": criteria})[""]


def worst_to_best(outcome: Outcome, criteria: Criteria) -> list[int]:
    """One entry's finished lanes, in the order that the board's rule gives their means."""
    task = side_by_side([outcome], criteria)
    means = {name: task.lane_scores(name).T for name in task.metrics}
    as_rivals = TaskScores(task.lane_scores().T, task.starts[:1], ["0"], means, criteria)
    order = np.argsort(merits(as_rivals)[:, 0], kind="stable")
    return [int(lane) for lane in order[~as_rivals.failed()[order, 0]]]


def score_text(score: float) -> str:
    return "failed" if math.isnan(score) else number(score)


def duel_chart(duel: Duel) -> Chart:
    """A mark for each of the first lanes, in the colour of its winner."""
    a, b, names = duel.a[:MAX_MARKS].tolist(), duel.b[:MAX_MARKS].tolist(), duel.names
    chart = Chart(
        axis_over(a + b, names[1]),
        axis_over(a + b, names[0]),
        f"The {duel.metric} of {names[0]} against that of {names[1]}, in each lane",
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for i, (own, other) in enumerate(zip(a, b, strict=True)):
        chart.mark(other, own, duel.side(i), duel.title(i))
    return chart


def margin_chart(duel: Duel) -> Chart:
    """How much each lane was won by, which the sign test ignores. Many lanes share their bars."""
    names, margins = duel.names, duel.margins
    order = sorted(range(len(margins)), key=lambda i: (-duel.results[i], -margins[i]))
    most = max((abs(lead) for lead in margins if math.isfinite(lead)), default=0) or 1
    outright = [math.copysign(1.1 * most, lead) for lead in margins if math.isinf(lead)]
    chart = Chart(
        axis_over([0, len(order)], "Lanes, sorted", margin=0),
        axis_over([0, *margins, *outright], f"Lead of {names[0]}"),
        f"By how much {names[0]} led {names[1]} in each lane",
    )
    x, width = 0, math.ceil(len(order) / MAX_MARKS)
    for _, group in groupby(order, key=lambda i: (duel.results[i], math.isinf(margins[i]))):
        alike = list(group)
        for start in range(0, len(alike), width):
            shared = alike[start : start + width]
            i = shared[len(shared) // 2]
            title = duel.title(i) if len(shared) == 1 else f"{len(shared)} lanes. {duel.title(i)}"
            chart.bar(x, len(shared), margins[i], duel.side(i), title)
            x += len(shared)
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
