"""What a board needs to know of a task in order to rank it.

It is plain data, so that results and exports can carry it, and be ranked as their board is.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

By = Literal["copeland", "mean", "median", "iqm"]
RANKINGS: tuple[By, ...] = get_args(By)
SCORE = "score"


@dataclass(frozen=True)
class Criterion:
    """How one metric, or the score, is judged. `at_least` and `at_most` are a constraint.

    A `percentile` over lanes stands in for the ranking's mean, median or IQM.
    """

    better: Literal["higher", "lower"] = "higher"
    at_least: float | None = None
    at_most: float | None = None
    failure_score: float | None = None
    scale: tuple[float, float] | None = None
    percentile: int | None = None

    @property
    def constrains(self) -> bool:
        return self.at_least is not None or self.at_most is not None


@dataclass(frozen=True)
class Criteria:
    """`metrics` has each metric that the task measures, and may have the score too.

    `caps_failures` is off for a competition that 0.1.0 created: see `rank_tasks`.
    """

    ranking: By = "copeland"
    rank_by: tuple[str, ...] = (SCORE,)
    metrics: dict[str, Criterion] = field(default_factory=dict)
    caps_failures: bool = True

    def of(self, name: str) -> Criterion:
        return self.metrics.get(name) or Criterion()

    @property
    def measured(self) -> list[str]:
        return [name for name in self.metrics if name != SCORE]

    @property
    def constraints(self) -> dict[str, Criterion]:
        return {name: own for name, own in self.metrics.items() if own.constrains}

    @property
    def percentiles(self) -> dict[str, int]:
        return {name: x for name in self.rank_by if (x := self.of(name).percentile) is not None}

    @property
    def by_score_alone(self) -> bool:
        return self.rank_by == (SCORE,) and not self.constraints and not self.percentiles

    @property
    def is_usual(self) -> bool:
        """Whether a bare table of scores is ranked in this way."""
        return self.ranking == "copeland" and self.by_score_alone and not self.measured

    def outline(self) -> dict[str, Any]:
        """How a lane is decided, as a ranking's JSON says it."""
        return {
            "rank_by": [{"name": name, "better": self.of(name).better} for name in self.rank_by],
            "constraints": [
                {"name": name, "at_least": bounds.at_least, "at_most": bounds.at_most}
                for name, bounds in sorted(self.constraints.items())
            ],
            **({"percentiles": self.percentiles} if self.percentiles else {}),
        }

    def to_json(self) -> dict[str, Any]:
        metrics = {
            name: {
                key: list(value) if isinstance(value, tuple) else value
                for key, value in asdict(own).items()
                if value is not None
            }
            for name, own in self.metrics.items()
        }
        written = {"ranking": self.ranking, "rank_by": list(self.rank_by), "metrics": metrics}
        return written if self.caps_failures else written | {"caps_failures": False}

    @classmethod
    def from_json(cls, written: Any) -> "Criteria":
        """Raises `ValueError` for anything that `to_json` could not have written."""
        from pydantic import TypeAdapter

        criteria = TypeAdapter(cls).validate_python(written)
        if criteria.to_json() != written:
            raise ValueError("a key is missing or unknown")
        if not criteria.rank_by or not {SCORE, *criteria.metrics} >= set(criteria.rank_by):
            raise ValueError("rank_by must name some of the metrics")
        if not all(0 <= percent <= 100 for percent in criteria.percentiles.values()):
            raise ValueError("a percentile must be from 0 to 100")
        return criteria
