from typing import Annotated

from pydantic import Field

from blindtrial_eval.spec.fields import AnyCase, Section, Slug
from blindtrial_eval.spec.stages import LaneCount, Stage


class NewRun(Section):
    """`lanes`, `seed` and `tasks` are for practice: how many lanes, which, and of which tasks."""

    stage: Annotated[Stage, AnyCase]
    lanes: LaneCount | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    tasks: Annotated[list[Slug], Field(min_length=1, max_length=64)] | None = None
