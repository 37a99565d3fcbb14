"""Ranks scores by the rules of a competition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.summaries import describe_ranking
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.stats.ranking import rank_tasks
from blindtrial_eval.stats.result import Ranking
from blindtrial_eval.stats.scores import TaskScores, gather

# For each task, the lanes that an organizer has voided for everyone.
VoidLanes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class BoardEntry:
    """`scores` holds each task's `(lanes, trials)`. `play` is remote, hosted or baseline."""

    scores: Mapping[str, ArrayLike]
    play: str
    own_lanes: bool


def rank_competition(
    competition: Competition,
    scores: Mapping[str, Mapping[str, ArrayLike]],
    void: VoidLanes | None = None,
    **options: Any,
) -> Ranking:
    """`scores` holds each entry's `(lanes, trials)` by task. The options are `rank_tasks`'s."""
    tasks = {
        name: _without(task, (void or {}).get(name, ())) for name, task in gather(scores).items()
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


def _without(task: TaskScores, void: Sequence[int]) -> TaskScores:
    if not void:
        return task
    kept = np.setdiff1d(np.arange(task.lanes), void)
    values = task.values.reshape(len(task.values), task.lanes, -1)[:, kept]
    names = [task.lane_names[lane] for lane in kept]
    return TaskScores(values.reshape(len(values), -1), task.starts[: len(kept)], names)
