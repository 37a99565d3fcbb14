"""What every table and log is read into: scores that are known by agent and trial.

Names decide what is paired; the order of rows never does.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.spec.criteria import Criteria
from blindtrial_eval.stats.curves import Curves
from blindtrial_eval.stats.scores import Floats, TaskScores, exact_mean
from blindtrial_eval.tables.checkpoints import aligned, falls_short, mean_between
from blindtrial_eval.tables.options import Question, TableOptions


class Trial(NamedTuple):
    """The name of a score. Only a union has a `task`, and only repeats have a `trial`."""

    task: str
    lane: str
    trial: str = ""

    def __str__(self) -> str:
        return repr("/".join(filter(None, self)))

    def order(self) -> list[tuple[str, str]]:
        """Sorts lane 9 before lane 10."""
        return [(re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name) for name in self]


@dataclass(frozen=True)
class Runs:
    """Agent → task → a score for each run, NaN where it failed. A lone task may be called "".

    Every agent has the same tasks in the same order, but any number of runs. `curves` is empty
    unless the input has them; on one task, all agents' curves have the same checkpoints.
    """

    scores: dict[str, dict[str, Floats]]
    curves: dict[str, dict[str, Curves]] = field(default_factory=dict)
    step_name: str = "Checkpoint"
    score_name: str = "Score"


@dataclass
class NamedScores:
    """Agent → trial → its score, NaN for a failure. `unit` and `scored` go into the reading."""

    options: TableOptions
    agents: dict[str, dict[Trial, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unit: str = ""
    scored: str = ""
    score: str = ""
    step: str = ""
    # Whether a lane is a game or the like, which papers count as a task with runs in it.
    lanes_are_tasks: bool = False
    # Whether those runs pair with nothing, as in logs.
    logged: bool = False
    curves: dict[tuple[str, Trial], Curves] = field(default_factory=dict)
    ends: dict[Trial, float] = field(default_factory=dict)
    # A competition's export brings these: `criteria` by task, and the `metrics` that they name.
    criteria: Mapping[str, Criteria] = field(default_factory=dict)
    metrics: dict[str, "NamedScores"] = field(default_factory=dict)
    baselines: set[str] = field(default_factory=set)

    @property
    def unmatched(self) -> bool:
        """Logged runs pair with nothing, but their tasks do, if there are several."""
        if self.logged:
            return len({trial.lane for own in self.agents.values() for trial in own}) == 1
        return self.options.unmatched

    def reading(self) -> str:
        return reading_of(self.agents, self.unit, self.scored)

    def add_curves(self, curves: Mapping[tuple[str, Trial], Curves]) -> None:
        """Score each by a window that ends at the same step for all the runs of a task."""
        tasks: dict[tuple[str, ...], dict[tuple[str, Trial], float]] = defaultdict(dict)
        for (agent, trial), run in curves.items():
            tasks[trial[: 2 if trial.trial else 1]][agent, trial] = run.x[-1]
        until, share = self.options.until, self.options.final
        for lengths in tasks.values():
            goal = min(max(lengths.values()), until or math.inf)
            end = min(goal, *(last for last in lengths.values() if not falls_short(last, goal)))
            for (agent, trial), last in sorted(lengths.items(), key=lambda item: item[1]):
                run, name = curves[agent, trial], f"The run {trial} of {agent!r}"
                if falls_short(last, goal):
                    found = f"{name} ends at {self.step} {last:,.10g}, short of {goal:,.10g}"
                    if not until:
                        longest = max(own.x[-1] for own in curves.values())
                        raise Question(
                            f"{found}. Score all runs there, or count the short ones as failed?",
                            *(["--until", f"{step:.15g}"] for step in (last, longest) if step > 0),
                        )
                    self.notes.append(f"{found}: counted as failed.")
                    run = Curves(np.append(run.x, last), np.append(run.y, np.nan))
                if falls_short(end, run.x[0]):
                    raise InputError(f"{name} has no score by {self.step} {end:,.10g}.")
                self.curves[agent, trial], self.ends[trial] = run, end
                self.agents.setdefault(agent, {})[trial] = mean_between(run, end - share * end, end)
        ends = listing([f"{end:,.10g}" for end in sorted({*self.ends.values()})])
        self.scored += f", averaged over the last {share * 100:g}% of the way to {self.step} {ends}"

    def matched(self) -> dict[str, TaskScores]:
        """Each task's scores, with a row for each of the `agents`."""
        if self.logged:
            everyone = [*self.runs().scores.values()]
            means = [[exact_mean(runs.tolist()) for runs in own.values()] for own in everyone]
            return {"": TaskScores(np.array(means), np.arange(len(means[0])), [*everyone[0]])}
        tasks = {}
        for task, (*trials,) in groupby(next(iter(self.agents.values())), lambda own: own.task):
            values = np.array([[own[trial] for trial in trials] for own in self.agents.values()])
            starts = [i for i, own in enumerate(trials) if not i or own.lane != trials[i - 1].lane]
            tasks[task] = TaskScores(values, np.array(starts), [trials[i].lane for i in starts])
        measured = {name: own.matched() for name, own in self.metrics.items()}
        for task, criteria in self.criteria.items():
            metrics = {name: measured[name][task].values for name in criteria.measured}
            tasks[task] = tasks[task].judged_by(criteria, metrics)
        return tasks

    def runs(self, by_lane: bool = False) -> Runs:
        """With `by_lane`, a table's game is one run, the mean of its repeats, and not a task."""
        as_tasks = self.logged or (self.lanes_are_tasks and not by_lane)
        tasks: dict[str, dict[str, dict[str, list[Trial]]]] = defaultdict(dict)
        for agent, own in self.agents.items():
            for trial in sorted(own, key=Trial.order):
                task, run = ("/".join(filter(None, trial[:2])), trial[2]) if as_tasks else trial[:2]
                tasks[task].setdefault(agent, {}).setdefault(run, []).append(trial)
        found = Runs({}, {}, self.step or "Checkpoint", self.score or "Score")
        for task, runs in tasks.items():
            if lacking := self.agents.keys() - runs:
                raise InputError(f"{min(lacking)!r} has no run of the task {task!r}.")
            for agent, own in self.agents.items():
                means = [exact_mean([own[trial] for trial in run]) for run in runs[agent].values()]
                found.scores.setdefault(agent, {})[task] = np.array(means)
            keys = [(agent, t) for agent in runs for run in runs[agent].values() for t in run]
            if keys := [key for key in keys if key in self.curves]:
                end, most = min(self.ends[t] for _, t in keys), 100 if self.logged else math.inf
                common = aligned([self.curves[key] for key in keys], end, most, self.notes)
                rows = defaultdict(lambda: common.x * np.nan, zip(keys, common.y, strict=True))  # noqa: B023
                for agent in runs:
                    y = [np.mean([rows[agent, t] for t in run], 0) for run in runs[agent].values()]
                    found.curves.setdefault(agent, {})[task] = Curves(common.x, np.array(y))
        return found


def reading_of(agents: Collection[str], unit: str, scored: str) -> str:
    """One line on how the input was read: its agents, its unit and its score."""
    named = f"{count(len(agents), 'agent')} ({listing(sorted(agents))})"
    return f"Read {named}. The unit is the {unit}. Scores: {scored}."
