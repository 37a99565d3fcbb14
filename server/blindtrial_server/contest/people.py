"""Finds a series' people, and moves them between its teams."""

from collections.abc import Collection

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.schedule import window
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, PersonRow, SeriesRow, SeriesTeamRow


def people_of(series: SeriesRow) -> Select[PersonRow]:
    """In the order in which they were enrolled."""
    return select(PersonRow).filter_by(series_id=series.id).order_by(PersonRow.id)


def find_person(session: Session, series: SeriesRow, student_id: str) -> PersonRow:
    # PostgreSQL refuses to look for text with a NUL in it.
    query = people_of(series).filter_by(folded_id=fold(student_id))
    if student_id.isprintable() and (person := session.scalar(query)):
        return person
    raise refusal(404, "person_not_found", f"Nobody on the roster has the id {student_id!r:.110}.")


def still_open(series: SeriesRow, also: Collection[str] = ()) -> list[CompetitionRow]:
    """The competitions in which a change of team counts, with those whose slugs are in `also`.

    In a series, an assignment that has closed keeps the teams that did the work.
    """
    if unknown := set(also) - {competition.slug for competition in series.competitions}:
        message = f"There is no competition {min(unknown)!r:.80} in this series."
        raise refusal(404, "competition_not_found", message)
    return [
        own
        for own in series.competitions
        if series.name is None
        or own.slug in also
        or (own.is_readable and not window(own, "test").has_closed)
    ]


def place(
    person: PersonRow, team: SeriesTeamRow | None, counting: Collection[CompetitionRow]
) -> None:
    """They act for `team` from now on, and share its results in the `counting` competitions."""
    if team is not person.series_team:
        person.knows_team_token = False
    person.series_team = team
    if team is None:
        person.token_hash = None
    kept = [row for row in person.teams if row.competition not in counting]
    joined = [row for row in team.teams if row.competition in counting] if team else []
    person.teams = kept + joined
