"""Tokens, and who holds each: a member of staff, a team, or a person who acts for a team."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, contains_eager, joinedload

from blindtrial_envs.errors import RefusedError
from blindtrial_server.errors import refusal
from blindtrial_server.store.batches import each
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

_TEAMS_BY_TOKEN = select(SeriesTeamRow.token_hash, SeriesTeamRow.id).where(
    SeriesTeamRow.token_hash.in_(bindparam("tokens"))
)
_PEOPLE_BY_TOKEN = select(PersonRow.token_hash, PersonRow.id, PersonRow.series_team_id).where(
    PersonRow.token_hash.in_(bindparam("tokens"))
)
_PRESENT_TEAMS = (
    select(TeamRow)
    .filter_by(competition_id=bindparam("competition"))
    .join(SeriesTeamRow)
    .where(SeriesTeamRow.id.in_(bindparam("teams")), SeriesTeamRow.token_hash.is_not(None))
    .options(joinedload(TeamRow.extensions))
)
_PRESENT_TEAMS_WITH_PEOPLE = _PRESENT_TEAMS.options(
    contains_eager(TeamRow.series_team).selectinload(SeriesTeamRow.people)
)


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
        return teams_in(session, competition, [self])[0]

    def require_team(self, session: Session, competition: CompetitionRow) -> TeamRow:
        if team := self.team_in(session, competition):
            return team
        raise self.lacks_team(competition)

    def lacks_team(self, competition: CompetitionRow) -> RefusedError:
        return self.lacks(f"the token of a team in {competition.slug}")

    def lacks(self, what: str) -> RefusedError:
        if self.is_visitor:
            return refusal(401, "token_missing", f"This needs {what}, as Authorization: Bearer.")
        return refusal(403, "forbidden", f"This needs {what}.")


VISITOR = Caller()


def teams_in(
    session: Session, competition: CompetitionRow, callers: Sequence[Caller]
) -> list[TeamRow | None]:
    """The team for which each caller acts."""
    if not (ids := {caller.series_team_id for caller in callers} - {None}):
        return [None] * len(callers)
    # An upload may outlast its sender's place in the team, or the team's in the series.
    query = _PRESENT_TEAMS_WITH_PEOPLE if any(own.person_id for own in callers) else _PRESENT_TEAMS
    rows = session.scalars(query, {"competition": competition.id, "teams": list(ids)})
    teams = {team.series_team_id: team for team in rows.unique()}

    def team_of(caller: Caller) -> TeamRow | None:
        team = teams.get(caller.series_team_id)
        if team and caller.person_id and team.series_team:
            members = (person.id for person in team.series_team.people)
            return team if caller.person_id in members else None
        return team

    return list(map(team_of, callers))


def identify(session: Session, token_hash: str | None) -> Caller:
    if isinstance(caller := identify_all(session, [token_hash])[0], Exception):
        raise caller
    return caller


def identify_all(session: Session, token_hashes: Sequence[str | None]) -> list[Caller | Exception]:
    found: dict[str | None, Caller] = {None: VISITOR}
    if given := list(filter(None, token_hashes)):
        for token_hash, team in session.execute(_TEAMS_BY_TOKEN, {"tokens": given}):
            found[token_hash] = Caller(series_team_id=team)
    if others := [own for own in given if own not in found]:
        for token_hash, person, acts_for in session.execute(_PEOPLE_BY_TOKEN, {"tokens": others}):
            found[token_hash] = Caller(series_team_id=acts_for, person_id=person)
    return each(lambda own: found.get(own) or _staff_with(session, own), token_hashes)


def _staff_with(session: Session, token_hash: str) -> Caller:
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
