"""A team as an organizer sees it."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server.contest.quota import Quota, quota_of
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, TeamRow


class TeamView(BaseModel):
    name: str
    students: list[str]
    disqualified: bool
    quotas: dict[Stage, Quota]
    extensions: dict[Stage, datetime] = Field(description="The team's own close of a stage.")
    created_at: datetime


def view_team(session: Session, team: TeamRow) -> TeamView:
    return TeamView(
        name=team.name,
        students=[student.student_id for student in team.students],
        disqualified=team.disqualified,
        quotas={stage: quota_of(session, team, stage) for stage in SCORED_STAGES},
        extensions={extension.stage: extension.closes for extension in team.extensions},
        created_at=team.created_at,
    )


def list_teams(session: Session, competition: CompetitionRow, span: Span) -> Page[TeamView]:
    """In the order in which they were added, without baselines."""
    teams = (
        select(TeamRow)
        .filter_by(competition_id=competition.id, baseline=False)
        .order_by(TeamRow.id)
        .options(selectinload(TeamRow.students), selectinload(TeamRow.extensions))
    )
    return page_of(session, teams, span, lambda team: view_team(session, team))


def token_id(team: TeamRow) -> str:
    """Lets whoever has a token tell if it is still the team's, and gives nothing else away."""
    return (team.token_hash or "")[:16]
