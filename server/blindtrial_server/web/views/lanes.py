"""Charts of entries' lanes: against each other, over time, and against their thetas."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.parameters import Theta
from blindtrial_eval.play.result import Curve
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.wording import number
from blindtrial_server.web.charts import Chart, axis_of_words, axis_over

Floats = NDArray[np.float64]

# A chart of more marks than this is slow to load and no clearer. Lanes are in random order.
MAX_MARKS = 400
MAX_PARAMETERS = 12
_TREND_POINTS = 5


def _side(lead: float) -> str:
    return "a" if lead > 0 else "b" if lead < 0 else "tie"


def _score(score: float) -> str:
    return "failed" if math.isnan(score) else number(score)


def duel_chart(names: Sequence[str], a: Floats, b: Floats) -> Chart:
    """A mark for each lane, above the diagonal where the first did better."""
    pairs = list(zip(a[:MAX_MARKS].tolist(), b[:MAX_MARKS].tolist(), strict=True))
    both = [score for pair in pairs for score in pair]
    chart = Chart(
        axis_over(both, names[1]),
        axis_over(both, names[0]),
        f"The score of {names[0]} against that of {names[1]}, in each lane",
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for lane, (own, other) in enumerate(pairs):
        chart.mark(other, own, _side(own - other), f"Lane {lane}: {_score(own)} to {_score(other)}")
    return chart


def margin_chart(names: Sequence[str], a: Floats, b: Floats) -> Chart:
    """How much each lane was won by, which the sign test ignores."""
    leads = (a - b)[:MAX_MARKS].tolist()
    lanes = sorted((i for i, x in enumerate(leads) if not math.isnan(x)), key=lambda i: -leads[i])
    chart = Chart(
        axis_over([0, len(lanes)], "Lanes that both finished, sorted", margin=0),
        axis_over([0, *leads], f"Lead of {names[0]}"),
        f"By how much {names[0]} led {names[1]} in each lane",
    )
    for x, lane in enumerate(lanes):
        chart.bar(x, leads[lane], _side(leads[lane]), f"Lane {lane}: {number(leads[lane])}")
    return chart


def curve_chart(task: TaskSpec, curves: Sequence[Curve]) -> Chart | None:
    """For one entry or two, the median lane's return inside the band of the middle half."""
    drawn = []
    for kind, (x, y) in zip("ab", curves, strict=False):
        known = ~np.isnan(y).all(axis=0)
        if known.any():
            quartiles = np.nanquantile(y[:, known], [0.25, 0.5, 0.75], axis=0)
            drawn.append((kind, x[known].tolist(), *quartiles.tolist()))
    if not drawn:
        return None
    chart = Chart(
        axis_over([0, *curves[0].x.tolist()], "Episodes" if task.episodes else "Steps", margin=0),
        axis_over([y for _, _, low, _, high in drawn for y in low + high], "Return of an episode"),
        "Learning curves",
    )
    for kind, xs, low, median, high in drawn:
        chart.band(xs, low, high, kind)
        chart.line(xs, median, kind)
    return chart


class Trial(NamedTuple):
    lane: int
    theta: Theta
    score: float


class Dependence(NamedTuple):
    """`swing` is how far the median score moves across the parameter's range."""

    parameter: str
    chart: Chart
    swing: float
    worst: str


def dependences(trials: Sequence[Trial], link: Callable[[int], str | None]) -> list[Dependence]:
    """Scores against each parameter that varies; first those that move the score most."""
    flat = [dict(flatten(trial.theta)) for trial in trials]
    names = dict.fromkeys(name for theta in flat for name in theta)
    columns = {name: [theta.get(name) for theta in flat] for name in names}
    hrefs = [link(trial.lane) for trial in trials]
    found = [
        _dependence(name, values, trials, hrefs)
        for name, values in columns.items()
        if len(set(values)) > 1
    ]
    return sorted(found, key=lambda one: -one.swing)[:MAX_PARAMETERS]


def flatten(theta: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in theta.items():
        if isinstance(value, list | tuple):
            yield from flatten({f"{name}[{i}]": item for i, item in enumerate(value)})
        else:
            yield name, value


def word(value: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return number(value, 3)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _dependence(
    name: str, values: list[Any], trials: Sequence[Trial], hrefs: list[str | None]
) -> Dependence:
    scores, words = np.array([trial.score for trial in trials]), [word(v) for v in values]
    numeric = all(type(value) in (int, float) for value in values) and len(set(values)) > 3
    if numeric:
        xs, axis = np.array(values, float), axis_over(values, name)
        order = np.argsort(xs, kind="stable")
        groups = np.array_split(order, max(1, min(_TREND_POINTS, len(xs) // 4)))
        labels = [f"from {words[group[0]]} to {words[group[-1]]}" for group in groups]
    else:
        kinds = sorted(set(words))
        slots, axis = np.array([kinds.index(w) for w in words]), axis_of_words(kinds, name)
        groups = [np.flatnonzero(slots == slot) for slot in range(len(kinds))]
        labels = [f"at {kind}" for kind in kinds]
        # The golden ratio spreads a column's marks evenly, and the same way every time.
        xs = slots + (np.arange(len(slots)) * 0.618 % 1 - 0.5) * 0.5
    chart = Chart(axis, axis_over(scores.tolist(), "Score"), f"Score against {name}, in each lane")
    for trial, x, text, href in zip(trials, xs.tolist(), words, hrefs, strict=True):
        title = f"Lane {trial.lane}: {name} {text}, score {_score(trial.score)}"
        chart.mark(x, trial.score, "a", title, href)
    trend = [
        (float(np.median(xs[group])), float(np.nanmedian(scores[group])), label)
        for group, label in zip(groups, labels, strict=True)
        if not np.isnan(scores[group]).all()
    ]
    if len(trend) < 2:
        return Dependence(name, chart, 0.0, "")
    centres, medians, labels = map(list, zip(*trend, strict=True))
    if numeric:
        chart.line(centres, medians, "trend")
    else:
        for centre, median in zip(centres, medians, strict=True):
            chart.line([round(centre) - 0.35, round(centre) + 0.35], [median] * 2, "trend")
    swing = max(medians) - min(medians)
    return Dependence(name, chart, swing, labels[medians.index(min(medians))] if swing else "")
