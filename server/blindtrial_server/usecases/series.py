"""A series at a glance: each of its competitions, and where the calling team stands in it."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.states import State, standing_state
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, SeriesRow, SeriesTeamRow
from blindtrial_server.usecases import views
from blindtrial_server.usecases.user import User


class Assignment(views.CompetitionSummary):
    closes: datetime | None = Field(description="Of the test stage, with the team's extension.")
    extended: bool
    standing: State | None = Field(description="How far the calling team is with its test run.")


class SeriesView(BaseModel):
    name: str
    team: str | None = Field(description="The calling team's name.")
    competitions: list[Assignment] = Field(description="In the order in which they were created.")


def get_series(user: User, name: str) -> SeriesView:
    with user.server.database.read() as session:
        query = select(SeriesRow).filter_by(name=name.lower())
        series = session.scalar(query) if name.isprintable() else None
        if series is None or not series.competitions:
            raise refusal(404, "series_not_found", f"There is no series {name!r:.80}.")
        team = session.get(SeriesTeamRow, user.series_team_id) if user.series_team_id else None
        return SeriesView(
            name=name.lower(),
            team=team.name if team and team.series is series else None,
            competitions=[_view(session, user, c) for c in series.competitions if c.is_readable],
        )


def _view(session: Session, user: User, competition: CompetitionRow) -> Assignment:
    team = user.team_in(session, competition)
    closes = window(competition, "test", team).closes
    return Assignment(
        **dict(views.summarize(competition)),
        closes=closes,
        extended=closes != window(competition, "test").closes,
        standing=standing_state(session, team) if team else None,
    )
