"""`[[tasks]]`: a domain, its G or H, a budget and a score."""

from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.rules import Rules, Score, Unit
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.finding import Allowed
from blindtrial_envs.registry import find_domain
from blindtrial_envs.thetas.generalized import Generalized
from blindtrial_envs.thetas.notation import Reader
from blindtrial_eval.spec.fields import AnyCase, Section, Slug, Whole
from blindtrial_eval.spec.theta_table import MAX_TABLE_ROWS, name_columns

Count = Annotated[int, Field(ge=1, le=10**9), Whole]
Table = Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_TABLE_ROWS)]


class Probes(Section):
    every: Count | None = None
    episodes: Count


class TaskSpec(Section):
    name: Slug
    domain: Annotated[str, Field(max_length=200)]
    version: Count | None = None
    episodes: Count | None = None
    steps: Count | None = None
    seconds: Count | None = None
    max_episode_steps: Count | None = None
    trials_per_lane: Annotated[int, Field(ge=1, le=10_000), Whole] | None = None
    score: Annotated[Score, AnyCase] = "total"
    probes: Probes | None = None
    failure_score: Annotated[float, Field(gt=-1e200, lt=1e200)] | None = None
    scale: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    theta: dict[str, Any] | None = None
    table: Table | None = None

    _generalized: Generalized = PrivateAttr()

    @field_validator("table", mode="before")
    @classmethod
    def _refuse_a_path(cls, written: Any) -> Any:
        if isinstance(written, str):
            raise ValueError(
                "only a competition file may name a table's file, and `blindtrial create` then "
                'sends its rows; here give the rows themselves: [{"force": 0.001}, ...]'
            )
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seconds and (self.episodes or self.steps):
            raise SpecError({"seconds": "stands in place of episodes or steps; give only one"})
        if not self.seconds and (self.episodes is None) == (self.steps is None):
            raise SpecError({"episodes": "give each trial's budget as either episodes or steps"})
        if self.score == "final" and self.probes is None:
            raise SpecError({"probes": 'score = "final" needs one: probes = { episodes = 100 }'})
        if self.theta is not None and self.table is not None:
            raise SpecError({"table": "a table stands in place of [tasks.theta]; give only one"})
        if self.scale and not self.scale[0] < self.scale[1]:
            raise SpecError({"scale": "expected [a poor score, a good score], in rising order"})
        return self

    def resolve(self, reader: Reader, allowed_modules: Allowed = None) -> None:
        """Find the domain, read G or H, and fill in every default."""
        try:
            domain = find_domain(self.domain, self.version, allowed_modules)
        except InputError as error:
            reader.at("domain").refuse(str(error))
        self.version = domain.version
        self.max_episode_steps = self.max_episode_steps or domain.max_episode_steps
        if domain.longest_episode and self.max_episode_steps > domain.longest_episode:
            reader.at("max_episode_steps").refuse(
                f"an episode of {domain.name} lasts at most {domain.longest_episode} steps"
            )
        self._check_time_budget(domain, reader)
        for key in self.theta or ():
            if key in type(self).model_fields and key not in domain.all_parameters:
                reader.at("theta").at(key).refuse("is the task's key; move it above [tasks.theta]")
        if self.table is not None:
            self.table = name_columns(domain, self.table, reader.at("table"))
            self._generalized = Generalized.read_table(domain, self.table, reader.at("table"))
        else:
            self._generalized = Generalized.read(domain, self.theta or {}, reader.at("theta"))
            self.theta = domain.defaults | (self.theta or {})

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
        clock = self.dynamics.clock
        return Rules(
            budget=self.episodes or self.steps or self.seconds or 0,
            unit=self.unit,
            counts_per_unit=clock.ticks_per_second if clock and self.seconds else 1,
            max_episode_steps=self.max_episode_steps or 0,
            score=self.score,
            trials=self.trials_per_lane or 1,
            probe_episodes=self.probes.episodes if self.probes else 0,
            probe_every=self.probes.every if self.probes and not scored else None,
        )
