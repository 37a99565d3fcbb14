"""Adds what papers report to a ranking: aggregates, improvements, profiles and curves."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.stats import bootstrap
from blindtrial_eval.stats.bootstrap import AGGREGATES, Estimate, Sample
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.result import Band, Bands, Ranking
from blindtrial_eval.stats.scores import Floats

MAX_AGENTS = 100
MAX_RESAMPLES = 1_000_000
# Runs drawn for all agents and pairs together: about ten minutes.
_MAX_DRAWS = 10**11
_LARGEST_SCORE = 1e150
# A band is only drawn, so it needs fewer resamples and points. The paper's have 2,000 too.
_BAND_RESAMPLES = 2000
_THRESHOLDS = 101
_CHECKPOINTS = 50


def add_aggregates(
    ranking: Ranking,
    scores: Mapping[str, Sequence[Floats]],
    curves: Mapping[str, Sequence[Curves]],
    *,
    normalized: bool,
    lower_is_better: bool,
    resamples: int,
    seed: int,
) -> None:
    """Each agent has finite `scores`, and perhaps `curves`, for the same tasks in one order."""
    pairs = [*ranking["pairs"][: MAX_AGENTS**2], *ranking["baseline_pairs"][: MAX_AGENTS**2]]
    _check_size(scores, len(pairs), resamples)
    everyone = [*ranking["entries"], *ranking["baselines"]]
    samples = {own["name"]: Sample(scores[own["name"]]) for own in everyone}
    sizes = [size for own in samples.values() for size in own.sizes]
    # A lone run is the same in every resample, which would pass for certainty.
    spread = min(sizes) > 1
    resamples = resamples if spread else 1

    def put(row: Any, name: str, found: Estimate | None) -> None:
        row[name] = found and found.value
        row[f"{name}_interval"] = [found.low, found.high] if found and spread else None

    found = bootstrap.aggregates(list(samples.values()), resamples, seed)
    for row, own in zip(everyone, found, strict=True):
        for name, estimate in zip(AGGREGATES, own, strict=True):
            put(row, name, None if name == "optimality_gap" and lower_is_better else estimate)
    higher, lower = ("b", "a") if lower_is_better else ("a", "b")
    meetings = [(samples[own[higher]], samples[own[lower]]) for own in cast(list[Any], pairs)]
    for pair, chance in zip(pairs, bootstrap.improvements(meetings, resamples, seed), strict=True):
        put(pair, "improvement", chance)
    few = min(resamples, _BAND_RESAMPLES)
    in_order = {name: curves[name] for name in samples if curves}
    ranking["aggregates"] = {
        "tasks": len(next(iter(scores.values()))),
        "runs": [min(sizes), max(sizes)],
        "normalized": normalized,
        "lower_is_better": lower_is_better,
        "resamples": resamples if spread else None,
        "band_resamples": few if spread else None,
        "seed": seed,
        "profiles": _profiles(samples, few, seed, spread),
        "curves": _efficiency(in_order, few, seed, spread),
    }


def _check_size(scores: Mapping[str, Sequence[Floats]], pairs: int, resamples: int) -> None:
    if len(scores) > MAX_AGENTS:
        raise InputError(f"Aggregates take at most {MAX_AGENTS} agents, not {len(scores):,}.")
    for name, own in scores.items():
        if not np.abs(np.concatenate(own)).max() < _LARGEST_SCORE:
            raise InputError(f"The scores of {name!r} are too large to be aggregated.")
    draws = (len(scores) + pairs) * max(sum(map(len, own)) for own in scores.values())
    if draws * resamples > _MAX_DRAWS:
        raise InputError(
            f"{resamples:,} resamples of so many runs and pairs would take too long. "
            f"Pass --resamples {max(_MAX_DRAWS // draws, 1)} or fewer, or compare fewer agents."
        )


def _profiles(samples: Mapping[str, Sample], resamples: int, seed: int, spread: bool) -> Bands:
    everything = np.concatenate([own.values for own in samples.values()])
    # A few huge scores would squeeze all the others into a line.
    first, third = np.quantile(everything, [0.25, 0.75])
    reach = 5 * (third - first) or math.inf
    low, high = max(everything.min(), first - reach), min(everything.max(), third + reach)
    margin = (high - low) / 50 or 1
    thresholds = np.linspace(low - margin, high + margin, _THRESHOLDS)
    found = bootstrap.profiles(list(samples.values()), thresholds, resamples, seed)
    bands = {name: _band(own, spread) for name, own in zip(samples, found, strict=True)}
    return {"x": thresholds.tolist(), "agents": bands}


def _efficiency(
    curves: Mapping[str, Sequence[Curves]], resamples: int, seed: int, spread: bool
) -> Bands | None:
    """The IQM at checkpoints that every task has reached. Each task shows its latest value."""
    if not (steps := [task.x for own in curves.values() for task in own]):
        return None
    x = np.unique(np.concatenate(steps))
    x = x[(x >= max(own[0] for own in steps)) & (x <= min(own[-1] for own in steps))]
    if len(x) < 2:
        return None
    x = x[np.linspace(0, len(x) - 1, min(len(x), _CHECKPOINTS)).round().astype(int)]
    bands = {}
    for name, own in curves.items():
        columns = [task.y[:, np.searchsorted(task.x, x, "right") - 1].T for task in own]
        samples = [Sample(tasks) for tasks in zip(*columns, strict=True)]
        bands[name] = _band(bootstrap.iqms(samples, resamples, seed), spread)
    return {"x": x.tolist(), "agents": bands}


def _band(points: Sequence[Estimate], spread: bool) -> Band:
    values, low, high = map(list, zip(*points, strict=True))
    return {"values": values, "low": low if spread else None, "high": high if spread else None}
