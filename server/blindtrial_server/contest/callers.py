"""Tokens, and who holds each: an organizer or a team."""

import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import RefusedError
from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush
from blindtrial_server.store.tables import CompetitionRow, OrganizerRow, TeamRow

ADMIN = "admin"


def new_token() -> str:
    # The prefix keeps a token from looking like a flag, a number or a spreadsheet's formula.
    return f"bt_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """Tokens are random and long, so a plain hash is enough to store them by."""
    return hashlib.sha256(token.encode()).hexdigest()


def bearer_hash(authorization: str | None) -> str | None:
    """The hash of the token in an Authorization header, if there is a header."""
    if not authorization:
        return None
    scheme, _, token = authorization.partition(" ")
    return hash_token(token.strip() if scheme.lower() == "bearer" else "")


@dataclass(frozen=True)
class Caller:
    """An organizer, a team or, with neither, a visitor."""

    organizer: str | None = None
    team_id: int | None = None

    @property
    def is_visitor(self) -> bool:
        return self.organizer is None and self.team_id is None

    def team_in(self, session: Session, competition: CompetitionRow) -> TeamRow | None:
        team = session.get(TeamRow, self.team_id) if self.team_id else None
        return team if team and team.competition_id == competition.id else None

    def require_team(self, session: Session, competition: CompetitionRow) -> TeamRow:
        if team := self.team_in(session, competition):
            return team
        raise self.lacks(f"the token of a team in {competition.slug}")

    def lacks(self, what: str) -> RefusedError:
        if self.is_visitor:
            return refusal(401, "token_missing", f"This needs {what}, as Authorization: Bearer.")
        return refusal(403, "forbidden", f"This needs {what}.")


VISITOR = Caller()


def identify(session: Session, token_hash: str | None) -> Caller:
    if token_hash is None:
        return VISITOR
    if team_id := session.scalar(select(TeamRow.id).filter_by(token_hash=token_hash)):
        return Caller(team_id=team_id)
    if name := session.scalar(select(OrganizerRow.name).filter_by(token_hash=token_hash)):
        return Caller(organizer=name)
    message = "This server knows no such token. It may be mistyped, or have been reset."
    raise refusal(401, "token_unknown", message)


def ensure_admin(session: Session, token_file: Path) -> None:
    """Make the file's token the admin's, writing a new one if the file is gone or empty."""
    token = token_file.read_text().strip() if token_file.exists() else ""
    if not token:
        token = new_token()
        with open(token_file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f"{token}\n")
        flush(token_file, token_file.parent)
    admin = session.scalar(select(OrganizerRow).filter_by(name=ADMIN)) or OrganizerRow(name=ADMIN)
    admin.token_hash = hash_token(token)
    session.add(admin)
