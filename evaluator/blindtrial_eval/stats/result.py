"""A ranking: the one computed result behind routes, terminals, pages and exports.

It is a plain dict of strict JSON. What a board does not claim is None.
"""

from typing import Any, Literal, NotRequired, cast

# Pydantic refuses typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from blindtrial_eval.spec.criteria import By

ALPHA = 0.05


class Competitor(TypedDict):
    """What entries and baselines both have.

    `mean` is null if a lane failed and no failure score is declared. `mean_interval` is an
    approximate 95% t interval. `beats` and `beaten_by` count entries, by significant wins.
    `metrics` has each metric's mean, null as `mean` is. `broken` counts the lanes that break a
    constraint, if there is one. Unless Copeland or the mean score alone decides the places,
    `placed_by` has the aggregates that do, in turn.
    The IQM and the fields after it come with a ranking's `aggregates`.
    """

    name: str
    mean: float | None
    mean_interval: list[float] | None
    lanes: int
    failed: int
    broken: int | None
    metrics: dict[str, float | None]
    placed_by: dict[str, float | None] | None
    beats: int | None
    beaten_by: int | None
    iqm: NotRequired[float]
    iqm_interval: NotRequired[list[float] | None]
    median: NotRequired[float]
    median_interval: NotRequired[list[float] | None]
    aggregate_mean: NotRequired[float]
    aggregate_mean_interval: NotRequired[list[float] | None]
    optimality_gap: NotRequired[float | None]
    optimality_gap_interval: NotRequired[list[float] | None]


class Entry(Competitor):
    """One row of a board. Equal entries share a place.

    With 95% confidence, all the `place_interval`s hold at once; only Copeland's order has them.
    `win_share` is the share of lanes won against all rivals, a tie counting half: it breaks
    ties in `copeland`. `mean_place` is the place that averaging would give.
    """

    place: int
    place_interval: list[int] | None
    copeland: float
    win_share: float | None
    mean_place: int | None


class Pair(TypedDict):
    """Two competitors head to head. `a` is listed above `b`, and the counts are `a`'s.

    `p` is two-sided and uncorrected; `significant` means that `p_holm` is at most 0.05, in
    favour of whichever has more wins. `win_share` counts a tie as half a win; `win_interval`
    is the exact 95% interval for the chance of winning an untied lane. `mean_difference` is
    `a` minus `b`, with an approximate 95% interval. Neither interval is corrected.
    In a sequential ranking, `e_value` is the evidence now that `a` beats `b`, and the p-values
    come from the most that there has been. `improvement` comes with `aggregates`.
    """

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    p: float | None
    significant: bool | None
    p_holm: float | None
    win_share: float
    win_interval: list[float] | None
    mean_difference: float | None
    difference_interval: list[float] | None
    e_value: NotRequired[float]
    improvement: NotRequired[float]
    improvement_interval: NotRequired[list[float] | None]


class Disagreement(TypedDict):
    """The highest pair that Copeland and averaging put in opposite orders.

    `drivers` are the fewest tasks, or else lanes, without which averaging would not favour
    `mean_favours`: the first few by name, out of `driver_count`. Unmatched runs have none.
    """

    copeland_favours: str
    mean_favours: str
    driven_by: Literal["tasks", "lanes"]
    drivers: list[str]
    driver_count: int


class Standings(TypedDict):
    """A ranking on one task, or on all tasks together.

    Baselines do not vote, and `baseline_pairs` are corrected as a family of their own.
    Each of the `cycles` lists entries whose majorities run in a circle. `summary` says in
    plain words what is established; `notes` say what else a reader should know.
    `criteria` says how a lane is decided, unless that is by the score alone or differs by task.
    """

    by: By
    test: Literal["sign", "mann-whitney"]
    sequential: NotRequired[bool]
    claims: bool
    lower_is_better: bool
    criteria: dict[str, Any] | None
    summary: str
    notes: list[str]
    entries: list[Entry]
    pairs: list[Pair]
    baselines: list[Competitor]
    baseline_pairs: list[Pair]
    condorcet_winner: str | None
    cycles: list[list[str]]
    disagreement: Disagreement | None


class Band(TypedDict):
    """A curve and its 95% interval at each point."""

    values: list[float]
    low: list[float] | None
    high: list[float] | None


class Bands(TypedDict):
    x: list[float]
    agents: dict[str, Band]


class Aggregates(TypedDict):
    """How the aggregates were made. `runs` are the fewest and the most of an agent on a task.

    `profiles` have the share of runs above each score, and `curves` the IQM at each checkpoint.
    """

    tasks: int
    runs: list[int]
    normalized: bool
    lower_is_better: bool
    resamples: int | None
    band_resamples: int | None
    seed: int
    profiles: Bands
    curves: Bands | None


class Ranking(Standings):
    """The whole board. A union of several tasks also ranks each one alone, in `tasks`.

    Above 50 entries, those rankings leave out their lists of pairs.
    """

    tasks: dict[str, Standings]
    aggregates: NotRequired[Aggregates]


def as_ranking(whole: Standings, tasks: dict[str, Standings]) -> Ranking:
    return cast(Ranking, {**whole, "tasks": tasks})
