"""`[[tasks.metrics]]`, and the keys that name metrics: `rank_by` and a weighted `score`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from blindtrial_envs.engine.metrics import OF_THE_EPISODE, Metric, Reduction, Weight
from blindtrial_envs.engine.rules import Score
from blindtrial_envs.errors import SpecError, suggest
from blindtrial_envs.gym.measures import SEEN, STEADY, UNCHECKED
from blindtrial_eval.files.sheet_layout import plain_name
from blindtrial_eval.spec.criteria import SCORE, Criterion
from blindtrial_eval.spec.fields import AnyCase, Section

MAX_METRICS = 32
BUILT_IN = (SCORE, *OF_THE_EPISODE)
# A metric has a column beside these in an export.
_TAKEN = ("task", "lane", "trial", "agent", "play", "own_lanes", "criteria", *BUILT_IN)
# With these limits, no weighted score overflows.
_LARGEST_WEIGHT, _NARROWEST_SCALE = 1e12, 1e-12


def _check_name(name: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError(
            f"{name!r:.60} heads a column, so use up to 40 letters, digits, - and _, "
            "beginning with a letter"
        )
    return name


def _read_score(written: Any) -> Any:
    if isinstance(written, str) and written.strip().lower() in get_args(Score):
        return written.strip().lower()
    if not isinstance(written, dict) or not written:
        raise ValueError(
            "expected 'total', 'per_episode' or 'final', or weights such as "
            f"{{ success = 0.7, energy = -0.3 }}, not {written!r:.60}"
        )
    for name, weight in written.items():
        if type(weight) not in (int, float) or not abs(weight) <= _LARGEST_WEIGHT:
            fault = f"expected a weight of at most {_LARGEST_WEIGHT:g}, not {weight!r:.60}"
            raise SpecError({_check_name(str(name)): fault})
    return {_check_name(str(name)): float(weight) for name, weight in written.items()}


Number = Annotated[float, Field(gt=-1e100, lt=1e100)]
MetricName = Annotated[str, AfterValidator(_check_name)]
_Scoring = Score | dict[str, float]
ScoreOrWeights = Annotated[_Scoring, PlainValidator(_read_score, json_schema_input_type=_Scoring)]


class MetricSpec(Section):
    """A built-in needs no table, unless it is to be shown, turned round or constrained."""

    name: MetricName
    info: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    episode: Annotated[Reduction, AnyCase] | None = None
    default: Number | None = None
    better: Annotated[Literal["higher", "lower"], AnyCase] | None = None
    at_least: Number | None = None
    at_most: Number | None = None
    scale: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    failure_score: Number | None = None
    percentile: Annotated[int, Field(ge=0, le=100)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.info is None and self.name not in BUILT_IN:
            fault = f"is missing; only {', '.join(BUILT_IN)} come from the episode itself"
            raise SpecError({"info": fault})
        if self.info is not None and plain_name(self.name) in _TAKEN:
            fault = f"{self.name!r} has a meaning of its own here; give this metric another name"
            raise SpecError({"name": fault})
        for key in ("episode", "default"):
            if self.info is None and getattr(self, key) is not None:
                raise SpecError({key: "is only for a metric that is read from info"})
        if self.name == SCORE and self.better == "lower":
            raise SpecError({"better": "a higher score is better; write score = { score = -1 }"})
        if self.name == SCORE and self.failure_score is not None:
            raise SpecError({"failure_score": "is the task's key; move it above its metrics"})
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise SpecError({"at_least": "is above at_most, so no lane could keep both"})
        if self.scale and not self.scale[1] - self.scale[0] >= _NARROWEST_SCALE:
            raise SpecError({"scale": "expected [what counts as 0, what counts as 1], rising"})
        return self

    @property
    def for_engine(self) -> Metric:
        return Metric(self.name, self.info, self.episode or "last", self.default)

    def criterion(self, ranks: bool, weight: float) -> Criterion:
        """Unless it `ranks` lanes, a cost is known by its negative weight or its upper limit."""
        is_cost = weight < 0 or (self.at_most is not None and self.at_least is None)
        better = self.better or ("lower" if is_cost and not ranks else "higher")
        worst = self.failure_score
        if worst is None and (self.episode == "any" or self.name == "terminated"):
            worst = 1.0 if better == "lower" else 0.0
        scale = (self.scale[0], self.scale[1]) if self.scale else None
        return Criterion(better, self.at_least, self.at_most, worst, scale, self.percentile)


def metrics_in_use(
    declared: Sequence[MetricSpec],
    rank_by: Sequence[str],
    weights: Mapping[str, float],
    shown: Sequence[str] = (),
) -> dict[str, MetricSpec]:
    """Those that are declared, and then the built-ins that are only named. It checks the names.

    The `shown` ones come last. An agent could throw them at no cost, so nothing may rank by them.
    """
    for key, names in (("metrics", [own.name for own in declared]), ("rank_by", rank_by)):
        for name, count in Counter(map(plain_name, names)).items():
            if count > 1:
                raise SpecError({key: f"names {name!r} {count} times"})
    metrics = {own.name: own for own in declared}
    for key, names in (("rank_by", rank_by), ("score", sorted(weights))):
        for name in names:
            if name not in metrics and name not in BUILT_IN:
                hint = suggest(name, dict.fromkeys([*metrics, *BUILT_IN]))
                raise SpecError({key: f"there is no metric {name!r}; {hint}"})
            metrics.setdefault(name, MetricSpec.model_construct(name=name))
    for name, weight in weights.items():
        if (
            name != SCORE
            and metrics[name].better == ("lower" if weight > 0 else "higher")
            and weight
        ):
            fault = f"{metrics[name].better} is better, so this weight would reward the worse agent"
            raise SpecError({f"score.{name}": f"{fault}; write {-weight:g}"})
    for name in set(shown).intersection(map(plain_name, metrics)):
        raise SpecError({"metrics": f"`levels` gives a metric named {name!r}; rename this one"})
    for name in shown:
        better = "lower" if name == "gap" else "higher"
        metrics[name] = MetricSpec.model_construct(name=name, better=better)
    return metrics


def weights_of(
    metrics: Mapping[str, MetricSpec], weights: Mapping[str, float]
) -> tuple[Weight, ...]:
    return tuple(Weight(name, x, *(metrics[name].scale or ())) for name, x in weights.items())


def paths_of(declared: Sequence[MetricSpec], unchecked: Sequence[str]) -> dict[str, str]:
    """Each path that is read from `info`, in the engine's order, and what a tryout asks of it."""
    needs = {
        own.name: UNCHECKED if own.name in unchecked else STEADY if own.default is None else SEEN
        for own in declared
    }
    return {
        path: min(
            (needs[own.name] for own in declared if own.info == path),
            key=(STEADY, SEEN, UNCHECKED).index,
        )
        for path in sorted({own.info for own in declared if own.info})
    }
