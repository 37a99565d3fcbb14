"""`[grading]`: the marks that an entry can earn, and what lateness costs."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from blindtrial_envs.errors import SpecError, suggest
from blindtrial_envs.thetas.notation import printable
from blindtrial_eval.spec.criteria import SCORE
from blindtrial_eval.spec.fields import Name, Section, Slug, Whole
from blindtrial_eval.spec.task import TaskSpec

MAX_LATE_DAYS = 365

Points = Annotated[float, Field(gt=0, le=10**6)]
Days = Annotated[int, Field(ge=0, le=MAX_LATE_DAYS), Whole]


class Target(Section):
    """Points for a mean of `reach` or better, in the metric's own direction."""

    points: Points
    reach: float
    metric: Name = SCORE
    task: Slug | None = None


class GradingSpec(Section):
    """`points` are for beating each baseline. `late_days` is the allowance for the whole series."""

    points: Annotated[dict[Name, Points], Field(max_length=32)] = Field(default_factory=dict)
    targets: Annotated[list[Target], Field(max_length=32)] = Field(default_factory=list)
    late_days: Days = 0
    # The share of what was earned that each day beyond the allowance costs.
    late_penalty: Annotated[float, Field(gt=0, le=1)] = 1.0
    max_late_days: Days | None = None

    @property
    def out_of(self) -> float:
        return math.fsum([*self.points.values(), *(target.points for target in self.targets)])

    @property
    def days_accepted(self) -> int:
        """By default, until the last day on which an entry can still earn something."""
        if self.max_late_days is not None:
            return self.max_late_days
        penalised = math.ceil(min(1 / self.late_penalty, MAX_LATE_DAYS) - 1e-9) - 1
        return min(self.late_days + penalised, MAX_LATE_DAYS)

    def resolve(self, tasks: Sequence[TaskSpec]) -> None:
        if not self.points and not self.targets:
            raise SpecError({"grading": "gives no points; add `points` or [[grading.targets]]"})
        by_name = {task.name: task for task in tasks}
        for i, target in enumerate(self.targets):
            place = f"grading.targets[{i}]"
            if target.task is None and len(tasks) > 1:
                raise SpecError({f"{place}.task": "is missing; there are several tasks"})
            name = target.task = target.task or tasks[0].name
            if name not in by_name:
                fault = f"there is no task {name!r}; {suggest(name, by_name)}"
                raise SpecError({f"{place}.task": fault})
            if target.metric not in (known := [SCORE, *by_name[name].measured]):
                fault = f"{name} has no metric {target.metric!r}; {suggest(target.metric, known)}"
                raise SpecError({f"{place}.metric": fault})

    def require_baselines(self, baselines: Sequence[str]) -> None:
        for name in self.points:
            if name not in baselines:
                hint = suggest(name, baselines) if baselines else "add it under [[baselines]]"
                fault = f"there is no such baseline; {hint}"
                raise SpecError({f"grading.points.{printable(name)}": fault})
