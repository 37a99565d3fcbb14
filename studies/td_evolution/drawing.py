"""The paper's kinds of figure. As there, a band or bar is one standard deviation over lanes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from studies.common import number
from studies.td_evolution.curves import Curves
from studies.td_evolution.verdicts import Scores, deviation

_RETURNS = [-5000, -2000, -1000, -500, -200, -100, -50]
_PLAIN = FuncFormatter(lambda value, _: number(value, 0))


def learning(axes: Any, title: str, curves: Mapping[str, Curves]) -> None:
    for name, own in curves.items():
        _band(axes, name, own)
    axes.set(title=title, xlabel="Episodes", xscale="log")
    axes.xaxis.set_major_formatter(_PLAIN)
    _returns(axes, max(own.y.mean(axis=0).max() for own in curves.values()))


def hold_times(axes: Any, title: str, curves: Mapping[str, Curves]) -> None:
    end = max(own.x[-1] for own in curves.values())
    for name, own in curves.items():
        colour = _band(axes, name, own)
        axes.hlines(own.y[:, -1].mean(), own.x[-1], end, colour, "dotted")
    axes.set(title=title, xlabel="Simulated hours", ylabel="Hold time (s)")
    axes.set_ylim(bottom=0)
    axes.legend()


def by_noise(axes: Any, title: str, levels: Mapping[float, Scores]) -> None:
    places = range(len(levels))
    for name in levels[0]:
        scores = np.transpose([own[name] for own in levels.values()])
        axes.errorbar(places, scores.mean(axis=0), deviation(scores), marker="o", label=name)
    axes.set_xticks(places, [f"{sigma:g}" for sigma in levels], rotation=45)
    axes.set(title=title, xlabel="Sensor noise σ")
    _returns(axes, max(own.mean() for scores in levels.values() for own in scores.values()))


def to_threshold(axes: Any, title: str, levels: Mapping[float, Scores]) -> None:
    places = range(len(levels))
    for name in levels[0]:
        axes.plot(places, [np.median(own[name]) for own in levels.values()], "o-", label=name)
    axes.set_xticks(places, [f"{sigma:g}" for sigma in levels])
    axes.set(title=title, xlabel="σ", ylabel="Median episodes to the threshold", yscale="log")
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_minor_formatter(_PLAIN)
    axes.yaxis.set_minor_locator(LogLocator(subs=(2, 5)))
    axes.legend()


def _band(axes: Any, name: str, curves: Curves) -> str:
    mean, spread = curves.y.mean(axis=0), deviation(curves.y)
    [line] = axes.plot(curves.x, mean, label=name)
    colour: str = line.get_color()
    axes.fill_between(curves.x, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
    return colour


def _returns(axes: Any, best: float) -> None:
    """Returns span two orders of magnitude, all below 0."""
    axes.set_yscale("symlog")
    axes.set_yticks(_RETURNS)
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(ylabel="Mean return of a probe", ylim=(_RETURNS[0] * 1.1, best * 0.7))
    axes.legend(fontsize="small")
