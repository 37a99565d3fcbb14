"""Ranks scores by the rules of a competition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pydantic_core
from numpy.typing import ArrayLike

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.summaries import describe_ranking
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.stats.pairs import Pairs, neighbour_pairs
from blindtrial_eval.stats.ranking import rank_tasks
from blindtrial_eval.stats.result import Ranking
from blindtrial_eval.stats.scores import Metrics, gather

# For each task, the lanes that an organizer has voided for everyone.
VoidLanes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class BoardEntry:
    """`scores` holds each task's `(lanes, trials)`. `play` is remote, hosted or baseline."""

    scores: Mapping[str, ArrayLike]
    play: str
    own_lanes: bool
    metrics: Metrics = field(default_factory=dict)


def rank_competition(
    competition: Competition,
    scores: Mapping[str, Mapping[str, ArrayLike]],
    metrics: Mapping[str, Metrics],
    void: VoidLanes | None = None,
    **options: Any,
) -> Ranking:
    """`scores` holds each entry's `(lanes, trials)` by task. The options are `rank_tasks`'s."""
    criteria = {task.name: task.criteria(competition.ranking) for task in competition.tasks}
    tasks = {
        name: task.without((void or {}).get(name, ()))
        for name, task in gather(scores, metrics, criteria).items()
    }
    scales = {task.name: task.scale for task in competition.tasks}
    ranking = rank_tasks(
        list(scores),
        {name: task for name, task in tasks.items() if task.lanes},
        by=competition.ranking,
        failure_scores={task.name: task.failure_score for task in competition.tasks},
        scales=scales,
        **options,
    )
    return describe_ranking(ranking, scales)


def rank_board(
    competition: Competition,
    entries: Mapping[str, BoardEntry],
    void: VoidLanes,
    public_key: str | None,
    *,
    claims: bool = True,
) -> dict[str, Any]:
    """A server's board: the ranking, with how each entry was played and which lanes are void."""
    ranking = rank_competition(
        competition,
        {name: entry.scores for name, entry in entries.items()},
        {name: entry.metrics for name, entry in entries.items()},
        void,
        baselines=[name for name, entry in entries.items() if entry.play == "baseline"],
        claims=claims,
        # A commitment without a key was made by 0.1.0, to a rule that had no cap.
        caps_failures=public_key is not None,
    )
    board: dict[str, Any] = dict(ranking)
    for standings in (board, *board["tasks"].values()):
        for row in standings["entries"]:
            entry = entries[row["name"]]
            row |= {"play": entry.play, "own_lanes": entry.own_lanes}
    board["void_lanes"] = {task: list(lanes) for task, lanes in void.items()}
    for task, lanes in void.items():
        voided = f"{count(len(lanes), 'lane')} of {task}"
        board["notes"].append(f"After a fault, an organizer voided {voided} for everyone.")
    return board


def as_served(board: Mapping[str, Any]) -> dict[str, Any]:
    """A large field has no `pairs`: a short or empty list would be mistaken for all of them."""
    served = dict(board)
    if isinstance(board["pairs"], Pairs):
        served |= {
            "pair_count": len(served.pop("pairs")),
            "neighbour_pairs": neighbour_pairs(board),
        }
    return served


def board_json(board: Mapping[str, Any]) -> bytes:
    return pydantic_core.to_json(as_served(board), fallback=list)
