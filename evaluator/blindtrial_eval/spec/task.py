"""`[[tasks]]`: a domain, its G or H, a budget and a score."""

from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.rules import Rules, Score
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.generalized import Generalized
from blindtrial_envs.notation import Reader
from blindtrial_envs.registry import find_domain
from blindtrial_eval.spec.fields import AnyCase, Section, Slug

Count = Annotated[int, Field(ge=1, le=10**9)]
MAX_TABLE_ROWS = 50_000


class Probes(Section):
    every: Count | None = None
    episodes: Count


class TaskSpec(Section):
    name: Slug
    domain: Annotated[str, Field(max_length=200)]
    version: Count | None = None
    episodes: Count | None = None
    steps: Count | None = None
    max_episode_steps: Count | None = None
    trials_per_lane: Annotated[int, Field(ge=1, le=10_000)] | None = None
    score: Annotated[Score, AnyCase] = "total"
    probes: Probes | None = None
    failure_score: Annotated[float, Field(gt=-1e200, lt=1e200)] | None = None
    scale: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    theta: dict[str, Any] | None = None
    table: (
        Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_TABLE_ROWS)] | None
    ) = None

    _generalized: Generalized = PrivateAttr()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.episodes is None) == (self.steps is None):
            raise SpecError({"episodes": "give each trial's budget as either episodes or steps"})
        if self.score == "final" and self.probes is None:
            raise SpecError({"probes": 'score = "final" needs one: probes = { episodes = 100 }'})
        if self.theta is not None and self.table is not None:
            raise SpecError({"table": "a table stands in place of [tasks.theta]; give only one"})
        if self.scale and not self.scale[0] < self.scale[1]:
            raise SpecError({"scale": "expected [a poor score, a good score], in rising order"})
        return self

    def resolve(self, reader: Reader) -> None:
        """Find the domain, read G or H, and fill in every default."""
        try:
            domain = find_domain(self.domain, self.version)
        except InputError as error:
            reader.at("domain").refuse(str(error))
        self.version = domain.version
        self.max_episode_steps = self.max_episode_steps or domain.max_episode_steps
        if self.table is not None:
            self._generalized = Generalized.read_table(domain, self.table, reader.at("table"))
        else:
            self._generalized = Generalized.read(domain, self.theta or {}, reader.at("theta"))
            defaults = {name: p.default for name, p in domain.all_parameters.items()}
            self.theta = defaults | (self.theta or {})

    @property
    def generalized(self) -> Generalized:
        return self._generalized

    @property
    def dynamics(self) -> Domain:
        """The domain that `domain` and `version` name."""
        return self._generalized.domain

    def rules(self, *, scored: bool) -> Rules:
        """A scored stage plays only the probe at a trial's end: an agent may learn from probes."""
        return Rules(
            budget=self.episodes or self.steps or 0,
            unit="episodes" if self.episodes else "steps",
            max_episode_steps=self.max_episode_steps or 0,
            score=self.score,
            trials=self.trials_per_lane or 1,
            probe_episodes=self.probes.episodes if self.probes else 0,
            probe_every=self.probes.every if self.probes and not scored else None,
        )
