"""Compares learning curves: at each checkpoint, in time to a threshold, and at the end.

After Whiteson, Taylor and Stone (2009), who ran a t-test at each checkpoint. Many checkpoints
are many chances to be fooled, so here Holm's correction spans all the tests of a comparison.
"""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy.special import stdtr
from typing_extensions import TypedDict

from blindtrial_envs.errors import InputError
from blindtrial_eval.stats import means, signs
from blindtrial_eval.stats.result import ALPHA
from blindtrial_eval.stats.scores import Floats, fill_failures, finite_or_none
from blindtrial_eval.stats.unmatched import mann_whitney

MAX_TESTS = 1_000_000


class CurveLike(Protocol):
    """`x` is (points,) and `y` is (lanes, points), NaN where a lane has failed."""

    @property
    def x(self) -> np.ndarray: ...

    @property
    def y(self) -> np.ndarray: ...


class Curves(NamedTuple):
    x: Floats
    y: Floats


class Learner(TypedDict):
    """`means` and their 95% `margins` have an item for each checkpoint.

    `reached` counts the lanes that met the threshold. The others count as slowest in
    `median_to_threshold`, and leave `mean_to_threshold` unknown.
    """

    name: str
    lanes: int
    means: list[float | None]
    margins: list[float | None]
    final: float | None
    reached: int | None
    median_to_threshold: float | None
    mean_to_threshold: float | None


class CurvePair(TypedDict):
    """`p` is two-sided and uncorrected. `better` and `sooner` name a significant winner."""

    a: str
    b: str
    p: list[float | None]
    p_holm: list[float | None]
    better: list[str | None]
    threshold_p: float | None
    sooner: str | None


class CurveComparison(TypedDict):
    test: Literal["paired t", "Welch t"]
    threshold: float | None
    summary: str
    notes: list[str]
    checkpoints: list[float]
    agents: list[Learner]
    pairs: list[CurvePair]


def compare_curves(
    curves: Mapping[str, CurveLike],
    *,
    threshold: float | None = None,
    unmatched: bool = False,
    failure_score: float | None = None,
    lower_is_better: bool = False,
) -> CurveComparison:
    x = _checkpoints(curves, unmatched)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold must be finite, not {threshold}.")
    sign = -1 if lower_is_better else 1
    scores = {name: fill_failures(curves[name].y, failure_score) for name in sorted(curves)}
    times = {}
    if threshold is not None:
        times = {name: _time_to(sign * threshold, x, sign * curves[name].y) for name in scores}
    names = list(combinations(scores, 2))
    # A column for each checkpoint, and a last one for the threshold.
    p, lead = np.full((2, len(names), len(x) + 1), np.nan)
    for row, (a, b) in enumerate(names):
        p[row, :-1], lead[row, :-1] = _t_test(sign * scores[a].T, sign * scores[b].T, unmatched)
        if times:
            p[row, -1], lead[row, -1] = _race(times[a], times[b], unmatched)
    tested = ~np.isnan(p)
    adjusted = p.copy()
    adjusted[tested] = signs.holm(p[tested])
    pairs: list[CurvePair] = []
    for row, (a, b) in enumerate(names):
        *better, sooner = (
            (a if ahead > 0 else b) if chance <= ALPHA else None
            for chance, ahead in zip(adjusted[row], lead[row], strict=True)
        )
        *raw, threshold_p = finite_or_none(p[row])
        holm = finite_or_none(adjusted[row, :-1])
        pair = CurvePair(
            a=a, b=b, p=raw, p_holm=holm, better=better, threshold_p=threshold_p, sooner=sooner
        )
        pairs.append(pair)
    return {
        "test": "Welch t" if unmatched else "paired t",
        "threshold": threshold,
        "summary": "",
        "notes": [],
        "checkpoints": x.tolist(),
        "agents": [_learner(name, own, times.get(name)) for name, own in scores.items()],
        "pairs": pairs,
    }


def _checkpoints(curves: Mapping[str, CurveLike], unmatched: bool) -> Floats:
    if len(curves) < 2:
        raise InputError("Comparing learning curves takes at least two agents.")
    model, first = next(iter(curves.items()))
    if math.comb(len(curves), 2) * len(first.x) > MAX_TESTS:
        raise InputError(f"That would take over {MAX_TESTS:,} tests: compare fewer agents.")
    for name, curve in curves.items():
        if curve.x.ndim != 1 or curve.y.shape[1:] != curve.x.shape:
            raise InputError(f"The curves of {name!r} need x of (points,), y of (lanes, points).")
        if not len(curve.x) or not np.isfinite(curve.x).all() or (np.diff(curve.x) <= 0).any():
            raise InputError(f"The checkpoints of {name!r} must be increasing numbers.")
        if not np.array_equal(curve.x, first.x):
            raise InputError(f"{name!r} and {model!r} were measured at different checkpoints.")
        if len(curve.y) < 2:
            raise InputError(f"A t-test takes at least two curves, and {name!r} has fewer.")
        if not unmatched and len(curve.y) != len(first.y):
            raise InputError(f"{name!r} and {model!r} did not play the same number of lanes.")
    return np.asarray(first.x, dtype=np.float64)


def _t_test(a: Floats, b: Floats, unmatched: bool) -> tuple[Floats, Floats]:
    """Two-sided p-values and `a`'s leads. Both arguments are (points, lanes)."""
    with np.errstate(all="ignore"):
        samples = [a, -b] if unmatched else [a - b]
        lead = np.sum([sample.mean(axis=1) for sample in samples], axis=0)
        variances = [means.variance_of_mean(sample) for sample in samples]
        freedom = means.degrees_of_freedom(variances, [sample.shape[1] for sample in samples])
        total = np.sum(variances, axis=0)
        p = 2 * stdtr(freedom, -np.abs(lead) / np.sqrt(total))
    # With no spread, t is undefined; what remains is the chance of such a clean sweep.
    lanes, others = a.shape[1], b.shape[1]
    sweep = 2 / math.comb(lanes + others, lanes) if unmatched else 2.0 ** (1 - lanes)
    flat = np.all([(sample == sample[:, :1]).all(axis=1) for sample in samples], axis=0)
    return np.where(flat, np.where(lead == 0, 1.0, sweep), p), lead


def _time_to(threshold: float, x: Floats, y: Floats) -> Floats:
    """The first checkpoint at which each lane is at the threshold or above; else infinity."""
    there = y >= threshold
    return np.where(there.any(axis=1), x[there.argmax(axis=1)], np.inf)


def _race(a: Floats, b: Floats, unmatched: bool) -> tuple[float, float]:
    """A test of order alone, which copes with lanes that never arrive."""
    if unmatched:
        a_sooner, b_sooner = mann_whitney(-a, -b)
    else:
        counts = np.array([(a < b).sum(), (b < a).sum()])
        a_sooner, b_sooner = signs.chance_of_at_least(counts, counts[::-1])
    return min(1.0, 2 * min(a_sooner, b_sooner)), b_sooner - a_sooner


def _learner(name: str, scores: Floats, times: Floats | None) -> Learner:
    averages = finite_or_none(means.means([scores.T]))
    typical = [math.nan] * 2 if times is None else [np.median(times), times.mean()]
    median, mean = finite_or_none(np.array(typical))
    return {
        "name": name,
        "lanes": len(scores),
        "means": averages,
        "margins": finite_or_none(means.mean_margins([scores.T])),
        "final": averages[-1],
        "reached": None if times is None else int(np.isfinite(times).sum()),
        "median_to_threshold": median,
        "mean_to_threshold": mean,
    }
