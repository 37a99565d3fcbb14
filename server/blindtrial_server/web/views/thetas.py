"""Where an agent fails: its scores against each parameter of the thetas."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.parameters import Theta
from blindtrial_eval.reports.wording import number
from blindtrial_server.web.charts import Chart, axis_of_words, axis_over
from blindtrial_server.web.views.lanes import Floats, score_text

MAX_PARAMETERS = 12
# A number's range is cut into this many groups of lanes.
_GROUPS = 5
# Among a dozen charts, some pattern always shows by chance. Only a stronger one is put in words.
_CLEAR = 0.005
_LETTERS_ON_AN_AXIS = 30


class Trial(NamedTuple):
    """`number` counts from 1, and is None where a lane has only one trial."""

    lane: int
    number: int | None
    theta: Theta
    score: float


class Dependence(NamedTuple):
    """`worst` names the values at which scores are worst, where the pattern is clear.

    Words that would not fit along the axis are numbered there. `key` has each, with its mean.
    """

    parameter: str
    chart: Chart
    p: float
    worst: str | None
    key: list[tuple[str, str]]


def dependences(
    trials: Sequence[Trial],
    link: Callable[[int, int | None], str | None],
    metric: str = "score",
    better: str = "higher",
) -> list[Dependence]:
    """A chart for each parameter that varies, the clearest pattern first.

    The trials' scores are values of the `metric` that decides a lane first.
    """
    flat = [dict(flatten(trial.theta)) for trial in trials]
    names = dict.fromkeys(name for theta in flat for name in theta)
    columns = {name: [theta.get(name) for theta in flat] for name in names}
    hrefs = [link(trial.lane, trial.number) for trial in trials]
    found = [
        _dependence(name, values, trials, hrefs, metric, better)
        for name, values in columns.items()
        if len(set(values)) > 1
    ]
    return sorted(found, key=lambda one: one.p)[:MAX_PARAMETERS]


def flatten(theta: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in theta.items():
        if isinstance(value, list | tuple):
            yield from flatten({f"{name}[{i}]": item for i, item in enumerate(value)})
        else:
            yield name, value


def word(value: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return number(value, 3).replace("-", "−")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _dependence(
    name: str,
    values: list[Any],
    trials: Sequence[Trial],
    hrefs: list[str | None],
    metric: str,
    better: str,
) -> Dependence:
    scores, words = np.array([trial.score for trial in trials]), [word(v) for v in values]
    numeric = all(type(value) in (int, float) for value in values) and len(set(values)) > 3
    key = []
    if numeric:
        xs, axis = np.array(values, float), axis_over(values, name)
        order = np.argsort(xs, kind="stable")
        groups = np.array_split(order, max(1, min(_GROUPS, len(xs) // 4)))
        labels = [f"from {words[group[0]]} to {words[group[-1]]}" for group in groups]
    else:
        kinds = sorted(set(words))
        slots, ticks = np.array([kinds.index(w) for w in words]), kinds
        groups = [np.flatnonzero(slots == slot) for slot in range(len(kinds))]
        if len(kinds) * max(map(len, kinds)) > _LETTERS_ON_AN_AXIS:
            ticks = [str(slot + 1) for slot in range(len(kinds))]
            key = [(kind, _mean_text(scores[own])) for kind, own in zip(kinds, groups, strict=True)]
        axis, labels = axis_of_words(ticks, name), [f"at {kind}" for kind in kinds]
        # The golden ratio spreads a column's marks evenly, and the same way every time.
        xs = slots + (np.arange(len(slots)) * 0.618 % 1 - 0.5) * 0.5
    label = "Score" if metric == "score" else metric
    chart = Chart(axis, axis_over(scores.tolist(), label), f"{label} against {name}, in each lane")
    for trial, x, text, href in zip(trials, xs.tolist(), words, hrefs, strict=True):
        where = f"Lane {trial.lane}{f', trial {trial.number}' if trial.number else ''}"
        title = f"{where}: {name} {text}, {metric} {score_text(trial.score)}"
        chart.mark(x, trial.score, "lost" if np.isnan(trial.score) else "a", title, href)
    scored = [group for group in groups if not np.isnan(scores[group]).all()]
    centres = [float(xs[group].mean()) for group in scored]
    means = [float(np.nanmean(scores[group])) for group in scored]
    if numeric:
        chart.line(centres, means, "trend")
    else:
        for centre, mean in zip(centres, means, strict=True):
            chart.line([round(centre) - 0.35, round(centre) + 0.35], [mean] * 2, "trend")
    p, lowest = _compare(scores if better == "higher" else -scores, groups)
    return Dependence(name, chart, p, labels[lowest] if p < _CLEAR else None, key)


def _mean_text(scores: Floats) -> str:
    failed = np.isnan(scores).sum()
    return f"{failed:,} of {scores.size:,} failed" if failed else word(float(scores.mean()))


def _compare(scores: Floats, groups: Sequence[NDArray[np.intp]]) -> tuple[float, int]:
    """Kruskal and Wallis's p, and the group that ranks lowest. A failed lane ranks last."""
    from scipy.stats import kruskal, rankdata  # slow to import, and seldom needed

    ranks = rankdata(np.nan_to_num(scores, nan=-np.inf))
    if len(groups) < 2 or ranks.min() == ranks.max():
        return 1.0, 0
    ranked = [ranks[group] for group in groups]
    return float(kruskal(*ranked).pvalue), int(np.argmin([own.mean() for own in ranked]))
