"""Scores, p-values and ranges of places as text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def number(value: float | None, digits: int = 5) -> str:
    """A score to so many significant digits, never cutting those before the point.

    >>> [number(value) for value in (0, -1234567.8, 0.000123456, 12.5, None)]
    ['0', '-1,234,568', '0.00012346', '12.5', '–']
    """
    if value is None or not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def p_value(p: float | None) -> str:
    if p is None:
        return "–"
    return f"{p:.2g}" if p > 1e-99 else "<1e-99"


def span(interval: Sequence[int] | None) -> str:
    if interval is None:
        return "–"
    low, high = interval
    return str(low) if low == high else f"{low}–{high}"


def aggregate_name(by: str) -> str:
    return "IQM" if by == "iqm" else by


def percentiles(board: Mapping[str, Any]) -> dict[str, int]:
    """The metrics that are placed by a percentile, and not by the board's own aggregate."""
    return dict((board.get("criteria") or {}).get("percentiles", {}))


def lane_rule(criteria: Mapping[str, Any]) -> str:
    """A ranking's `criteria` as a sentence or two.

    >>> rank_by = [{"name": "goals", "better": "higher"}, {"name": "fuel", "better": "lower"}]
    >>> lane_rule({"rank_by": rank_by, "constraints": []})
    'A lane goes to the higher goals, and on a tie to the lower fuel.'
    """
    limits = [
        f"{own['name']} {key.replace('_', ' ')} {number(own[key], 8)}"
        for own in criteria["constraints"]
        for key in ("at_least", "at_most")
        if own[key] is not None
    ]
    first, *later = (f"the {own['better']} {own['name']}" for own in criteria["rank_by"])
    ties = f", and on a tie to {', then '.join(later)}" if later else ""
    over_lanes = "".join(
        f" Over all lanes, {name} counts by its percentile {percent}."
        for name, percent in criteria.get("percentiles", {}).items()
    )
    if not limits:
        return f"A lane goes to {first}{ties}.{over_lanes}"
    return (
        f"A lane must keep {' and '.join(limits)}, or it loses to every lane that does. "
        f"Otherwise it goes to {first}{ties}.{over_lanes}"
    )
