"""Adds teams."""

import unicodedata

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blindtrial_server.access.tokens import hash_token, new_token
from blindtrial_server.errors import refusal
from blindtrial_server.tables import CompetitionRow, TeamRow

MAX_TEAMS = 1000


def fold(name: str) -> str:
    """Names that would look the same on a board are the same name."""
    return unicodedata.normalize("NFKC", name).casefold()


def add_team(session: Session, competition: CompetitionRow, name: str) -> str:
    """Return the new team's token, which is not kept."""
    same = select(TeamRow.id).filter_by(competition_id=competition.id, folded_name=fold(name))
    if session.scalar(same) or any(fold(b.name) == fold(name) for b in competition.spec.baselines):
        raise refusal(409, "name_taken", f"The name {name!r} is taken in {competition.slug}.")
    teams = select(func.count(TeamRow.id)).filter_by(competition_id=competition.id, baseline=False)
    if (session.scalar(teams) or 0) >= MAX_TEAMS:
        raise refusal(409, "too_many_teams", f"A competition has at most {MAX_TEAMS:,} teams.")
    token = new_token()
    team = TeamRow(name=name, folded_name=fold(name), token_hash=hash_token(token))
    team.competition = competition
    session.add(team)
    return token
