"""Adds and finds teams. Callers that write hold the competition's lock."""

from datetime import datetime

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import suggest
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.callers import hash_token, new_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, ExtensionRow, TeamRow

MAX_TEAMS = 1000


def teams_of(competition: CompetitionRow) -> Select[TeamRow]:
    """In the order in which they were added, without baselines."""
    query = select(TeamRow).filter_by(competition_id=competition.id, baseline=False)
    return query.order_by(TeamRow.id)


def new_team(session: Session, competition: CompetitionRow, name: str) -> tuple[TeamRow, str]:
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
    return team, token


def teams_by_name(session: Session, competition: CompetitionRow) -> dict[str, TeamRow]:
    """By folded name, without baselines."""
    return {team.folded_name: team for team in session.scalars(teams_of(competition))}


def find_team(session: Session, competition: CompetitionRow, name: str) -> TeamRow:
    teams = teams_by_name(session, competition)
    if team := teams.get(fold(name)):
        return team
    hint = suggest(name, (team.name for team in teams.values()))
    if len(hint) > 200:
        hint = f"list them with: blindtrial teams list {competition.slug}"
    raise refusal(404, "team_not_found", f"There is no team {name!r:.110}; {hint}")


def set_extension(team: TeamRow, stage: Stage, closes: datetime | None) -> None:
    current = next((e for e in team.extensions if e.stage == stage), None)
    if current and closes:
        current.closes = closes
    elif current:
        team.extensions.remove(current)
    elif closes:
        team.extensions.append(ExtensionRow(stage=stage, closes=closes))
