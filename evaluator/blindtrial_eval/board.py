"""Ranks scores by the rules of a competition."""

from collections.abc import Collection, Mapping

from numpy.typing import ArrayLike

from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.stats.ranking import rank
from blindtrial_eval.stats.result import Ranking


def rank_competition(
    competition: Competition,
    scores: Mapping[str, Mapping[str, ArrayLike]],
    *,
    baselines: Collection[str] = (),
    claims: bool = True,
) -> Ranking:
    """`scores` holds, for each entry and task, its `(lanes, trials)` scores."""
    return rank(
        scores,
        baselines=baselines,
        by=competition.ranking,
        claims=claims,
        failure_scores={task.name: task.failure_score for task in competition.tasks},
        scales={t.name: (t.scale[0], t.scale[1]) for t in competition.tasks if t.scale},
    )
