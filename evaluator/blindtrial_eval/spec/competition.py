"""The whole competition file, and the rules that span its sections."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, JsonValue

from blindtrial_envs.errors import InputError, SpecError, suggest
from blindtrial_envs.gym.domain import DEFAULT_TIME_LIMITS
from blindtrial_envs.gym.host import Host
from blindtrial_envs.thetas.notation import Reader
from blindtrial_eval.protocol.action_log import largest_log
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.criteria import SCORE, By, Criteria
from blindtrial_eval.spec.fields import AnyCase, Minutes, Name, Section, SeriesName, Slug, Title
from blindtrial_eval.spec.grading import GradingSpec
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import (
    SCORED_STAGES,
    PracticeSpec,
    Stage,
    StageSpec,
    TestSpec,
    ValidationSpec,
)
from blindtrial_eval.spec.task import TaskSpec

DEFAULT_MAX_LOG_BYTES = 4 * 2**30
# The keys of a task that nobody writes.
UNWRITTEN = ("described", "pickled")


class BaselineSpec(Section):
    name: Name
    agent: Annotated[str, Field(max_length=200)]
    params: dict[str, JsonValue] = Field(default_factory=dict)
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Competition(Section):
    """Make one with `spec.reading`, which also resolves it."""

    format: Literal[1] = 1
    slug: Slug
    title: Title | None = None
    description: Annotated[str, Field(max_length=100_000)] = ""
    series: SeriesName | None = None
    pseudonyms: bool | None = None
    methodology: Annotated[Literal["open", "secret", "meta"], AnyCase]
    ranking: Annotated[By, AnyCase] = "copeland"
    # Marks what `blindtrial fetch` writes under `secret`: its tables are the tuning thetas alone.
    tuning_set: bool = False
    idle_minutes: Annotated[Minutes, Field(gt=0)] = 60
    tasks: Annotated[list[TaskSpec], Field(min_length=1, max_length=64)]
    practice: PracticeSpec = Field(default_factory=PracticeSpec)
    validation: ValidationSpec = Field(default_factory=ValidationSpec)
    test: TestSpec = Field(default_factory=TestSpec)
    hosted: HostedSpec = Field(default_factory=HostedSpec)
    baselines: Annotated[list[BaselineSpec], Field(max_length=32)] = Field(default_factory=list)
    grading: GradingSpec | None = None

    def resolve(self, host: Host) -> None:
        """Check what spans sections, and fill in every default and each domain's version."""
        self.title = self.title or self.slug
        for key, named in (("tasks", self.tasks), ("baselines", self.baselines)):
            for name, count in Counter(item.name.casefold() for item in named).items():
                if count > 1:
                    raise SpecError({key: f"{count} are named {name!r}; give each its own name"})
        for name, stage in (("practice", self.practice), ("validation", self.validation)):
            closes = stage.closes or self.test.closes
            if stage.opens and closes and closes <= stage.opens:
                fault = f"the stage would never open: it closes with the test, {closes.isoformat()}"
                raise SpecError({f"{name}.opens": fault})
        for scored in SCORED_STAGES:
            if (limits := self.hosted.action_limits) and self.stage(scored).play != "hosted":
                fault = f'must be "hosted": {" and ".join(limits)} cannot hold a remote agent'
                raise SpecError({f"{scored}.play": fault})
        for i, task in enumerate(self.tasks):
            reader = Reader(f"tasks[{i}]", meta=self.methodology == "meta")
            self._check_task(task, reader)
            task.resolve(reader, host, self.methodology == "secret", self._longest_episode)
        if self.grading:
            self.grading.resolve(self.tasks)
        # A competitor's copy has the grading, but no baselines.
        if self.baselines:
            self.require_graded_baselines()

    def require_graded_baselines(self) -> None:
        if self.grading:
            self.grading.require_baselines([baseline.name for baseline in self.baselines])

    def _longest_episode(self, task: TaskSpec) -> int:
        """For an environment that states no time limit: a round one that a server's log admits."""
        action_bytes = task.dynamics.action_layout.wire_bytes

        def fits(limit: int, stage: Stage) -> bool:
            rules = replace(task.rules(scored=stage != "practice"), max_episode_steps=limit)
            size = largest_log(rules.most_steps, self.lanes(stage), action_bytes)
            return size <= DEFAULT_MAX_LOG_BYTES

        least, most = DEFAULT_TIME_LIMITS.values()
        limits = range(most, least, -least)
        return next((x for x in limits if all(fits(x, s) for s in get_args(Stage))), least)

    def _check_task(self, task: TaskSpec, reader: Reader) -> None:
        if reader.meta and task.trials_per_lane is None:
            reader.at("trials_per_lane").refuse('is missing; methodology = "meta" needs it')
        if not reader.meta and task.trials_per_lane is not None:
            reader.at("trials_per_lane").refuse('needs methodology = "meta"')
        if reader.meta and task.table is not None:
            reader.at("table").refuse('a table is one G, but methodology = "meta" needs an H')
        placing = () if self.ranking == "copeland" else task.criteria().rank_by
        for own in task.metrics or ():
            if own.percentile is not None and own.name not in placing:
                reader.at("metrics").refuse(
                    f"{own.name}'s percentile would decide nothing; name it in rank_by, "
                    'under ranking = "mean", "median" or "iqm"'
                )
        if self.ranking != "copeland":
            self._check_aggregate(task, reader)

    def _check_aggregate(self, task: TaskSpec, reader: Reader) -> None:
        own, first = task.criteria(), self.tasks[0].criteria()
        ranking = f'ranking = "{self.ranking}"'
        is_averaged = SCORE in own.rank_by and SCORE not in own.percentiles
        if self.ranking == "mean" and is_averaged and task.failure_score is None:
            reader.at("failure_score").refuse(
                f"is missing; {ranking} needs what a failed lane counts as, "
                "such as the worst score that can be reached"
            )
        if len(self.tasks) > 1 and SCORE in own.rank_by and task.scale is None:
            reader.at("scale").refuse(
                f"is missing; {ranking} over several tasks needs each one's "
                "scale = [a poor score, a good score]"
            )

        def outline(criteria: Criteria) -> list[Any]:
            ranked = map(criteria.of, criteria.rank_by)
            return [criteria.rank_by, *((x.better, x.percentile, x.scale is None) for x in ranked)]

        if outline(own) != outline(first):
            reader.at("rank_by").refuse(
                f"{ranking} puts the tasks together, so each must rank by the same metrics, "
                "with the same `better` and `percentile`, and with a scale in all tasks or in none"
            )

    def criteria(self, *, caps_failures: bool = True, always: bool = False) -> dict[str, Criteria]:
        """Each task's, for results to carry. Empty if bare scores would be ranked the same."""
        every = {
            task.name: replace(task.criteria(self.ranking), caps_failures=caps_failures)
            for task in self.tasks
        }
        return every if always or not all(own.is_usual for own in every.values()) else {}

    def stored(self) -> dict[str, Any]:
        """The whole competition as JSON, its hidden part included."""
        return self.model_dump(mode="json", exclude_none=True)

    def written(self) -> dict[str, Any]:
        """As `stored`, but with only what a competition file may hold."""
        return self.model_dump(
            mode="json", exclude_none=True, exclude={"tasks": {"__all__": set(UNWRITTEN)}}
        )

    def stage(self, stage: Stage) -> StageSpec:
        return {"practice": self.practice, "validation": self.validation, "test": self.test}[stage]

    def lanes(self, stage: Stage) -> int:
        """How many lanes each task has. A practice run may ask for another number."""
        if stage == "practice":
            return self.practice.thetas
        return self.validation.lanes if stage == "validation" else self.test.lanes

    def task(self, name: str) -> TaskSpec:
        for task in self.tasks:
            if task.name == name:
                return task
        names = [task.name for task in self.tasks]
        raise InputError(f"There is no task {name!r}; {suggest(name, names)}")

    def public_task(self, task: TaskSpec) -> Task:
        """What an agent is told. Under `secret` nothing in it depends on G."""
        hidden = self.methodology == "secret"
        rules, clock = task.rules(scored=False), task.dynamics.clock
        return Task(
            name=task.name,
            domain=task.domain,
            methodology=self.methodology,
            observation_space=(
                task.dynamics.observation_space if hidden else task.generalized.observation_space()
            ),
            action_space=task.dynamics.action_space,
            info_space=task.dynamics.info_space,
            episodes=task.episodes,
            steps=task.steps,
            max_episode_steps=rules.max_episode_steps,
            score=rules.score,
            trials=rules.trials,
            probe_episodes=rules.probe_episodes,
            seconds=task.seconds,
            ticks_per_second=clock.ticks_per_second if clock else None,
            deciders=clock.deciders if clock else 1,
            warmup_episodes=rules.warmup_episodes,
            levels=task.levels,
            step_ms=self.hosted.step_ms,
            bank_seconds=self.hosted.bank_seconds,
        )
