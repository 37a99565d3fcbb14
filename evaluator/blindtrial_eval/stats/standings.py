"""From head-to-head evidence to a board: places and claims."""

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from blindtrial_eval.spec.criteria import By, Criteria
from blindtrial_eval.stats import signs
from blindtrial_eval.stats.aggregates import Order
from blindtrial_eval.stats.pairs import listed_or_not
from blindtrial_eval.stats.result import ALPHA, Competitor, Disagreement, Entry, Pair, Standings
from blindtrial_eval.stats.scores import Counts, Floats, finite_or_none
from blindtrial_eval.stats.sequential import e_value


@dataclass(frozen=True)
class Evidence:
    """Arrays with a row, and for pairs also a column, for each competitor in `names`.

    `criteria` are those of each task. `order` decides the places, unless Copeland or `means` do.
    """

    names: Sequence[str]
    test: Literal["sign", "mann-whitney"]
    lower_is_better: bool
    lanes: Counts
    failed: Counts
    wins: Counts
    meetings: Counts
    p_better: Floats  # one-sided: the row is better than the column
    means: Floats
    mean_margins: Floats
    difference_margins: Floats
    criteria: Sequence[Criteria] = ()
    broken: Counts | None = None
    metrics: Mapping[str, Floats] = field(default_factory=dict)
    order: Order | None = None
    sequential: bool = False

    def merit(self, i: int) -> Any:
        """By averaging of one kind or another: the greater leads."""
        return self.order.merits[i] if self.order else _merit_by_mean(self, i)


def standings(evidence: Evidence, baselines: Collection[str], by: By, claims: bool) -> Standings:
    names = evidence.names
    is_baseline = np.array([name in baselines for name in names], dtype=bool)
    voters = np.flatnonzero(~is_baseline)
    p_holm = _correct(evidence.p_better, is_baseline)
    beats = p_holm <= ALPHA

    def describe(i: int) -> Competitor:
        mean, margin = float(evidence.means[i]), float(evidence.mean_margins[i])
        interval = [mean - margin, mean + margin]
        return {
            "name": names[i],
            "mean": mean if math.isfinite(mean) else None,
            "mean_interval": interval if claims and all(map(math.isfinite, interval)) else None,
            "lanes": int(evidence.lanes[i]),
            "failed": int(evidence.failed[i]),
            "broken": None if evidence.broken is None else int(evidence.broken[i]),
            "metrics": _numbers_of(evidence.metrics, i),
            "placed_by": _numbers_of(evidence.order.values, i) if evidence.order else None,
            "beats": int(beats[i, voters].sum()) if claims else None,
            "beaten_by": int(beats[voters, i].sum()) if claims else None,
        }

    entries = _entries(evidence, voters, [describe(i) for i in voters.tolist()], by)
    others = sorted(np.flatnonzero(is_baseline).tolist(), key=lambda i: names[i])
    others.sort(key=evidence.merit, reverse=True)

    row = {name: i for i, name in enumerate(names)}
    placed = [row[entry["name"]] for entry in entries]
    a, b = np.array(placed + others, dtype=np.int64)[np.array(np.triu_indices(len(names), 1))]
    apart = is_baseline[b]
    cycles = _cycles(evidence.wins[np.ix_(placed, placed)])
    # A Condorcet winner has a majority against every rival, which is a full Copeland score.
    rivals = len(entries) - 1
    winners = (entry["name"] for entry in entries if entry["copeland"] == rivals > 0)
    # Where more than the score decides a lane, the mean score is no second opinion on the order.
    by_score = all(own.by_score_alone for own in evidence.criteria)

    def pairs(a: Counts, b: Counts) -> list[Pair]:
        adjusted = p_holm if claims else None
        return listed_or_not(len(a), lambda some: _pairs(evidence, a[some], b[some], adjusted))

    board: Standings = {
        "by": by,
        "test": evidence.test,
        "claims": claims,
        "lower_is_better": evidence.lower_is_better,
        "criteria": None if by_score else _shared(evidence.criteria),
        "summary": "",
        "notes": [],
        "entries": entries,
        "pairs": pairs(a[~apart], b[~apart]),
        "baselines": [describe(i) for i in others],
        "baseline_pairs": pairs(a[apart], b[apart]),
        "condorcet_winner": next(winners, None),
        "cycles": [[entries[i]["name"] for i in cycle] for cycle in cycles],
        "disagreement": _disagreement(entries, evidence.lower_is_better) if by_score else None,
    }
    if evidence.sequential:
        board["sequential"] = True
    return board


def _numbers_of(columns: Mapping[str, Floats], i: int) -> dict[str, float | None]:
    return {name: finite_or_none(column[[i]])[0] for name, column in columns.items()}


def _shared(criteria: Sequence[Criteria]) -> dict[str, Any] | None:
    """How a lane is decided, if that is the same in every task."""
    first, *others = (own.outline() for own in criteria)
    return first if all(other == first for other in others) else None


def _disagreement(entries: Sequence[Entry], lower_is_better: bool) -> Disagreement | None:
    """The highest entry that Copeland puts above a rival with a better mean, and that rival."""
    sign = -1 if lower_is_better else 1
    known = [
        (entry["name"], (entry["copeland"], entry["win_share"] or 0), sign * entry["mean"])
        for entry in entries
        if entry["mean"] is not None
    ]
    for winner, votes, mean in sorted(known, key=lambda own: own[1], reverse=True):
        for rival, rival_votes, rival_mean in known:
            if votes > rival_votes and mean < rival_mean:
                return {
                    "copeland_favours": winner,
                    "mean_favours": rival,
                    "driven_by": "lanes",
                    "drivers": [],
                    "driver_count": 0,
                }
    return None


def _correct(p_better: Floats, is_baseline: np.ndarray) -> Floats:
    """Both directions of every pair are tested, so a claim in the wrong direction counts too."""
    adjusted = np.ones_like(p_better)
    distinct = ~np.eye(len(p_better), dtype=bool)
    with_baseline = is_baseline[:, None] | is_baseline
    for family in (distinct & ~with_baseline, distinct & with_baseline):
        adjusted[family] = signs.holm(p_better[family])
    return adjusted


def _entries(
    evidence: Evidence, voters: np.ndarray, competitors: list[Competitor], by: By
) -> list[Entry]:
    among = np.ix_(voters, voters)
    wins = evidence.wins[among]
    # A point for each rival that an entry wins more lanes against, and a half for a draw.
    drawn = (wins == wins.T).sum(axis=1) - 1
    copeland = ((wins > wins.T).sum(axis=1) + drawn / 2).tolist()
    shares = _win_shares(wins, evidence.meetings[among])
    mean_places = _places([_merit_by_mean(evidence, i) for i in voters])
    votes = list(zip(copeland, shares, strict=True))
    places = _places(votes if by == "copeland" else [evidence.merit(i) for i in voters])
    all_have_means = all(competitor["mean"] is not None for competitor in competitors)
    entries: list[Entry] = []
    for i, own in enumerate(competitors):
        interval = None
        if by == "copeland" and own["beats"] is not None and own["beaten_by"] is not None:
            interval = [1 + own["beaten_by"], len(voters) - own["beats"]]
        entries.append(
            {
                **own,
                "place": places[i],
                "place_interval": interval,
                "copeland": copeland[i],
                "win_share": float(shares[i]) if len(voters) > 1 else None,
                "mean_place": mean_places[i] if all_have_means else None,
            }
        )
    return sorted(entries, key=lambda entry: (entry["place"], entry["name"]))


def _win_shares(wins: Counts, meetings: Counts) -> list[Fraction]:
    """Exact fractions, so that rounding never separates equal entries."""
    rivals = max(len(wins) - 1, 1)
    shares = []
    for margins, met in zip(wins - wins.T, meetings, strict=True):
        lead = sum(Fraction(int(margins[met == n].sum()), n) for n in set(met.tolist()))
        shares.append((1 + Fraction(lead, rivals)) / 2)
    return shares


def _merit_by_mean(evidence: Evidence, i: int) -> tuple[bool, float]:
    """A run that failed throughout comes last, however generous the failure score."""
    scored = bool(evidence.failed[i] < evidence.lanes[i])
    mean = float(evidence.means[i])
    if not math.isfinite(mean):
        return scored, -math.inf
    return scored, -mean if evidence.lower_is_better else mean


def _pairs(evidence: Evidence, a: Counts, b: Counts, p_holm: Floats | None) -> list[Pair]:
    wins, losses, met = evidence.wins[a, b], evidence.wins[b, a], evidence.meetings[a, b]
    ties = met - wins - losses
    names = np.array(evidence.names, dtype=object)
    with np.errstate(all="ignore"):
        difference = evidence.means[a] - evidence.means[b]
        spread = difference[:, None] + evidence.difference_margins[a, b][:, None] * [-1, 1]
    p: list[Any] = [None] * len(a)
    significant = adjusted = win_interval = difference_interval = p
    if p_holm is not None:
        p = np.minimum(1, 2 * np.minimum(evidence.p_better[a, b], evidence.p_better[b, a])).tolist()
        least = np.minimum(p_holm[a, b], p_holm[b, a])
        significant, adjusted = (least <= ALPHA).tolist(), least.tolist()
        difference_interval = finite_or_none(spread)
        if evidence.test == "sign":
            win_interval = signs.win_intervals(wins, losses).round(4).tolist()
    columns = zip(
        *(column.tolist() for column in (names[a], names[b], wins, ties, losses)),
        p,
        significant,
        adjusted,
        ((wins + ties / 2) / met).round(4).tolist(),
        win_interval,
        finite_or_none(difference),
        difference_interval,
        strict=True,
    )
    # Spelt out, because this is much quicker than `dict(zip(...))` for millions of pairs.
    pairs: list[Pair] = [
        {
            "a": pair[0],
            "b": pair[1],
            "wins": pair[2],
            "ties": pair[3],
            "losses": pair[4],
            "p": pair[5],
            "significant": pair[6],
            "p_holm": pair[7],
            "win_share": pair[8],
            "win_interval": pair[9],
            "mean_difference": pair[10],
            "difference_interval": pair[11],
        }
        for pair in columns
    ]
    if evidence.sequential:
        for own, value in zip(pairs, e_value(wins, losses).tolist(), strict=True):
            own["e_value"] = value
    return pairs


def _places(merits: Sequence[Any]) -> list[int]:
    """The greatest comes first, and equals share a place.

    >>> _places([5, 9, 5, 1])
    [2, 1, 2, 4]
    """
    ascending = sorted(merits)
    return [1 + len(merits) - bisect_right(ascending, merit) for merit in merits]


def _cycles(wins: Counts) -> list[list[int]]:
    """Groups in which a chain of majorities leads from any member to any other."""
    reaches = wins > wins.T
    for via in range(len(wins)):
        reaches[reaches[:, via]] |= reaches[via]
    mutual = reaches & reaches.T
    groups = {tuple(np.flatnonzero(row).tolist()) for row in mutual if row.any()}
    return [list(group) for group in sorted(groups)]
