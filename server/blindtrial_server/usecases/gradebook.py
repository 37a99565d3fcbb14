"""The gradebook of one competition or of its series, plain or as Canvas and Moodle import it.

Sources: Canvas's `lib/gradebook_importer.rb`; Moodle's `grade/import/csv/classes/load_data.php`.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy.orm import Session, selectinload

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import csv_text
from blindtrial_eval.reports.documents import measures_of
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.contest.grades import Grade, Grader
from blindtrial_server.contest.people import people_of
from blindtrial_server.contest.teams import series_team_of, teams_of
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, PersonRow, SeriesTeamRow, TeamRow

Form = Literal["plain", "canvas", "moodle"]

_MEASURES = "copeland", "win_share", "mean", "lanes", "failed"
_ROUTE = "play", "own_lanes"
_GRADE = "team", "points", "out_of", "grade_status", "late_days", "reason"


@dataclass(frozen=True)
class Layout:
    """`series` gives a column for each graded competition of the series."""

    form: Form = "plain"
    series: bool = False


PLAIN = Layout()


def standings_gradebook(
    session: Session,
    boards: BoardCache,
    competition: CompetitionRow,
    stage: Stage,
    ranking: Mapping[str, Any],
) -> str:
    """A row for each student, and one for each team that has none, with the team's standing."""
    header = ["student_id", "team", "status", "place", "place_low", "place_high", *_MEASURES]
    header += [f"mean on {task}" for task in ranking["tasks"]]
    for baseline in ranking["baselines"]:
        header += [f"win_share against {baseline['name']}", f"against {baseline['name']}"]
    header += [*_ROUTE, *measures_of(next(iter(ranking["entries"]), {}))]
    results = _results(ranking)
    grader = Grader(session, boards, competition, stage) if competition.spec.grading else None

    def row(person: PersonRow | None, team: TeamRow) -> list[Any]:
        status = "disqualified" if team.disqualified else "no entry"
        cells = [person and person.student_id, team.name, *results.get(team.name, [status])]
        cells += [None] * (len(header) - len(cells))
        if grader:
            cells += [*_details(person), *_cells(grader.grade((person, team)))[1:]]
        return cells

    teams = session.scalars(teams_of(competition).options(selectinload(TeamRow.people))).all()
    enrolled = {person.id: row(person, team) for team in teams for person in team.people}
    rows = [enrolled[number] for number in sorted(enrolled)]
    rows += [row(None, team) for team in teams if not team.people]
    return csv_text(header + ["name", "email", *_GRADE[1:]] * bool(grader), rows)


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
        results[entry["name"]] += [*(entry[key] for key in _ROUTE), *measures_of(entry).values()]
    return results


def _verdict(pair: Mapping[str, Any]) -> str | None:
    if pair["significant"] is None:
        return None
    if not pair["significant"]:
        return "not separated"
    return "better" if pair["wins"] > pair["losses"] else "worse"


def points_gradebook(
    session: Session, boards: BoardCache, competition: CompetitionRow, stage: Stage, layout: Layout
) -> str:
    """A grade that is pending is left blank."""
    if stage != "test":
        raise InputError("Only the plain gradebook of one competition can show validation.")
    graded = [
        own for own in competition.series.competitions if own.is_readable and own.spec.grading
    ]
    chosen = graded if layout.series and graded else [competition]
    graders = [Grader(session, boards, own, stage) for own in chosen]
    everyone = {
        person: [grader.grade(grader.seat_of(person)) for grader in graders]
        for person in session.scalars(people_of(competition.series))
    }
    if layout.form == "plain":
        return _plain(graders, everyone)
    # Moodle refuses the whole file for one student who has left the course.
    students = {person: own for person, own in everyone.items() if any(x.team for x in own)}
    if not students:
        message = f"{layout.form.title()} grades students, and no team here has any from a roster."
        raise refusal(409, "no_roster", message)
    return (_canvas if layout.form == "canvas" else _moodle)(graders, students)


def _plain(graders: Sequence[Grader], students: Mapping[PersonRow, list[Grade]]) -> str:
    header = ["student_id", "name", "email", "total", "out_of", "late_days_left"]
    header += [f"{grader.competition.slug} {key}" for grader in graders for key in _GRADE]
    listed: list[tuple[PersonRow | None, list[Grade]]] = [*students.items()]
    listed += [(None, grades) for grades in _teams_without_students(graders)]
    rows = (
        [
            *(person and person.student_id, *_details(person), _total(grades)),
            *(_figure(math.fsum(own.out_of for own in grades)), grades[-1].late_days_left),
            *(cell for own in grades for cell in _cells(own)),
        ]
        for person, grades in listed
    )
    return csv_text(header, rows)


def _teams_without_students(graders: Sequence[Grader]) -> list[list[Grade]]:
    """Such as those that joined with an invite code."""
    alone: list[dict[SeriesTeamRow, TeamRow]] = [
        {series_team_of(team): team for person, team in grader.seats() if team and not person}
        for grader in graders
    ]
    return [
        [grader.grade((None, own.get(team))) for grader, own in zip(graders, alone, strict=True)]
        for team in dict.fromkeys(team for own in alone for team in own)
    ]


def _canvas(graders: Sequence[Grader], students: Mapping[PersonRow, list[Grade]]) -> str:
    """Canvas imports no comments, but it passes over a column with "Final Points" in its name."""
    titles = _titles(graders)
    header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *titles]
    header += [f"Reason for Final Points: {title}" for title in titles]
    possible = [_figure(grader.grading.out_of) for grader in graders]
    first = ["Points Possible", *[None] * 4, *possible, *["(read only)"] * len(titles)]
    rows = (
        [
            *(person.name, person.canvas_id, person.student_id, person.login, None),
            *(_figure(own.points) for own in grades),
            *(own.reason for own in grades),
        ]
        for person, grades in students.items()
    )
    return csv_text(header, [first, *rows])


def _moodle(graders: Sequence[Grader], students: Mapping[PersonRow, list[Grade]]) -> str:
    """The teacher maps these columns while importing."""
    header = ["Full name", "Email address", "ID number", "Username"]
    header += [name for title in _titles(graders) for name in (title, f"{title} (Feedback)")]
    rows = (
        [
            *(*_details(person), person.student_id, person.login),
            *(cell for own in grades for cell in (_figure(own.points), own.reason)),
        ]
        for person, grades in students.items()
    )
    return csv_text(header, rows)


def _titles(graders: Sequence[Grader]) -> list[str]:
    """Canvas finds an assignment by its title, so two must not share one."""
    titles = {own.competition.slug: own.competition.spec.title or "" for own in graders}
    uses = Counter(titles.values())
    return [title if uses[title] == 1 else f"{title}: {slug}" for slug, title in titles.items()]


def _details(person: PersonRow | None) -> tuple[str | None, str | None]:
    return (person.name, person.email) if person else (None, None)


def _cells(grade: Grade) -> list[object]:
    points = _figure(grade.points), _figure(grade.out_of)
    return [grade.team, *points, grade.status, grade.late_days, grade.reason]


def _total(grades: Sequence[Grade]) -> float | None:
    """Blank while any is pending, which a sum would count as zero."""
    if any(own.status == "pending" for own in grades) or not any(own.team for own in grades):
        return None
    return _figure(math.fsum(own.points or 0 for own in grades))


def _figure(points: float | None) -> float | None:
    if points is None:
        return None
    return int(points) if points == int(points) else round(points, 2)
