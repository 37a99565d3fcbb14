from fastapi import APIRouter

from blindtrial_server.api.parameters import Organizer, Paged, Staff, Visitor
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import enrolment, teams
from blindtrial_server.usecases.enrolment import InviteLimit, Joining, NewInvite, Roster
from blindtrial_server.usecases.organizers import Why
from blindtrial_server.usecases.teams import Extension, NewTeam, TeamToken, TeamView

router = APIRouter(prefix="/competitions/{slug}", tags=["teams"])

# A name may hold a slash.
_TEAM = "/teams/{name:path}"


@router.post("/teams", status_code=201)
def add_team(slug: str, body: NewTeam, user: Organizer) -> TeamToken:
    """Add a team to the whole series. Its token is shown only now: the server keeps a hash."""
    return teams.add_team(user, slug, body.name)


@router.get("/teams")
def list_teams(slug: str, span: Paged, user: Staff) -> Page[TeamView]:
    """Each team with its students, quotas and extensions."""
    return teams.list_teams(user, slug, span)


@router.post("/roster")
def import_roster(slug: str, body: Roster, user: Organizer) -> enrolment.Enrolment:
    """Enrol students, all or none, and add their teams. Only new tokens are returned."""
    return enrolment.import_roster(user, slug, body)


@router.post(f"{_TEAM}/token")
def reset_token(slug: str, name: str, user: Organizer) -> teams.TeamTokens:
    """Give the team and each of its people a new token. The old ones stop working at once."""
    return teams.reset_token(user, slug, name)


@router.post(f"{_TEAM}/rename")
def rename_team(slug: str, name: str, body: NewTeam, user: Organizer) -> teams.ChangedTeam:
    """In the whole series, except on boards where a receipt or a bundle may hold the old name."""
    return teams.rename_team(user, slug, name, body.name)


@router.delete(_TEAM)
def remove_team(slug: str, name: str, user: Organizer) -> teams.ChangedTeam:
    """From the whole series. Its tokens stop working, and its entries stay on their boards."""
    return teams.remove_team(user, slug, name)


@router.post(f"{_TEAM}/disqualify")
def disqualify_team(slug: str, name: str, user: Organizer, body: Why | None = None) -> TeamView:
    """Take the team off the boards, end its open runs and admit no more."""
    return teams.disqualify_team(user, slug, name, body.reason if body else None)


@router.post(f"{_TEAM}/restore")
def restore_team(slug: str, name: str, user: Organizer) -> TeamView:
    """Undo a disqualification."""
    return teams.restore_team(user, slug, name)


@router.post(f"{_TEAM}/extension")
def extend_team(slug: str, name: str, body: Extension, user: Staff) -> TeamView:
    """Give one team a later close of a stage. A sealed test board waits for it."""
    return teams.extend_team(user, slug, name, body)


@router.post("/invites", status_code=201)
def create_invite(slug: str, user: Organizer, body: InviteLimit | None = None) -> NewInvite:
    """Make a code with which teams add themselves."""
    return enrolment.create_invite(user, slug, body.max_teams if body else None)


@router.get("/invites")
def list_invites(slug: str, span: Paged, user: Organizer) -> Page[enrolment.InviteView]:
    """Oldest first, without their codes."""
    return enrolment.list_invites(user, slug, span)


@router.post("/invites/{id}/revoke")
def revoke_invite(slug: str, id: int, user: Organizer) -> enrolment.InviteView:
    """Let nobody else join with this code."""
    return enrolment.revoke_invite(user, slug, id)


@router.post("/join", status_code=201)
def join(slug: str, body: Joining, user: Visitor) -> TeamToken:
    """Add your own team with an invite code. This needs no token."""
    return enrolment.join(user, slug, body.code, body.name)
