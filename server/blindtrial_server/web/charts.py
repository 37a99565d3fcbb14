"""Lays charts out in percent of their frame. Templates draw them, and the stylesheet colours them.

A mark's `kind` is `a` (filled, solid), `b` (hollow, dashed) or `tie`, and a failed lane's is a
cross, so that nothing rests on colour alone.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from blindtrial_eval.reports.wording import number

_MOST_TICKS = 5
_THINNEST_BAR = 1.5


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def axis_over(values: Iterable[float | None], label: str = "", margin: float = 0.05) -> Axis:
    """An axis that holds the finite values, with ticks at round numbers."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
    low, high = min(known), max(known)
    spread = (high - low) * margin if high - low > abs(high) * 1e-9 else abs(high) * 0.1 or 1.0
    low, high = low - spread, high + spread
    rough = (high - low) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * size for size in (1, 2, 2.5, 5, 10, 20) if power * size >= rough)
    marks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(label, low, high, [(mark, _tick(mark)) for mark in marks])


def axis_of_words(words: Sequence[str], label: str) -> Axis:
    return Axis(label, -0.5, len(words) - 0.5, list(enumerate(words)))


def _tick(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e12:
            return f"{value / size:,.5g}{suffix}".replace("-", "−")
    return number(value).replace("-", "−")


class Mark(NamedTuple):
    x: float
    y: float
    kind: str
    title: str
    href: str | None
    failed: bool


class Bar(NamedTuple):
    """It stands for so many `lanes`. One that is `outright` has no size, and fills its side."""

    x: float
    y: float
    width: float
    height: float
    kind: str
    title: str
    lanes: int
    outright: bool


@dataclass
class Chart:
    """`summary` tells a reader who cannot see it what it shows."""

    x: Axis
    y: Axis
    summary: str
    marks: list[Mark] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    bands: list[tuple[str, str]] = field(default_factory=list)

    @property
    def x_ticks(self) -> Sequence[tuple[float, str]]:
        """Every other one, if all would not fit across a phone."""
        ticks = self.x.ticks
        crowded = len(ticks) > 3 and len(ticks) * max(len(text) for _, text in ticks) > 26
        return ticks[::2] if crowded else ticks

    def down(self, y: float) -> float:
        return round(100 - self.y.at(y), 2)

    def mark(self, x: float, y: float, kind: str, title: str, href: str | None = None) -> None:
        """A missing coordinate is a failed lane's, and sits on the edge."""
        left = 0.0 if math.isnan(x) else self.x.at(x)
        down = 100.0 if math.isnan(y) else self.down(y)
        self.marks.append(Mark(left, down, kind, title, href, math.isnan(x + y)))

    def bar(self, x: int, lanes: int, y: float, kind: str, title: str) -> None:
        """From 0 to `y`, which may be infinite, and `lanes` wide but for a gap."""
        top, bottom = sorted((self.down(0), self.down(min(max(y, self.y.low), self.y.high))))
        if bottom - top < _THINNEST_BAR:
            top = self.down(0) - _THINNEST_BAR * {"a": 1, "tie": 0.5, "b": 0}[kind]
            bottom = top + _THINNEST_BAR
        left, right = self.x.at(x + 0.1), self.x.at(x + lanes - 0.1)
        top, width, height = round(top, 2), round(right - left, 2), round(bottom - top, 2)
        self.bars.append(Bar(left, top, width, height, kind, title, lanes, math.isinf(y)))

    def line(self, xs: Sequence[float], ys: Sequence[float], kind: str) -> None:
        # A line of one point is drawn as a dot only if that point is given twice.
        self.lines.append((kind, self._points([*xs[:1], *xs], [*ys[:1], *ys])))

    def band(
        self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], kind: str
    ) -> None:
        self.bands.append((kind, self._points([*xs, *xs[::-1]], [*lows, *highs[::-1]])))

    def _points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self.x.at(x)},{self.down(y)}" for x, y in zip(xs, ys, strict=True))
