"""Charts of entries' lanes: against each other, and over time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_eval.play.result import Curve, Outcome, lane_scores
from blindtrial_eval.reports.wording import number
from blindtrial_eval.spec.criteria import Criteria
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.lanes import merits
from blindtrial_eval.stats.scores import TaskScores, exact_mean, fill_failures, gather
from blindtrial_server.web.charts import Chart, axis_over

Floats = NDArray[np.float64]

# A chart of more marks than this is slow to load and no clearer. Lanes are in random order.
MAX_MARKS = 400


class Duel(NamedTuple):
    """Two entries in some lanes. `a` and `b` are their values of the `metric` that decides first.

    `results` say who won each lane by the board's rule: 1 for the first entry, -1 for the other.
    """

    names: Sequence[str]
    numbers: Sequence[int]
    metric: str
    sign: int
    a: Floats
    b: Floats
    results: Sequence[int]

    def side(self, i: int) -> str:
        return ("tie", "a", "b")[self.results[i]]

    def title(self, i: int, numbers: str) -> str:
        """It names the winner where these numbers alone would not."""
        won, lead = self.results[i], self.sign * (self.a[i] - self.b[i])
        winner = f"won by {self.names[won < 0]}" if won else "tied"
        is_plain = math.isnan(lead) or np.sign(lead) == won
        return f"Lane {self.numbers[i]}: {numbers}{'' if is_plain else f', {winner}'}"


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


def run_mean(task: TaskSpec, outcome: Outcome) -> float | None:
    """Over all lanes: the finished ones alone would flatter an agent that fails when it does badly.

    A failed lane counts as the task's failure score, and without one the mean is unknown.
    """
    mean = exact_mean(fill_failures(lane_scores(outcome.trial_scores), task.failure_score).tolist())
    return None if math.isnan(mean) else mean


def score_text(score: float) -> str:
    return "failed" if math.isnan(score) else number(score)


def duel_chart(duel: Duel) -> Chart:
    """A mark for each lane, in the colour of its winner."""
    names, pairs = duel.names, list(zip(duel.a.tolist(), duel.b.tolist(), strict=True))
    both = [score for pair in pairs for score in pair]
    chart = Chart(
        axis_over(both, names[1]),
        axis_over(both, names[0]),
        f"The {duel.metric} of {names[0]} against that of {names[1]}, in each lane",
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for i, (own, other) in enumerate(pairs):
        title = duel.title(i, f"{score_text(own)} to {score_text(other)}")
        chart.mark(other, own, duel.side(i), title)
    return chart


def margin_chart(duel: Duel) -> Chart:
    """How much each lane was won by, which the sign test ignores."""
    names, leads = duel.names, (duel.sign * (duel.a - duel.b)).tolist()
    finished = (i for i, lead in enumerate(leads) if not math.isnan(lead))
    lanes = sorted(finished, key=lambda i: (-duel.results[i], -leads[i]))
    chart = Chart(
        axis_over([0, len(lanes)], "Lanes that both finished, sorted", margin=0),
        axis_over([0, *leads], f"Lead of {names[0]}"),
        f"By how much {names[0]} led {names[1]} in each lane",
    )
    for x, i in enumerate(lanes):
        chart.bar(x, leads[i], duel.side(i), duel.title(i, number(leads[i])))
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
