"""The learning curves of `blindtrial evaluate --plot`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.play.result import Curve, Result
from blindtrial_eval.reports.figures import FORMATS, learning_curves, save
from blindtrial_eval.spec.competition import Competition


def check_plot(path: Path) -> None:
    if path.suffix[1:].lower() not in FORMATS:
        raise InputError(f"--plot takes a file such as curves.png ({', '.join(FORMATS)}): {path}")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for the plot.")


def plot_curves(competition: Competition, results: Mapping[str, Result], path: Path) -> None:
    units = {task.unit for task in competition.tasks}
    curves = {name: panels_of(result) for name, result in results.items()}
    save(learning_curves(curves, x_label=" or ".join(sorted(units)).capitalize()), path)


def panels_of(result: Result) -> dict[str, Curve]:
    """Each task's training returns, and its probes if there are several."""
    panels = {}
    for task, curve in result.curves.items():
        filled = curve.y.copy()
        for lane, returns in enumerate(filled):
            ended = np.flatnonzero(~np.isnan(returns))
            if len(ended) and lane not in result.failures[task]:
                # Where no episode ended, the mean would be of the lanes with short episodes only.
                under_way = np.searchsorted(ended, np.arange(len(returns))).clip(max=len(ended) - 1)
                returns[:] = returns[ended[under_way]]
        panels[task] = Curve(curve.x, filled)
        if len(result.probes[task].x) > 1:
            panels[f"{task}, probes"] = result.probes[task]
    return panels
