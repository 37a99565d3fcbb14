"""A comparison of learning curves with its `summary` and `notes` in plain words."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from blindtrial_eval.files.phrases import listing
from blindtrial_eval.reports.wording import number
from blindtrial_eval.stats.curves import CurveComparison, CurveLike, CurvePair, compare_curves


def describe_curves(curves: Mapping[str, CurveLike], **options: Any) -> CurveComparison:
    """The options are those of `compare_curves`."""
    result = compare_curves(curves, **options)
    result["summary"] = _summary(result["pairs"], result["checkpoints"], result["threshold"])
    failing = [name for name in sorted(curves) if np.isnan(curves[name].y).any()]
    if failing and options.get("failure_score") is None:
        result["notes"].append(
            f"Lanes of {listing(failing)} have gaps. "
            "With no failure score, those checkpoints have no mean and no test."
        )
    return result


def _summary(pairs: Sequence[CurvePair], x: Sequence[float], threshold: float | None) -> str:
    sentences = []
    for pair in pairs[:6]:
        said = []
        for name, rival in ((pair["a"], pair["b"]), (pair["b"], pair["a"])):
            if stretches := _stretches(pair["better"], x, name):
                said.append(f"{name} is ahead of {rival} {listing(stretches)}.")
            if pair["sooner"] == name:
                said.append(f"{name} reaches {number(threshold)} sooner than {rival}.")
        if not pair["better"][-1]:
            when = "at the end" if any(pair["better"]) else "at any checkpoint"
            said.append(f"{pair['a']} and {pair['b']} are not separated {when}.")
        sentences += said
    if len(pairs) > 6:
        sentences.append(f"That is 6 of the {len(pairs):,} pairs.")
    return " ".join(sentences)


def _stretches(better: Sequence[str | None], x: Sequence[float], name: str) -> list[str]:
    found = []
    for winner, run in groupby(range(len(x)), key=lambda i: better[i]):
        if winner == name:
            first, *later = run
            start, last = number(x[first]), [first, *later][-1]
            end = "the end" if last == len(x) - 1 else number(x[last])
            found.append(f"from {start} to {end}" if later else f"at {end}")
    return found
