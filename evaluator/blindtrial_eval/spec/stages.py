"""`[practice]`, `[validation]` and `[test]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from blindtrial_envs.errors import SpecError
from blindtrial_eval.spec.fields import AnyCase, Minutes, Moment, Section, Whole

Stage = Literal["practice", "validation", "test"]
ScoredStage = Literal["validation", "test"]
SCORED_STAGES: tuple[Stage, ...] = ("validation", "test")

MAX_LANES = 100_000
LaneCount = Annotated[int, Field(ge=1, le=MAX_LANES), Whole]
Quota = Annotated[int, Field(ge=1, le=10**6), Whole]


class StageSpec(Section):
    play: Annotated[Literal["remote", "hosted", "either"], AnyCase] = "either"
    opens: Moment | None = None
    closes: Moment | None = None
    grace_minutes: Minutes = 60

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.opens and self.closes and self.closes <= self.opens:
            raise SpecError({"closes": f"must be later than opens, {self.opens.isoformat()}"})
        return self


class PracticeSpec(StageSpec):
    thetas: LaneCount = 10


class ValidationSpec(StageSpec):
    lanes: LaneCount = 30
    runs_per_day: Quota | None = None
    runs_per_week: Quota | None = None

    @model_validator(mode="after")
    def _settle_quota(self) -> Self:
        if self.runs_per_day and self.runs_per_week:
            raise SpecError({"runs_per_week": "give either runs_per_day or runs_per_week"})
        if not self.runs_per_week:
            self.runs_per_day = self.runs_per_day or 5
        return self


class TestSpec(StageSpec):
    lanes: LaneCount = 100
