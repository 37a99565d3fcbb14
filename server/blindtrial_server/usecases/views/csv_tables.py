"""A board as CSV: its standings, its scores lane by lane, and a gradebook."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.files.sheets import csv_text
from blindtrial_eval.reports.board import VoidLanes
from blindtrial_eval.reports.documents import standings_csv
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.boards import BoardCache, shown_entries
from blindtrial_server.contest.results import trial_scores_of, void_lanes
from blindtrial_server.contest.seal import require_unsealed
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow

Table = Literal["standings", "scores", "baselines", "gradebook"]

_MEASURES = "copeland", "win_share", "mean", "lanes", "failed"
_ROUTE = "play", "own_lanes"


def table_csv(
    session: Session, boards: BoardCache, competition: CompetitionRow, stage: Stage, table: Table
) -> bytes:
    """Marked as UTF-8, so that Excel shows every name rightly. A sealed board is refused."""
    if stage == "test":
        require_unsealed(session, competition)
    if table in ("scores", "baselines"):
        # Baselines do not vote, and in one table with the entries they would.
        runs = shown_entries(session, competition, stage)
        listed = [run for run in runs if run.team.baseline == (table == "baselines")]
        header = ["task", "lane", "trial", "agent", "score", *_ROUTE]
        text = csv_text(header, _lane_rows(listed, void_lanes(runs)))
    elif table == "standings":
        text = standings_csv(boards.board(session, competition, stage).ranking)
    else:
        text = _gradebook(session, competition, boards.board(session, competition, stage).ranking)
    return text.encode("utf-8-sig")


def _lane_rows(runs: list[RunRow], void: VoidLanes) -> Iterator[list[object]]:
    for run in runs:
        for task in run.tasks:
            left_out = set(void.get(task.name, ()))
            for lane, trials in enumerate(trial_scores_of(task).tolist()):
                if lane in left_out:
                    continue
                for trial, score in enumerate(trials):
                    shown = "failed" if math.isnan(score) else score
                    route = run.play, bool(run.own_lanes)
                    yield [task.name, lane, trial, run.team.name, shown, *route]


def _gradebook(session: Session, competition: CompetitionRow, ranking: Mapping[str, Any]) -> str:
    """A row for each student, and one for each team that has none."""
    header = ["student_id", "team", "status", "place", "place_low", "place_high", *_MEASURES]
    header += [f"mean on {task}" for task in ranking["tasks"]]
    for baseline in ranking["baselines"]:
        header += [f"win_share against {baseline['name']}", f"against {baseline['name']}"]
    header += _ROUTE
    results = _results(ranking)
    teams = select(TeamRow).filter_by(competition_id=competition.id, baseline=False)
    enrolled, others = [], []
    for team in session.scalars(teams.options(selectinload(TeamRow.students)).order_by(TeamRow.id)):
        status = "disqualified" if team.disqualified else "no entry"
        cells = [team.name, *results.get(team.name, [status])]
        cells += [None] * (len(header) - 1 - len(cells))
        enrolled += [(student.id, [student.student_id, *cells]) for student in team.students]
        others += [] if team.students else [[None, *cells]]
    in_roster_order = [row for _, row in sorted(enrolled, key=lambda numbered: numbered[0])]
    return csv_text(header, [*in_roster_order, *others])


def _results(ranking: Mapping[str, Any]) -> dict[str, list[Any]]:
    results = {
        entry["name"]: [
            *("ranked", entry["place"], *(entry["place_interval"] or (None, None))),
            *(entry[measure] for measure in _MEASURES),
        ]
        for entry in ranking["entries"]
    }
    for standings in ranking["tasks"].values():
        for entry in standings["entries"]:
            results[entry["name"]].append(entry["mean"])
    pairs = {(pair["a"], pair["b"]): pair for pair in ranking["baseline_pairs"]}
    for name, cells in results.items():
        for baseline in ranking["baselines"]:
            pair = pairs[name, baseline["name"]]
            cells += [pair["win_share"], _verdict(pair)]
    for entry in ranking["entries"]:
        results[entry["name"]] += [entry[key] for key in _ROUTE]
    return results


def _verdict(pair: Mapping[str, Any]) -> str | None:
    if pair["significant"] is None:
        return None
    if not pair["significant"]:
        return "not separated"
    return "better" if pair["wins"] > pair["losses"] else "worse"
