from fastapi import APIRouter
from pydantic import BaseModel

from blindtrial_eval.spec.fields import Name, Section
from blindtrial_server.access.callers import Organizer
from blindtrial_server.competitions.service import find_competition
from blindtrial_server.context import Server
from blindtrial_server.teams import service

router = APIRouter(prefix="/competitions/{slug}/teams", tags=["teams"])


class NewTeam(Section):
    name: Name


class TeamToken(BaseModel):
    name: str
    token: str


@router.post("", status_code=201)
def add_team(slug: str, body: NewTeam, organizer: Organizer, server: Server) -> TeamToken:
    """Add a team. Its token is shown only now: the server keeps a hash."""
    with server.database.write() as session:
        token = service.add_team(session, find_competition(session, slug, lock=True), body.name)
    return TeamToken(name=body.name, token=token)
