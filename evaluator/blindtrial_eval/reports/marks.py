"""Which marks of `[grading]` an entry earns, read off its board, and each rule in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtr, ndtri

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.wording import number, p_value
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.criteria import SCORE
from blindtrial_eval.spec.grading import GradingSpec, Target
from blindtrial_eval.stats.lanes import without_rounding_error
from blindtrial_eval.stats.power import chance_to_beat_baseline


@dataclass(frozen=True)
class Mark:
    """`earned` is null while the board cannot tell."""

    goal: str
    points: float
    earned: bool | None
    reason: str


def goals(competition: Competition, grading: GradingSpec) -> list[tuple[str, float]]:
    """Each mark in words, with its points: the baselines first, then the targets."""
    beating = [(f"beating {name}", points) for name, points in grading.points.items()]
    return beating + [(_goal(competition, own), own.points) for own in grading.targets]


def _goal(competition: Competition, target: Target) -> str:
    side = "at least" if _sign(competition, target) > 0 else "at most"
    where = f" on {target.task}" if len(competition.tasks) > 1 else ""
    return f"a mean {target.metric} of {side} {number(target.reach, 8)}{where}"


def _sign(competition: Competition, target: Target) -> int:
    own = competition.task(target.task or "").criteria().of(target.metric)
    return -1 if target.metric != SCORE and own.better == "lower" else 1


def rules_in_words(competition: Competition) -> list[str]:
    """What is published from the start. Empty without `[grading]`."""
    if (grading := competition.grading) is None:
        return []
    lines = [f"{points_text(points)} for {goal}." for goal, points in goals(competition, grading)]
    if grading.points:
        lines.append(
            "Beating means that the test board says so: more lanes won than luck explains."
        )
    if grading.targets:
        lines.append("A mean needs every lane of its task finished.")
    if grading.days_accepted:
        free = f"Each student has {count(grading.late_days, 'late day')} for the whole series. "
        lines.append(
            f"A test run may start up to {count(grading.days_accepted, 'day')} late, on lanes of "
            f"its own. {free * bool(grading.late_days)}Each "
            f"{'further ' * bool(grading.late_days)}day, or part of one, costs "
            f"{100 * grading.late_penalty:g}% of the points earned. A late run on your own machine "
            "counts until its last step."
        )
    return lines


def points_text(points: float) -> str:
    return f"{number(points, 8)} point{'s' * (points != 1)}"


def chances(
    competition: Competition, grading: GradingSpec, teams: int, win_chance: float
) -> list[float]:
    """Of each of the `goals`, for an agent that wins or reaches it in `win_chance` of its lanes.

    A target's takes the lanes' values to be normal.
    """
    lanes, baselines = competition.test.lanes, len(competition.baselines) or len(grading.points)
    every_lane = lanes * len(competition.tasks)
    beating = [
        chance_to_beat_baseline(every_lane, teams, baselines, win_chance) for _ in grading.points
    ]
    return beating + [float(ndtr(ndtri(win_chance) * math.sqrt(lanes)))] * len(grading.targets)


def marks_on(
    board: Mapping[str, Any], competition: Competition, grading: GradingSpec, teams: int
) -> dict[str, list[Mark]]:
    """By entry. A board that makes no claims gives a forecast, for a class of so many `teams`."""
    pairs = {(pair["a"], pair["b"]): pair for pair in board["baseline_pairs"]}
    rows = [_rows_of_task(board, competition, target.task or "") for target in grading.targets]
    listed = goals(competition, grading)

    def marks(entry: str) -> list[Mark]:
        verdicts = [
            _beating(pairs.get((entry, name)), name, competition, teams) for name in grading.points
        ] + [
            _reaching(own.get(entry), target, _sign(competition, target))
            for target, own in zip(grading.targets, rows, strict=True)
        ]
        return [Mark(*goal, *verdict) for goal, verdict in zip(listed, verdicts, strict=True)]

    return {entry["name"]: marks(entry["name"]) for entry in board["entries"]}


def _rows_of_task(board: Mapping[str, Any], competition: Competition, task: str) -> dict[str, Any]:
    if len(board["void_lanes"].get(task, ())) == competition.lanes(board["stage"]):
        return {}
    # A board of one task has no part for it.
    return {entry["name"]: entry for entry in board["tasks"].get(task, board)["entries"]}


def _beating(
    pair: Mapping[str, Any] | None, baseline: str, competition: Competition, teams: int
) -> tuple[bool | None, str]:
    if pair is None:
        return None, f"{baseline} has no result on the board"
    wins, losses, ties = pair["wins"], pair["losses"], pair["ties"]
    tally = f"won {count(wins, 'lane')}, lost {losses:,}, tied {ties:,}"
    if wins <= losses:
        return False, tally
    if pair["significant"] is not None:
        shown = "" if pair["significant"] else ", which may be luck"
        return pair["significant"], f"{tally}{shown}; corrected p {p_value(pair['p_holm'])}"
    lanes, baselines = competition.test.lanes * len(competition.tasks), len(competition.baselines)
    untied = lanes * (wins + losses) // (wins + losses + ties)
    chance = chance_to_beat_baseline(untied, teams, baselines, wins / (wins + losses))
    return chance >= 0.5, f"{tally}; at that rate its chance in the test is {chance:.0%}"


def _reaching(row: Mapping[str, Any] | None, target: Target, sign: int) -> tuple[bool | None, str]:
    if row is None:
        return None, f"every lane of {target.task} is void"
    # Whatever a failed lane counted as, an agent could fail the lanes in which it would do worse.
    if row["failed"]:
        return False, f"{count(row['failed'], 'lane')} failed"
    mean = row["mean"] if target.metric == SCORE else row["metrics"][target.metric]
    if mean is None:
        return False, "it has no finite mean"
    reached = sign * without_rounding_error(mean) >= sign * without_rounding_error(target.reach)
    return bool(reached), f"its mean is {number(mean, 8)}"
