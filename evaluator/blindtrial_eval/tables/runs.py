"""Scores as papers count them: each agent's runs on each task."""

from dataclasses import dataclass, field

from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import Floats


@dataclass(frozen=True)
class Runs:
    """Agent → task → a score for each run, NaN where it failed. A lone task may be called "".

    Every agent has the same tasks in the same order, but any number of runs. `curves` is empty
    unless the input has them; on one task, all agents' curves have the same checkpoints.
    """

    scores: dict[str, dict[str, Floats]]
    curves: dict[str, dict[str, Curves]] = field(default_factory=dict)
    # One line on how the input was read: its agents, its unit and its score.
    reading: str = ""
    step_name: str = "Checkpoint"
    score_name: str = "Score"
