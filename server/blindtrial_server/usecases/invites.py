"""Codes with which teams add themselves."""

import re
import secrets
from datetime import datetime
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import select

from blindtrial_eval.spec.fields import Section
from blindtrial_server import clock
from blindtrial_server.contest.callers import hash_token
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.teams import MAX_TEAMS, new_team
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import InviteRow
from blindtrial_server.usecases.teams import NewTeam, TeamToken
from blindtrial_server.usecases.user import User
from blindtrial_server.usecases.views import from_row

# Twenty of these are 99 bits. None is easily taken for another when copied from a slide.
_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


class InviteLimit(Section):
    max_teams: Annotated[int, Field(ge=1, le=MAX_TEAMS)] | None = None


class Joining(NewTeam):
    code: Annotated[str, Field(max_length=200)]


class InviteView(BaseModel):
    id: int
    teams: int = Field(description="How many have joined with it.")
    max_teams: int | None
    created_at: datetime
    revoked_at: datetime | None


class NewInvite(InviteView):
    code: str = Field(description="Shown only now: the server keeps a hash.")


def create_invite(user: User, slug: str, max_teams: int | None) -> NewInvite:
    with user.as_organizer().locking(slug) as (session, competition):
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
        invite = InviteRow(
            competition_id=competition.id, code_hash=_hash(code), max_teams=max_teams
        )
        session.add(invite)
        session.flush()
        user.audit(session, "invite", competition, invite=invite.id, max_teams=max_teams)
        return from_row(NewInvite, invite, code=code)


def list_invites(user: User, slug: str, span: Span) -> Page[InviteView]:
    with user.as_organizer().reading(slug) as (session, competition):
        invites = select(InviteRow).filter_by(competition_id=competition.id).order_by(InviteRow.id)
        return page_of(session, invites, span, partial(from_row, InviteView))


def revoke_invite(user: User, slug: str, invite_id: int) -> InviteView:
    """Teams that have joined with it stay."""
    with user.as_organizer().locking(slug) as (session, competition):
        invite = session.get(InviteRow, invite_id) if 0 < invite_id < 2**31 else None
        if invite is None or invite.competition_id != competition.id:
            raise refusal(404, "invite_not_found", f"{slug} has no invite {invite_id}.")
        if invite.revoked_at is None:
            invite.revoked_at = clock.now()
            user.audit(session, "revoke_invite", competition, invite=invite.id)
        return from_row(InviteView, invite)


def join(user: User, slug: str, code: str, name: str) -> TeamToken:
    """Anyone with a code may add a team."""
    with user.locking(slug) as (session, competition):
        invites = select(InviteRow).filter_by(competition_id=competition.id, code_hash=_hash(code))
        invite = session.scalar(invites)
        if invite is None:
            message = f"That is not an invite code of {slug}. Check it for a typo."
            raise refusal(403, "invite_unknown", message)
        if invite.revoked_at or invite.teams == invite.max_teams:
            why = "has been revoked" if invite.revoked_at else "is used up"
            raise refusal(403, "invite_ended", f"That invite code {why}. Ask an organizer.")
        if window(competition, "test").has_closed:
            raise refusal(409, "stage_closed", f"{slug} has closed.")
        _, token = new_team(session, competition, name)
        invite.teams += 1
        return TeamToken(name=name, token=token)


def _hash(code: str) -> str:
    return hash_token(re.sub("[^0-9A-Z]", "", code.upper()))
