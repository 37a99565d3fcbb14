"""`[[tasks]]`: a domain, its G or H, a budget and a score."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.metrics import OF_THE_LEVELS, locate
from blindtrial_envs.engine.rules import Rules, Score, Unit
from blindtrial_envs.errors import InputError, SpecError, suggest
from blindtrial_envs.gym.covering import cover
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.domain import GymDomain, gym_domain
from blindtrial_envs.gym.host import Host
from blindtrial_envs.gym.recipe import GAME_PREFIX, PREFIX, VERSIONS, Recipe, own_part
from blindtrial_envs.registry import find_domain
from blindtrial_envs.thetas.generalized import Generalized, with_dotted_names
from blindtrial_envs.thetas.notation import Reader
from blindtrial_eval.spec.criteria import SCORE, By, Criteria, Criterion
from blindtrial_eval.spec.fields import AnyCase, Section, Slug, Whole
from blindtrial_eval.spec.metrics import (
    MAX_METRICS,
    MetricName,
    MetricSpec,
    ScoreOrWeights,
    metrics_in_use,
    paths_of,
    weights_of,
)
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_eval.spec.theta_table import MAX_TABLE_ROWS, name_columns

MAX_KWARGS_BYTES = 2**20


def _check_keywords(kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(json.dumps(kwargs, allow_nan=False))
    except ValueError:
        raise ValueError("a number must be finite; for no bound, write 1e300") from None
    if size > MAX_KWARGS_BYTES:
        raise ValueError(f"take {size:,} bytes, and the limit is {MAX_KWARGS_BYTES:,}")
    return kwargs


Count = Annotated[int, Field(ge=1, le=10**9), Whole]
Table = Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_TABLE_ROWS)]
Names = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=200)]
Keywords = Annotated[dict[str, JsonValue], AfterValidator(_check_keywords)]

# What only version 2 of a `gym:` domain takes.
_GYM_KEYS = ("kwargs", "wrappers", "info", "unchecked", "runtime")


class WrapperSpec(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Annotated[str, Field(alias="class", max_length=200)]
    kwargs: Keywords | None = None


class Probes(Section):
    every: Count | None = None
    episodes: Count
    theta: dict[str, Any] | None = None


class TaskSpec(Section):
    name: Slug
    domain: Annotated[str, Field(max_length=200)]
    version: Count | None = None
    episodes: Count | None = None
    steps: Count | None = None
    seconds: Count | None = None
    max_episode_steps: Count | None = None
    trials_per_lane: Annotated[int, Field(ge=1, le=10_000), Whole] | None = None
    score: ScoreOrWeights = "total"
    score_on: Annotated[Literal["training", "final"], AnyCase] | None = None
    metrics: Annotated[list[MetricSpec], Field(max_length=MAX_METRICS)] | None = None
    rank_by: Annotated[list[MetricName], Field(min_length=1, max_length=MAX_METRICS)] | None = None
    warmup_episodes: Count | None = None
    levels: Count | None = None
    probes: Probes | None = None
    failure_score: Annotated[float, Field(gt=-1e200, lt=1e200)] | None = None
    scale: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    theta: dict[str, Any] | None = None
    table: Table | None = None
    kwargs: Keywords | None = None
    wrappers: Annotated[list[WrapperSpec], Field(max_length=32)] | None = None
    info: Names | None = None
    unchecked: Names | None = None
    runtime: RuntimeSpec | None = None
    # Nobody writes these: what the environment said of itself, and a class given from Python.
    described: SkipJsonSchema[dict[str, Any] | None] = Field(None, repr=False)
    pickled: SkipJsonSchema[str | None] = Field(None, repr=False)

    _generalized: Generalized = PrivateAttr()
    _has_default_limit: bool = PrivateAttr(False)

    @field_validator("table", mode="before")
    @classmethod
    def _refuse_a_path(cls, written: Any) -> Any:
        if isinstance(written, str):
            raise ValueError(
                "only a competition file may name a table's file, and `blindtrial create` then "
                'sends its rows; here give the rows themselves: [{"force": 0.001}, ...]'
            )
        return written

    @field_validator("kwargs")
    @classmethod
    def _refuse_gymnasiums_keywords(cls, kwargs: Any) -> Any:
        if kwargs and "max_episode_steps" in kwargs:
            raise SpecError({"max_episode_steps": "is the task's key; move it out of kwargs"})
        if kwargs and kwargs.get("render_mode", "rgb_array") != "rgb_array":
            raise SpecError({"render_mode": 'can only be "rgb_array"; `blindtrial film` draws'})
        return kwargs

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seconds and (self.episodes or self.steps):
            raise SpecError({"seconds": "stands in place of episodes or steps; give only one"})
        if not self.seconds and (self.episodes is None) == (self.steps is None):
            raise SpecError({"episodes": "give each trial's budget as either episodes or steps"})
        if self.score_on and not self._weights:
            raise SpecError({"score_on": 'is only for a weighted score; write score = "final"'})
        if self.reward_score == "final" and self.probes is None:
            key = "score_on" if self.score_on else "score"
            raise SpecError({"probes": f'{key} = "final" needs one: probes = {{ episodes = 100 }}'})
        if self.warmup_episodes and self.reward_score == "final":
            raise SpecError({"warmup_episodes": "is not needed where only the probe is scored"})
        if self.warmup_episodes and self.warmup_episodes >= (self.episodes or 0):
            fault = "are the first of the task's `episodes`, so those must be more"
            raise SpecError({"warmup_episodes": fault})
        self._metrics_in_use()
        if self.theta is not None and self.table is not None:
            raise SpecError({"table": "a table stands in place of [tasks.theta]; give only one"})
        if self.scale and not self.scale[0] < self.scale[1]:
            raise SpecError({"scale": "expected [a poor score, a good score], in rising order"})
        return self

    def resolve(
        self, reader: Reader, host: Host, hide: bool, longest: Callable[["TaskSpec"], int]
    ) -> None:
        """Find the domain, read G or H, and fill in every default.

        With `hide`, no space or time limit depends on G. `longest` gives the time limit for an
        environment that states none.
        """
        domain = self.find_domain(reader, host)
        self.version = domain.version
        self._check_time_budget(domain, reader)
        self._check_metrics(domain, reader)
        self._read_thetas(domain, reader)
        self._read_held_out(domain, reader)
        if isinstance(domain, GymDomain) and domain.version > 1:
            self._settle_environment(domain, reader, hide, longest)
        self.max_episode_steps = self.max_episode_steps or domain.max_episode_steps
        if domain.longest_episode and self.max_episode_steps > domain.longest_episode:
            reader.at("max_episode_steps").refuse(
                f"an episode of {domain.name} lasts at most {domain.longest_episode} steps"
            )

    def find_domain(self, reader: Reader, host: Host) -> Domain:
        """As it is with no theta."""
        is_gym = self.domain.startswith((PREFIX, GAME_PREFIX))
        for key in _GYM_KEYS:
            if getattr(self, key) is not None and (not is_gym or self.version == 1):
                reader.at(key).refuse(f"is only for a gym: domain{' of version 2' * is_gym}")
        try:
            if not is_gym:
                return find_domain(self.domain, self.version)
            known = None if self.described is None else Description.from_json(self.described)
            return gym_domain(self.recipe, host, known)
        except InputError as error:
            reader.at("domain").refuse(str(error))

    def _read_thetas(self, domain: Domain, reader: Reader) -> None:
        for key in self.theta or ():
            is_parameter = any(key == x.partition(".")[0] for x in domain.all_parameters)
            if key in type(self).model_fields and not is_parameter:
                reader.at("theta").at(key).refuse("is the task's key; move it above [tasks.theta]")
        if self.table is not None:
            self.table = name_columns(domain, self.table, reader.at("table"))
            self._generalized = Generalized.read_table(domain, self.table, reader.at("table"))
        else:
            theta = with_dotted_names(domain, self.theta or {}, reader.at("theta"))
            self._generalized = Generalized.read(domain, theta, reader.at("theta"))
            self.theta = domain.defaults | theta

    def _read_held_out(self, domain: Domain, reader: Reader) -> None:
        if self.probes and self.probes.theta:
            place = reader.at("probes").at("theta")
            self.probes.theta = with_dotted_names(domain, self.probes.theta, place)
            self._generalized = self._generalized.with_probes(self.probes.theta, place)
        if self._generalized.for_probes and not self.probes:
            reader.at("probes").refuse("is missing, though the table has columns for probes")
        starts = (g["start"][0].support.values for g in self._generalized.played.gs)
        if self.levels and any("fixed" in own for own in starts):
            reader.at("levels").refuse(
                'start = "fixed" begins every episode alike; give the theta start = "random"'
            )

    def _settle_environment(
        self, domain: GymDomain, reader: Reader, hide: bool, longest: Callable[["TaskSpec"], int]
    ) -> None:
        """Widen the description to cover G, and keep what is needed to read the task again."""
        if self.described is not None:
            return
        named = {name for g in self._generalized.played.gs for name in own_part(g)}
        strays, unchecked = domain.description.strays, self.unchecked or []
        for name in (name for name in unchecked if name not in {*named, *strays, *self.measured}):
            reader.at("unchecked").refuse(f"{name!r} is not in the theta; {suggest(name, named)}")
        for name in (name for name in strays if name not in unchecked):
            reader.at("kwargs").at(name).refuse(
                f"{domain.name} has no such key; {strays[name]} "
                f'(if it reads the key all the same, write unchecked = ["{name}"])'
            )
        try:
            covering, least = cover(domain, self._generalized.played, hide=hide)
        except InputError as error:
            reader.refuse(str(error))
        runtime = self.runtime
        if hide and not (runtime and (runtime.share or not runtime.files)):
            covering = replace(covering, texts=None)  # nobody else can build it and read them
        if not self.max_episode_steps:
            self._has_default_limit = covering.time_limit is None and least == 1
            self.max_episode_steps = covering.time_limit or max(longest(self), least)
        self._generalized = self._generalized.of(gym_domain(self.recipe, domain.host, covering))
        settings = {name: x for name, x in covering.settings.items() if name in named}
        self.described = replace(covering, settings=settings, strays={}, time_limit=None).to_json()

    @property
    def recipe(self) -> Recipe:
        """Of a `gym:` domain."""
        return Recipe(
            self.domain,
            self.version or VERSIONS[-1],
            self.kwargs or {},
            [wrapper.model_dump(exclude_none=True) for wrapper in self.wrappers or ()],
            self.info or [],
            self.max_episode_steps,
            self.runtime.model_dump(mode="json", exclude_none=True) if self.runtime else None,
            self.pickled,
            paths_of(self.metrics or (), self.unchecked or ()),
        )

    def _check_metrics(self, domain: Domain, reader: Reader) -> None:
        """An environment's own paths are tried as it is described."""
        for i, metric in enumerate(self.metrics or ()):
            place = reader.at(f"metrics[{i}]").at("info")
            if metric.info and domain.compiled:
                try:
                    locate(domain.state, metric.info)
                except InputError as error:
                    place.refuse(str(error))
            elif metric.info and domain.version == 1:
                place.refuse("needs version 2 of a gym: domain")

    @property
    def _weights(self) -> dict[str, float]:
        return self.score if isinstance(self.score, dict) else {}

    def _metrics_in_use(self) -> dict[str, MetricSpec]:
        shown = OF_THE_LEVELS if self.levels and self.probes else ()
        if not (self.metrics or self.rank_by or self._weights or shown):
            return {}
        return metrics_in_use(self.metrics or (), self.rank_by or (), self._weights, shown)

    @property
    def measured(self) -> list[str]:
        """The names of the metrics that results have besides the score."""
        return [name for name in self._metrics_in_use() if name != SCORE]

    @property
    def reward_score(self) -> Score:
        """What the rewards come to, and so which episodes count. Weights may be laid over it."""
        if isinstance(self.score, str):
            return self.score
        return "final" if self.score_on == "final" else "per_episode"

    def criteria(self, ranking: By = "copeland") -> Criteria:
        rank_by, weights = tuple(self.rank_by or [SCORE]), self._weights
        metrics = {
            name: own.criterion(name in (*rank_by, SCORE), weights.get(name, 0))
            for name, own in self._metrics_in_use().items()
        }
        scale = (self.scale[0], self.scale[1]) if self.scale else None
        bounds = metrics.get(SCORE, Criterion())
        metrics[SCORE] = replace(bounds, failure_score=self.failure_score, scale=scale)
        return Criteria(ranking, rank_by, metrics)

    def _check_time_budget(self, domain: Domain, reader: Reader) -> None:
        if self.seconds and not domain.clock:
            reader.at("seconds").refuse(
                f"{domain.name} keeps no simulated time; give its budget as episodes or steps"
            )
        if self.seconds and domain.clock and domain.clock.pays_time and self.score == "total":
            reader.at("score").refuse(
                f"{domain.name} pays the time that passes, so with a budget of seconds every "
                'total is that budget; write score = "per_episode" or "final"'
            )

    @property
    def has_default_limit(self) -> bool:
        """Whether neither the file that was just read nor the environment states a time limit."""
        return self._has_default_limit

    @property
    def unit(self) -> Unit:
        return "episodes" if self.episodes else "steps" if self.steps else "seconds"

    @property
    def generalized(self) -> Generalized:
        return self._generalized

    @property
    def dynamics(self) -> Domain:
        """The domain that `domain` and `version` name."""
        return self._generalized.domain

    def rules(self, *, scored: bool) -> Rules:
        """A scored stage plays only the probe at a trial's end: an agent may learn from probes."""
        clock, metrics = self.dynamics.clock, self._metrics_in_use()
        return Rules(
            budget=self.episodes or self.steps or self.seconds or 0,
            unit=self.unit,
            counts_per_unit=clock.ticks_per_second if clock and self.seconds else 1,
            max_episode_steps=self.max_episode_steps or 0,
            score=self.reward_score,
            trials=self.trials_per_lane or 1,
            probe_episodes=self.probes.episodes if self.probes else 0,
            probe_every=self.probes.every if self.probes and not scored else None,
            metrics=tuple(own.for_engine for name, own in metrics.items() if name != SCORE),
            weights=weights_of(metrics, self._weights),
            warmup_episodes=self.warmup_episodes or 0,
            levels=self.levels or 0,
            probe_thetas=bool(self.probes and self._generalized.for_probes),
        )
