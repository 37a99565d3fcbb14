"""What each student earns: their team's marks, less the cost of days beyond their allowance."""

import math
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.marks import Mark, marks_on, points_text
from blindtrial_eval.reports.wording import number
from blindtrial_eval.spec.grading import GradingSpec
from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.contest.boards import BoardCache
from blindtrial_server.contest.people import people_of
from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.contest.runs import runs_in
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import open_faults
from blindtrial_server.contest.teams import series_team_of, teams_of
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, PersonRow, RunRow, SubmissionRow, TeamRow

Status = Literal["final", "provisional", "forecast", "pending", "absent"]
# A student and the team whose result is theirs. Either may be missing.
Seat = tuple[PersonRow | None, TeamRow | None]

# A run that is to be played again still counts: the fault does not make its team less late.
LATE_RUNS = select(RunRow).where(
    RunRow.stage == "test",
    RunRow.late_at.is_not(None),
    CHARGED | RunRow.ended_at.is_(None) | (RunRow.ruling == "again"),
)


class Grade(BaseModel):
    student_id: str | None = Field(description="Null for a team as such.")
    team: str | None = Field(description="The one that they were in for this competition.")
    status: Status = Field(
        description="`provisional` until the board is final; `forecast` on validation. "
        "`pending`, and `absent` from every team, have no points."
    )
    points: float | None
    out_of: float
    late_days: int = Field(description="How late the entry was, after any extension.")
    late_days_left: int = Field(description="Of the allowance, after every entry so far.")
    marks: list[Mark]
    reason: str


def days_late(run: RunRow) -> int:
    """A remote run counts to its last step, less the grace: until then its agent can change."""
    if run.late_at is None:
        return 0
    if run.play != "remote":
        return _days_after_close(run.team, run.late_at)
    last_step = min(max(task.active_at for task in run.tasks), run.ended_at or clock.now())
    grace = timedelta(minutes=run.spec.test.grace_minutes, seconds=run.downtime_seconds)
    return _days_after_close(run.team, max(run.late_at, last_step - grace), run.due_at)


def _days_after_close(team: TeamRow, moment: datetime, due_at: datetime | None = None) -> int:
    """A part of a day counts as one. An extension forgives days, even if it is given afterwards."""
    closes = window(team.competition, "test", None if due_at else team).closes
    if closes is None:
        return 0
    return max(0, math.ceil((moment - max(closes, due_at or closes)) / timedelta(days=1)))


def late_cost(session: Session, team: TeamRow, person_id: int | None) -> str | None:
    """What a test run would cost if it were played now, in words. None if it would not be late."""
    competition, grading = team.competition, team.competition.spec.grading
    may_enter = window(competition, "test", team, late=True).is_open
    if not (grading and may_enter and (late := _days_after_close(team, clock.now()))):
        return None
    earlier = [entry for entry in _late_entries(session, competition) if entry[0] is not team]
    people = [person for person in team.people if person.id == person_id] or team.people
    seats: list[Seat] = [(person, team) for person in people] or [(None, team)]
    spent = {sum(days for own, days in earlier if _shares(seat, own)) for seat in seats}
    _, words = _penalty(grading, late, max(spent), "the points earned")
    whose = " That is for the member with the fewest late days left." * (len(spent) > 1)
    return f"A test run now is {words}{whose}"


def _penalty(grading: GradingSpec, late: int, spent_before: int, of: str) -> tuple[float, str]:
    """The share of the points that is lost, and why."""
    free = min(late, max(0, grading.late_days - spent_before))
    share = min(1.0, (late - free) * grading.late_penalty)
    parts = [f"{free} from the allowance"] * bool(free)
    if late > free:
        parts.append(f"{late - free} costing {100 * share:g}% of {of}")
    return share, f"{count(late, 'day')} late: {', '.join(parts)}."


def _late_entries(session: Session, competition: CompetitionRow) -> list[tuple[TeamRow, int]]:
    """Those of the whole series with their days, in the order in which they were made."""
    readable = [own.id for own in competition.series.competitions if own.is_readable]
    runs = LATE_RUNS.join(TeamRow).where(TeamRow.competition_id.in_(readable))
    runs = runs.order_by(RunRow.late_at).options(selectinload(RunRow.tasks))
    days: dict[TeamRow, int] = {}
    for run in session.scalars(runs):
        days[run.team] = max(days.get(run.team, 0), days_late(run))
    return list(days.items())


def _shares(seat: Seat, entrant: TeamRow) -> bool:
    """The allowance follows the student from team to team."""
    person, team = seat
    if person:
        return person in entrant.people
    return team is not None and entrant.series_team is team.series_team


class Grader:
    """One stage of one competition, read once for a whole class."""

    def __init__(
        self, session: Session, boards: BoardCache, competition: CompetitionRow, stage: Stage
    ) -> None:
        if competition.spec.grading is None:
            message = f"{competition.slug} gives no grades: its file has no [grading]."
            raise refusal(409, "not_graded", message)
        self._session, self.competition, self._stage = session, competition, stage
        self.grading = competition.spec.grading
        self._board = boards.board(session, competition, stage).ranking
        related = map(selectinload, (TeamRow.people, TeamRow.extensions, TeamRow.series_team))
        self._teams = session.scalars(teams_of(competition).options(*related)).all()
        self._team_of = {person: team for team in self._teams for person in team.people}
        self._late_entries = _late_entries(session, competition)

    def seats(self) -> list[Seat]:
        """The roster in its order, then each team without students."""
        people = self._session.scalars(people_of(self.competition.series))
        alone: list[Seat] = [(None, team) for team in self._teams if not team.people]
        return [*map(self.seat_of, people), *alone]

    def seat_of(self, person: PersonRow) -> Seat:
        return person, self._team_of.get(person)

    def grade(self, seat: Seat) -> Grade:
        person, team = seat
        late, spent_before, spent = self._lateness(seat)
        grade = Grade(
            student_id=person.student_id if person else None,
            team=team.name if team else None,
            status="absent",
            points=None,
            out_of=self.grading.out_of,
            late_days=late,
            late_days_left=max(0, self.grading.late_days - spent),
            marks=[],
            reason="In no team for this assignment.",
        )
        if team is None:
            return grade
        if wait := self._wait(team):
            grade.status, grade.reason = "pending", f"Pending: {wait}."
            return grade
        grade.marks = self._marks.get(team.public_name, [])
        sentences = [
            f"{points_text(mark.points) if mark.earned else 'Nothing'} for {mark.goal} "
            f"({mark.reason})."
            for mark in grade.marks
        ] or ["Disqualified." if team.disqualified else "No entry."]
        earned = math.fsum(mark.points for mark in grade.marks if mark.earned)
        if late and grade.marks:
            lost, sentence = _penalty(self.grading, late, spent_before, number(earned, 8))
            earned *= 1 - lost
            sentences.append(sentence)
        if self._stage != "test":
            grade.status = "forecast"
        elif self._board["waiting_for"]:
            grade.status = "provisional"
            sentences.append("Provisional until the board is final.")
        else:
            grade.status = "final"
        grade.points, grade.reason = round(earned, 2), " ".join(sentences)
        return grade

    def _wait(self, team: TeamRow) -> str | None:
        """Why the team has no grade yet. A sealed board tells nothing, not even of a zero."""
        if self._board["sealed"]:
            return f"the test board waits for {' and '.join(self._board['waiting_for'])}"
        if team.disqualified:
            return None
        if (marks := self._marks.get(team.public_name)) is not None:
            return next((mark.reason for mark in marks if mark.earned is None), None)
        if team.id in self._faulted:
            return "its run has a fault that awaits a ruling"
        if team.id in self._playing:
            return "its run has not ended"
        if self._stage != "test":
            return "it has no validation run"
        times = window(self.competition, "test", team, late=True)
        if times.closes and not times.has_closed and series_team_of(team).token_hash:
            return f"it may still enter until {clock.show(times.closes)}"
        return None

    @cached_property
    def _marks(self) -> dict[str, list[Mark]]:
        return marks_on(self._board, self.competition.spec, self.grading, len(self._teams))

    @cached_property
    def _faulted(self) -> Collection[int]:
        faults = open_faults(self.competition).where(RunRow.stage == self._stage)
        return {run.team_id for run in self._session.scalars(faults)}

    @cached_property
    def _playing(self) -> Collection[int]:
        runs = runs_in(self.competition).where(RunRow.stage == self._stage)
        teams = {
            run.team_id for run in self._session.scalars(runs.where(RunRow.ended_at.is_(None)))
        }
        if self._stage == "test" and not self.competition.revealed_at:
            nominated = select(SubmissionRow.team_id).filter_by(nomination="waiting")
            teams.update(self._session.scalars(nominated))
        return teams

    def _lateness(self, seat: Seat) -> tuple[int, int, int]:
        """The days that this entry is late, those spent before it, and those spent in all.

        The allowance goes to entries in their order, so a later one never changes an earlier grade.
        """
        _, team = seat
        late = before = spent = 0
        for own, days in self._late_entries:
            if _shares(seat, own):
                if own is team and self._stage == "test":
                    late, before = days, spent
                spent += days
        return late, before, spent
