from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from blindtrial_eval.spec.fields import Moment, Name, Section
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.tables.roster import MAX_STUDENTS, Student
from blindtrial_server.api.callers import Organizer
from blindtrial_server.contest.audit import Why
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.store.tables import TeamRow
from blindtrial_server.usecases import invites, roster
from blindtrial_server.usecases import teams as service
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Context, Server
from blindtrial_server.usecases.interruption import interrupting
from blindtrial_server.usecases.views import teams as views

router = APIRouter(prefix="/competitions/{slug}", tags=["teams"])

# A name may hold a slash.
_TEAM = "/teams/{name:path}"


class NewTeam(Section):
    name: Name


class Joining(NewTeam):
    code: Annotated[str, Field(max_length=200)]


class Roster(Section):
    students: Annotated[list[Student], Field(min_length=1, max_length=MAX_STUDENTS)]


class Extension(Section):
    stage: Stage = "test"
    closes: Moment | None = Field(description="Null withdraws the team's extension.")


class InviteLimit(Section):
    max_teams: Annotated[int, Field(ge=1, le=service.MAX_TEAMS)] | None = None


class TeamToken(BaseModel):
    name: str
    token: str


@router.post("/teams", status_code=201)
def add_team(slug: str, body: NewTeam, organizer: Organizer, server: Server) -> TeamToken:
    """Add a team. Its token is shown only now: the server keeps a hash."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        token = service.add_team(session, organizer, competition, body.name)
    return TeamToken(name=body.name, token=token)


@router.get("/teams")
def list_teams(
    slug: str, span: Paged, organizer: Organizer, server: Server
) -> Page[views.TeamView]:
    """Each team with its students, quotas and extensions."""
    with server.database.read() as session:
        return views.list_teams(session, find_competition(session, slug), span)


@router.post("/roster")
def import_roster(
    slug: str, body: Roster, organizer: Organizer, server: Server
) -> roster.Enrolment:
    """Enrol students, all or none, and add their teams. Only new teams' tokens are returned."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        return roster.import_roster(session, organizer, competition, body.students)


@router.post(f"{_TEAM}/token")
def reset_token(slug: str, name: str, organizer: Organizer, server: Server) -> TeamToken:
    """Give the team a new token. The old one stops working at once."""
    with _interrupting_team(server, slug, name) as (session, team):
        return TeamToken(name=team.name, token=service.reset_token(session, organizer, team))


@router.post(f"{_TEAM}/disqualify")
def disqualify_team(
    slug: str, name: str, organizer: Organizer, server: Server, body: Why | None = None
) -> views.TeamView:
    """Take the team off the boards, end its open runs and admit no more."""
    with _interrupting_team(server, slug, name) as (session, team):
        service.disqualify(session, organizer, team, body.reason if body else None)
        return views.view_team(session, team)


@router.post(f"{_TEAM}/restore")
def restore_team(slug: str, name: str, organizer: Organizer, server: Server) -> views.TeamView:
    """Undo a disqualification."""
    with server.database.write() as session:
        team = service.find_team(session, find_competition(session, slug, lock=True), name)
        service.restore(session, organizer, team)
        return views.view_team(session, team)


@router.post(f"{_TEAM}/extension")
def extend_team(
    slug: str, name: str, body: Extension, organizer: Organizer, server: Server
) -> views.TeamView:
    """Give one team a later close of a stage. A sealed test board waits for it."""
    with server.database.write() as session:
        team = service.find_team(session, find_competition(session, slug, lock=True), name)
        service.extend(session, organizer, team, body.stage, body.closes)
        return views.view_team(session, team)


@router.post("/invites", status_code=201)
def create_invite(
    slug: str, organizer: Organizer, server: Server, body: InviteLimit | None = None
) -> invites.NewInvite:
    """Make a code with which teams add themselves."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        limit = body.max_teams if body else None
        return invites.create_invite(session, organizer, competition, limit)


@router.get("/invites")
def list_invites(
    slug: str, span: Paged, organizer: Organizer, server: Server
) -> Page[invites.InviteView]:
    """Oldest first, without their codes."""
    with server.database.read() as session:
        return invites.list_invites(session, find_competition(session, slug), span)


@router.post("/invites/{id}/revoke")
def revoke_invite(slug: str, id: int, organizer: Organizer, server: Server) -> invites.InviteView:
    """Let nobody else join with this code."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        return invites.revoke_invite(session, organizer, competition, id)


@router.post("/join", status_code=201)
def join(slug: str, body: Joining, server: Server) -> TeamToken:
    """Add your own team with an invite code. This needs no token."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        token = invites.join(session, competition, body.code, body.name)
    return TeamToken(name=body.name, token=token)


@contextmanager
def _interrupting_team(server: Context, slug: str, name: str) -> Iterator[tuple[Session, TeamRow]]:
    with server.database.read() as session:
        team_id = service.find_team(session, find_competition(session, slug), name).id
    with interrupting(server, [team_id]) as session:
        find_competition(session, slug, lock=True)
        yield session, session.get_one(TeamRow, team_id)
