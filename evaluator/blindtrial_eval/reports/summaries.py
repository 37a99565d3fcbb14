"""Writes the `summary` and `notes` of a ranking, or of a comparison of curves, in plain words.

>>> board = rank({"fast": {"car": [3, 5, 4, 6, 9, 7]}, "slow": {"car": [1, 2, 3, 4, 5, None]}})
>>> board["summary"]
'fast beats slow.'
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blindtrial_eval.files.phrases import count, listing
from blindtrial_eval.reports.wording import aggregate_name, lane_rule, number, percentiles
from blindtrial_eval.spec.criteria import Criteria
from blindtrial_eval.stats.curves import CurveComparison, CurveLike, compare_curves
from blindtrial_eval.stats.pairs import pairs_of
from blindtrial_eval.stats.power import fewest_lanes
from blindtrial_eval.stats.ranking import Scales, rank_tasks
from blindtrial_eval.stats.result import Disagreement, Ranking, Standings
from blindtrial_eval.stats.scores import Metrics, gather

# Pairs are nearly all of a ranking's size, so a large union lists them for the whole only.
MAX_ENTRIES_WITH_TASK_PAIRS = 50
# In a field up to this size the summary goes through every entry, not just the leader.
_SMALL_FIELD = 4
# Assumed when a competition is created, before anyone has entered.
_USUAL_FIELD = 10


def rank(
    scores: Mapping[str, Mapping[str, ArrayLike]],
    metrics: Mapping[str, Metrics] | None = None,
    criteria: Mapping[str, Criteria] | None = None,
    **options: Any,
) -> Ranking:
    """Rank competitor → task → scores, each (lanes,) or (lanes, trials); NaN or None is a failure.

    `metrics` and `criteria` are as for `gather`, and the options are those of `rank_tasks`.
    """
    ranking = rank_tasks(list(scores), gather(scores, metrics, criteria), **options)
    return describe_ranking(ranking, options.get("scales"))


def describe_ranking(ranking: Ranking, scales: Scales | None = None) -> Ranking:
    """Fill in the words of a ranking that was made with these `scales`."""
    tasks = ranking["tasks"]
    for board in (ranking, *tasks.values()):
        board["summary"], board["notes"] = _summary(board), _notes(board)
    if tasks:
        ranking["notes"].append(
            "The mean is over tasks, each mapped to 0..1 by its declared scale."
            if scales and all(scales.get(task) is not None for task in tasks)
            else "The mean adds up tasks in their own units, so the widest scale counts most."
        )
    if len(ranking["entries"]) > MAX_ENTRIES_WITH_TASK_PAIRS:
        for board in tasks.values():
            board["pairs"], board["baseline_pairs"] = [], []
    return ranking


def small_stage_warning(
    lanes: int, entries: int | None = None, sequential: bool = False
) -> str | None:
    """Say so if `lanes`, counted over all tasks, can separate nobody in a field of `entries`."""
    needed = fewest_lanes(max(entries or _USUAL_FIELD, 2), sequential)
    if lanes >= needed:
        return None
    if entries is not None:
        return (
            f"With {count(lanes, 'lane')}, none of {max(entries, 2):,} entries can be separated "
            f"from another, even by winning every lane: that takes at least {needed}."
        )
    field = next(size for size in range(2, _USUAL_FIELD + 1) if fewest_lanes(size) > lanes)
    return (
        f"A test stage of {count(lanes, 'lane')} can separate nobody in a field of {field} or "
        f"more, even if one entry wins every lane. {_USUAL_FIELD} entries take at least "
        f"{needed} lanes; `blindtrial power` says how many are enough."
    )


def _summary(board: Standings) -> str:
    """Who beats whom, and who is not separated."""
    entries, pairs = board["entries"], board["pairs"]
    if not entries:
        return "There are no entries."
    if len(entries) == 1:
        return f"{entries[0]['name']} is the only entry."
    leaders = [entry["name"] for entry in entries if entry["place"] == 1]
    lead = f"{listing(leaders)} {'is first' if len(leaders) == 1 else 'share first place'}"
    if board["by"] != "copeland":
        is_percentile = next(iter(entries[0]["placed_by"] or ()), None) in percentiles(board)
        lead += f" by {'percentile' if is_percentile else aggregate_name(board['by'])}"
    if not board["claims"]:
        lanes = count(entries[0]["lanes"], "lane")
        return f"{lead} on {lanes}. These are counts only: no difference is called significant."
    separated = sum(entry["beats"] or 0 for entry in entries)
    if not separated:
        return f"{lead}, but no entry is separated from any other: the order may be luck."
    small = len(entries) <= _SMALL_FIELD
    text = " ".join(_verdict(board, i) for i in range(len(entries) - 1 if small else 1))
    if board["by"] != "copeland" or len(leaders) > 1:
        text = f"{lead}. Head to head, {text}"
    return text if small else f"{text} In all, {separated:,} of {len(pairs):,} pairs are separated."


def _verdict(board: Standings, position: int) -> str:
    """One entry against all those listed below it."""
    rivals: dict[str, list[str]] = {"beats": [], "loses to": [], "is not separated from": []}
    name = board["entries"][position]["name"]
    for pair in pairs_of(board, position):
        verb = "beats" if pair["wins"] > pair["losses"] else "loses to"
        rivals[verb if pair["significant"] else "is not separated from"].append(pair["b"])
    if len(rivals["beats"]) == len(board["entries"]) - 1 > 2:
        return f"{name} beats every other entry."
    clauses = [f"{verb} {listing(names)}" for verb, names in rivals.items() if names]
    return f"{name} {', and '.join(clauses)}."


def _notes(board: Standings) -> list[str]:
    said = [lane_rule(board["criteria"])] if board["criteria"] else []
    # Where a median or an IQM decides the places, neither of these two does.
    if board["disagreement"] and board["by"] in ("copeland", "mean"):
        said.append(_disagreement_note(board["disagreement"]))
    said += [
        f"Majorities run in a circle among {listing(cycle)}: no order agrees with them all."
        for cycle in board["cycles"][:3]
    ]
    if len(board["cycles"]) > 3:
        said.append(f"Majorities also circle in {count(len(board['cycles']) - 3, 'more group')}.")
    everyone = [*board["entries"], *board["baselines"]]
    if failing := [own for own in everyone if own["failed"]]:
        in_mean = (
            "With no failure score declared, it leaves the mean unknown."
            if any(own["mean"] is None for own in failing)
            else "In a mean it counts as the failure score."
        )
        said.append(
            f"Lanes failed for {listing([own['name'] for own in failing])}. "
            f"A failed lane loses to every finished one. {in_mean}"
        )
    if breaking := [own["name"] for own in everyone if own["broken"]]:
        said.append(f"Lanes broke a constraint for {listing(breaking)}.")
    if (failing or breaking) and everyone[0]["placed_by"]:
        said.append(_lost_lanes_note(board))
    entries = board["entries"]
    tested = board["claims"] and board["test"] == "sign" and len(entries) > 1
    watched = board.get("sequential", False)
    if tested and (warning := small_stage_warning(entries[0]["lanes"], len(entries), watched)):
        said.append(warning)
    return said


def _lost_lanes_note(board: Standings) -> str:
    worst = "the worst of all"
    if board["by"] == "mean" and percentiles(board):
        worst += ", or in a mean as the failure score if there is one"
    elif board["by"] == "mean":
        worst = f"the failure score, or without one as {worst}"
    return f"For the places, a lane that failed or broke a constraint counts as {worst}."


def _disagreement_note(found: Disagreement) -> str:
    ahead, behind = found["mean_favours"], found["copeland_favours"]
    named, total = found["drivers"], found["driver_count"]
    noun = found["driven_by"] if total > 1 else found["driven_by"][:-1]
    cause = f" It owes that lead to {noun} {listing(named, total)}." if named else ""
    return (
        f"Averaging and Copeland disagree: Copeland puts {behind} above {ahead}, but {ahead} "
        f"has the better mean.{cause}"
    )


def describe_curves(curves: Mapping[str, CurveLike], **options: Any) -> CurveComparison:
    """The options are those of `compare_curves`."""
    result = compare_curves(curves, **options)
    result["summary"] = _curves_summary(result)
    failing = [name for name in sorted(curves) if np.isnan(curves[name].y).any()]
    if failing and options.get("failure_score") is None:
        result["notes"].append(
            f"Lanes of {listing(failing)} have gaps. "
            "With no failure score, those checkpoints have no mean and no test."
        )
    return result


def _curves_summary(result: CurveComparison) -> str:
    pairs, sentences = result["pairs"], []
    for pair in pairs[:6]:
        a, b, better = pair["a"], pair["b"], pair["better"]
        for name, rival in ((a, b), (b, a)):
            if stretches := _stretches(better, result["checkpoints"], name):
                sentences.append(f"{name} is ahead of {rival} {listing(stretches)}.")
            if pair["sooner"] == name:
                threshold = number(result["threshold"])
                sentences.append(f"{name} reaches {threshold} sooner than {rival}.")
        if not better[-1]:
            when = "at the end" if any(better) else "at any checkpoint"
            sentences.append(f"{a} and {b} are not separated {when}.")
    if len(pairs) > 6:
        sentences.append(f"That is 6 of the {len(pairs):,} pairs.")
    return " ".join(sentences)


def _stretches(better: Sequence[str | None], x: Sequence[float], name: str) -> list[str]:
    found = []
    for winner, run in groupby(range(len(x)), key=lambda i: better[i]):
        if winner == name:
            points = list(run)
            end = "the end" if points[-1] == len(x) - 1 else number(x[points[-1]])
            found.append(f"from {number(x[points[0]])} to {end}" if points[1:] else f"at {end}")
    return found
