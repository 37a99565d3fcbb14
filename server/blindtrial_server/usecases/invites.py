"""Codes with which teams add themselves. Callers that write hold the competition's lock."""

import re
import secrets
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_server import clock
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.tokens import hash_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, InviteRow
from blindtrial_server.usecases.teams import new_team

# Twenty of these are 99 bits. None is easily taken for another when copied from a slide.
_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


class InviteView(BaseModel):
    id: int
    teams: int = Field(description="How many have joined with it.")
    max_teams: int | None
    created_at: datetime
    revoked_at: datetime | None


class NewInvite(InviteView):
    code: str = Field(description="Shown only now: the server keeps a hash.")


def create_invite(
    session: Session, organizer: str, competition: CompetitionRow, max_teams: int | None = None
) -> NewInvite:
    code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
    invite = InviteRow(competition_id=competition.id, code_hash=_hash(code), max_teams=max_teams)
    session.add(invite)
    session.flush()
    record(session, organizer, "invite", competition, invite=invite.id, max_teams=max_teams)
    return NewInvite(**dict(_view(invite)), code=code)


def list_invites(session: Session, competition: CompetitionRow, span: Span) -> Page[InviteView]:
    invites = select(InviteRow).filter_by(competition_id=competition.id).order_by(InviteRow.id)
    return page_of(session, invites, span, _view)


def revoke_invite(
    session: Session, organizer: str, competition: CompetitionRow, invite_id: int
) -> InviteView:
    """Teams that have joined with it stay."""
    invite = session.get(InviteRow, invite_id) if 0 < invite_id < 2**31 else None
    if invite is None or invite.competition_id != competition.id:
        raise refusal(404, "invite_not_found", f"{competition.slug} has no invite {invite_id}.")
    if invite.revoked_at is None:
        invite.revoked_at = clock.now()
        record(session, organizer, "revoke_invite", competition, invite=invite.id)
    return _view(invite)


def join(session: Session, competition: CompetitionRow, code: str, name: str) -> str:
    """Add a team, and return its token."""
    invites = select(InviteRow).filter_by(competition_id=competition.id, code_hash=_hash(code))
    invite = session.scalar(invites)
    if invite is None:
        message = f"That is not an invite code of {competition.slug}. Check it for a typo."
        raise refusal(403, "invite_unknown", message)
    if invite.revoked_at or invite.teams == invite.max_teams:
        why = "has been revoked" if invite.revoked_at else "is used up"
        raise refusal(403, "invite_ended", f"That invite code {why}. Ask an organizer.")
    if window(competition, "test").has_closed:
        raise refusal(409, "stage_closed", f"{competition.slug} has closed.")
    _, token = new_team(session, competition, name)
    invite.teams += 1
    return token


def _hash(code: str) -> str:
    return hash_token(re.sub("[^0-9A-Z]", "", code.upper()))


def _view(invite: InviteRow) -> InviteView:
    return InviteView.model_validate(invite, from_attributes=True)
