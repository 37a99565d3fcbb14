"""Ranks agents whose runs are independent, so that no run of one pairs with a run of another.

Every run of one agent meets every run of the other, and the test is Mann and Whitney's (1947).
Like the sign test, it looks only at which score is higher.
"""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from blindtrial_eval.spec.criteria import SCORE, By
from blindtrial_eval.stats import means
from blindtrial_eval.stats.aggregates import aggregate, order_by
from blindtrial_eval.stats.result import Ranking, as_ranking
from blindtrial_eval.stats.scores import Floats, check_field_size, exact_mean, fill_failures
from blindtrial_eval.stats.standings import Evidence, standings

# Up to this many runs of two agents together, p is exact, with ties too.
EXACT_UP_TO = 50


def rank_unmatched(
    runs: Mapping[str, Floats],
    *,
    baselines: Collection[str] = (),
    by: By = "copeland",
    failure_score: float | None = None,
    lower_is_better: bool = False,
) -> Ranking:
    """Rank agent → scores, NaN for a failed run. Agents may differ in their number of runs."""
    check_field_size(len(runs))
    sign = -1 if lower_is_better else 1
    merits = [np.sort(np.where(np.isnan(own), -np.inf, sign * own)) for own in runs.values()]
    wins = np.zeros((len(runs), len(runs)), dtype=np.int64)
    p_better = np.ones(wins.shape)
    for i, j in zip(*np.triu_indices(len(runs), 1), strict=True):
        wins[i, j] = np.searchsorted(merits[j], merits[i]).sum()
        wins[j, i] = np.searchsorted(merits[i], merits[j]).sum()
        p_better[i, j], p_better[j, i] = mann_whitney(merits[i], merits[j])
    filled = [fill_failures(own, failure_score) for own in runs.values()]
    sizes = np.array([len(own) for own in filled])
    counts = sizes.astype(np.float64)
    variances = np.array([means.variance_of_mean(own) for own in filled])
    failed, order = np.array([np.isnan(own).sum() for own in runs.values()]), None
    if by in ("median", "iqm"):
        middles = np.hstack([aggregate(by, [own[None]], sign) for own in runs.values()])
        order = order_by({SCORE: middles}, {SCORE: sign}, failed, np.zeros_like(failed), sizes)
    evidence = Evidence(
        names=list(runs),
        test="mann-whitney",
        lower_is_better=lower_is_better,
        lanes=sizes,
        failed=failed,
        wins=wins,
        meetings=np.outer(sizes, sizes),
        p_better=p_better,
        means=np.array([exact_mean(own.tolist()) for own in filled]),
        mean_margins=means.t_margin([variances], [counts]),
        difference_margins=means.t_margin(
            np.broadcast_arrays(variances[:, None], variances), [counts[:, None], counts]
        ),
        order=order,
    )
    return as_ranking(standings(evidence, baselines, by, claims=True), {})


def mann_whitney(a: Floats, b: Floats) -> tuple[float, float]:
    """The one-sided p-values for "`a` is higher" and for "`b` is higher".

    >>> mann_whitney(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]))
    (0.05, 1.0)
    """
    _, which, tied = np.unique(np.concatenate([a, b]), return_inverse=True, return_counts=True)
    # Twice the mid-ranks, which are whole numbers.
    ranks = (2 * np.cumsum(tied) - tied + 1)[which]
    observed, total = int(ranks[: len(a)].sum()), len(ranks)
    if total <= EXACT_UP_TO:
        ways = _ways_to_sum(tuple(sorted(ranks.tolist())), len(a))
        draws = math.comb(total, len(a))
        return int(ways[observed:].sum()) / draws, int(ways[: observed + 1].sum()) / draws
    if len(tied) == 1:
        return 1.0, 1.0
    tie_term = float((tied.astype(np.float64) ** 3 - tied).sum()) / (total * (total - 1))
    spread = math.sqrt(len(a) * len(b) * (total + 1 - tie_term) / 12)
    lead = (observed - len(a) * (total + 1)) / 2
    return float(ndtr((0.5 - lead) / spread)), float(ndtr((0.5 + lead) / spread))


@lru_cache(maxsize=64)
def _ways_to_sum(ranks: tuple[int, ...], chosen: int) -> np.ndarray:
    """For each sum, in how many ways `chosen` of the ranks add up to it."""
    ways = np.zeros((chosen + 1, sum(ranks) + 1), dtype=np.int64)
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    return np.array(ways[chosen])
