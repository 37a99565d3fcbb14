"""Which series a competition is in. Callers that write hold `lock_enrolment`."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.callers import ADMIN
from blindtrial_server.contest.teams import has_played, teams_of
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import (
    AuditRow,
    CompetitionRow,
    InviteRow,
    OrganizerRow,
    PersonRow,
    SeriesRow,
    SeriesTeamRow,
)


def lock_enrolment(session: Session) -> None:
    """One lock for every change of staff, series, teams or people. Take it before any other."""
    session.execute(select(OrganizerRow.id).filter_by(name=ADMIN).with_for_update())


def lock_competitions(session: Session, series: SeriesRow) -> None:
    query = select(CompetitionRow).filter_by(series_id=series.id).order_by(CompetitionRow.id)
    session.scalars(query.with_for_update().execution_options(populate_existing=True)).all()


def series_named(session: Session, name: str | None) -> SeriesRow:
    """It is made if it does not exist. With no name it is always new."""
    series = session.scalar(select(SeriesRow).filter_by(name=name)) if name else None
    if series is None:
        session.add(series := SeriesRow(name=name))
        session.flush()
    return series


def move_to_series(session: Session, competition: CompetitionRow, name: str | None) -> None:
    """A competition that is alone brings its class to a series that has none.

    Otherwise it gives up its teams, and `align_teams` then gives it those of the new series.
    """
    old, new = competition.series, series_named(session, name)
    lock_competitions(session, new)
    alone = len(old.competitions) == 1
    if alone and not _has_class(session, new):
        for table in (SeriesTeamRow, PersonRow, AuditRow):
            session.execute(update(table).filter_by(series_id=old.id).values(series_id=new.id))
    else:
        teams = session.scalars(teams_of(competition)).all()
        if any(has_played(session, team) for team in teams):
            message = f"Teams have played in {competition.slug}, so it cannot change its class."
            raise refusal(409, "series_fixed", f"{message} Create a new competition in the series.")
        if alone and _has_class(session, old):
            message = (
                f"Both {competition.slug} and {name} have teams or people, and one class would be "
                "lost. Create a new competition in the series."
            )
            raise refusal(409, "series_fixed", message)
        for team in teams:
            session.delete(team)
        # The old class knows these codes.
        invites = update(InviteRow).filter_by(competition_id=competition.id, revoked_at=None)
        session.execute(invites.values(revoked_at=clock.now()))
    competition.series = new
    session.flush()


def _has_class(session: Session, series: SeriesRow) -> bool:
    return any(
        session.scalar(select(table.id).filter_by(series_id=series.id).limit(1))
        for table in (SeriesTeamRow, PersonRow)
    )
