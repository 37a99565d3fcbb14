"""Grades: a student's own, or the whole class's for an organizer."""

from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.grades import Grade, Grader, Seat
from blindtrial_server.store.paging import Page, Span
from blindtrial_server.store.tables import PersonRow
from blindtrial_server.usecases.user import User


def list_grades(user: User, slug: str, stage: Stage, span: Span) -> Page[Grade]:
    """A person gets the grade of the team that they were in, which may not be their present one."""
    with (user.as_organizer() if user.staff else user).reading(slug) as (session, competition):
        person = session.get(PersonRow, user.person_id) if user.person_id else None
        enrolled = person and person.series is competition.series
        team = None if user.staff or enrolled else user.require_team(session, competition)
        grader = Grader(session, user.server.boards, competition, stage)
        seats: list[Seat] = (
            grader.seats() if user.staff else [grader.seat_of(person) if person else (None, team)]
        )
        items = [grader.grade(seat) for seat in seats[span.offset : span.offset + span.limit]]
        return Page(items=items, total=len(seats), offset=span.offset, limit=span.limit)
