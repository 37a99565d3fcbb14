"""Scores as papers count them: each agent's runs on each task."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import Floats, exact_mean
from blindtrial_eval.tables import checkpoints
from blindtrial_eval.tables.options import TableOptions

# Task → (agent, run) → the curves that are averaged to make that run, which are mostly just one.
Found = dict[str, dict[tuple[str, str], list[Curves]]]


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


def reading_of(agents: Collection[str], unit: str, score: str) -> str:
    named = f"{count(len(agents), 'agent')} ({listing(sorted(agents))})"
    return f"Read {named}. The unit is the {unit}. Scores: {score}."


def runs_of(
    found: Found, options: TableOptions, notes: list[str], step: str, score: str, most: int
) -> Runs:
    """Runs that have the same steps, `most` or fewer, keep them as their checkpoints."""
    agents = dict.fromkeys(agent for own in found.values() for agent, _ in own)
    scores: dict[str, dict[str, Floats]] = {agent: {} for agent in agents}
    curves: dict[str, dict[str, Curves]] = {agent: {} for agent in agents}
    for task, own in found.items():
        owners = np.array([agent for agent, _ in own], object)
        if lacking := agents.keys() - set(owners):
            raise InputError(f"{min(lacking)!r} has no run of the task {task!r}.")
        parts = [part for run in own.values() for part in run]
        starts = np.cumsum([len(run) for run in own.values()])[:-1]
        ends = np.split(np.array(checkpoints.final_scores(parts, options.final)), starts)
        finals = np.array([exact_mean(run.tolist()) for run in ends])
        common = None
        if step and checkpoints.same_steps(parts) and len(parts[0].x) <= most:
            common = Curves(parts[0].x, np.array([part.y for part in parts]))
        elif step and (common := checkpoints.aligned(parts)) and checkpoints.ALIGNED not in notes:
            notes.append(checkpoints.ALIGNED)
        means = np.array([run.mean(axis=0) for run in np.split(common.y, starts)] if common else [])
        for agent in agents:
            scores[agent][task] = finals[owners == agent]
            if common:
                curves[agent][task] = Curves(common.x, means[owners == agent])
    whole = all(len(own) == len(found) for own in curves.values())
    return Runs(scores, curves if whole else {}, "", step or "Checkpoint", score or "Score")
