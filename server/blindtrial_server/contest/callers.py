"""Tokens, and who holds each: a member of staff, a team, or a person who acts for a team."""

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
from blindtrial_server.store.rows import Role
from blindtrial_server.store.tables import (
    CompetitionRow,
    OrganizerRow,
    PersonRow,
    SeriesTeamRow,
    TeamRow,
)

ADMIN = "admin"


def new_token() -> str:
    # The prefix keeps a token from looking like a flag, a number or a spreadsheet's formula.
    return f"bt_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """Tokens are random and long, so a plain hash is enough to store them by."""
    return hashlib.sha256(token.encode()).hexdigest()


def give_token(holder: SeriesTeamRow | PersonRow) -> str:
    """The holder's old token stops working, and so do its browser sessions."""
    token = new_token()
    holder.token_hash = hash_token(token)
    return token


def bearer_hash(authorization: str | None) -> str | None:
    """The hash of the token in an Authorization header, if there is a header."""
    if not authorization:
        return None
    scheme, _, token = authorization.partition(" ")
    return hash_token(token.strip() if scheme.lower() == "bearer" else "")


@dataclass(frozen=True)
class Caller:
    """A member of staff, a team or, with neither, a visitor.

    Outside their series, staff and teams have a visitor's rights.
    """

    # The name of an organizer or an assistant. Ask `is_staff_of` or `organizes` what they may do.
    staff: str | None = None
    role: Role | None = None
    # The names of the series that staff are limited to.
    series: frozenset[str] | None = None
    series_team_id: int | None = None
    # Set if the token is a person's own, not their team's.
    person_id: int | None = None

    @property
    def is_visitor(self) -> bool:
        return self.staff is None and self.series_team_id is None

    @property
    def organizes_server(self) -> bool:
        return self.role == "organizer" and self.series is None

    def is_staff_in(self, series: str | None) -> bool:
        return self.staff is not None and (self.series is None or series in self.series)

    def is_staff_of(self, competition: CompetitionRow) -> bool:
        return self.staff is not None and self.is_staff_in(competition.series.name)

    def organizes(self, competition: CompetitionRow) -> bool:
        """Only an organizer may read its hidden part, or its people's details."""
        return self.role == "organizer" and self.is_staff_of(competition)

    def is_team(self, team: TeamRow) -> bool:
        return self.series_team_id is not None and team.series_team_id == self.series_team_id

    def name_of(self, team: TeamRow) -> str:
        """Its pseudonym, if it has one, to all but staff and the team itself."""
        knows = self.is_team(team) or self.is_staff_of(team.competition)
        return team.name if knows else team.public_name

    def team_in(self, session: Session, competition: CompetitionRow) -> TeamRow | None:
        if self.series_team_id is None:
            return None
        own = select(TeamRow).filter_by(
            competition_id=competition.id, series_team_id=self.series_team_id
        )
        # An upload may outlast its sender's place in the team, or the team's in the series.
        own = own.join(SeriesTeamRow).where(SeriesTeamRow.token_hash.is_not(None))
        if self.person_id:
            own = own.join(SeriesTeamRow.people).where(PersonRow.id == self.person_id)
        return session.scalar(own)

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
    if team_id := session.scalar(select(SeriesTeamRow.id).filter_by(token_hash=token_hash)):
        return Caller(series_team_id=team_id)
    if person := session.scalar(select(PersonRow).filter_by(token_hash=token_hash)):
        return Caller(series_team_id=person.series_team_id, person_id=person.id)
    if row := session.scalar(select(OrganizerRow).filter_by(token_hash=token_hash)):
        return Caller(row.name, row.role, None if row.series is None else frozenset(row.series))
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
