"""What "faster", "better" and "near-optimal" mean in this study.

Better: the higher score in the last probe.
Faster: the higher mean over the probes in the first tenth of the longer budget.
Either is a verdict if a two-sided test gives p ≤ 0.05, and else a tie. As in the paper, nothing
is corrected for the number of verdicts.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import blindtrial
from studies.td_evolution.curves import Curves

LEVEL = 0.05
EARLY_SHARE = 0.1
# Figure 14's threshold is this much below the final mean of the method that ends lower.
NEAR = 0.1

Scores = Mapping[str, NDArray[Any]]


class Verdict(NamedTuple):
    winner: str
    p: float


def final(rivals: Mapping[str, Curves]) -> Scores:
    return {name: own.y[:, -1] for name, own in rivals.items()}


def early(rivals: Mapping[str, Curves]) -> Scores:
    return {name: probes.mean(axis=1) for name, probes in _early_probes(rivals).items()}


def after_early(rivals: Mapping[str, Curves]) -> Scores:
    return {name: probes[:, -1] for name, probes in _early_probes(rivals).items()}


def _early_probes(rivals: Mapping[str, Curves]) -> Scores:
    end = EARLY_SHARE * max(own.x[-1] for own in rivals.values())
    return {name: own.y[:, own.x <= end] for name, own in rivals.items()}


def deviation(scores: NDArray[Any]) -> Any:
    return scores.std(axis=0, ddof=1)


def by_t_test(scores: Scores) -> Verdict:
    """The paper's runs were independent, so this test does not pair the lanes."""
    columns = {name: own[:, None] for name, own in scores.items()}
    [p] = blindtrial.compare_curves(columns, unmatched=True)["pairs"][0]["p"]
    return Verdict(max(scores, key=lambda name: scores[name].mean()) if p <= LEVEL else "tie", p)


def by_sign_test(scores: Scores) -> Verdict:
    [pair] = blindtrial.compare(scores)["pairs"]
    leader = pair["a"] if pair["wins"] > pair["losses"] else pair["b"]
    return Verdict(leader if pair["p"] <= LEVEL else "tie", pair["p"])


def threshold(rivals: Mapping[str, Curves]) -> float:
    lowest = min(float(own.mean()) for own in final(rivals).values())
    return lowest - NEAR * abs(lowest)


def times_to(score: float, curves: Curves) -> NDArray[Any]:
    """When each lane first reached the score; infinity if it never did."""
    there = curves.y >= score
    return np.where(there.any(axis=1), curves.x[there.argmax(axis=1)], np.inf)
