"""Scores, p-values and ranges of places as text."""

import math
from collections.abc import Sequence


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
