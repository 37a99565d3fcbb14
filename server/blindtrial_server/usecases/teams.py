"""Adds and finds teams, and what an organizer can do to one.

Callers that write hold the competition's lock.
"""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.tables.roster import fold
from blindtrial_server import clock
from blindtrial_server.contest.audit import record
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.nominations import renew_nomination
from blindtrial_server.contest.own_lanes import require_fresh_lanes
from blindtrial_server.contest.quota import quota_of
from blindtrial_server.contest.run_endings import end_run, fence_off
from blindtrial_server.contest.schedule import refuse_once_revealed, window
from blindtrial_server.contest.tokens import hash_token, new_token
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, ExtensionRow, RunRow, TeamRow

MAX_TEAMS = 1000


def add_team(session: Session, organizer: str, competition: CompetitionRow, name: str) -> str:
    """Return the new team's token, which is not kept."""
    _, token = new_team(session, competition, name)
    record(session, organizer, "add_team", competition, team=name)
    return token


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
    teams = select(TeamRow).filter_by(competition_id=competition.id, baseline=False)
    return {team.folded_name: team for team in session.scalars(teams)}


def find_team(session: Session, competition: CompetitionRow, name: str) -> TeamRow:
    teams = teams_by_name(session, competition)
    if team := teams.get(fold(name)):
        return team
    hint = suggest(name, (team.name for team in teams.values()))
    if len(hint) > 200:
        hint = f"list them with: blindtrial teams list {competition.slug}"
    raise refusal(404, "team_not_found", f"There is no team {name!r:.110}; {hint}")


def reset_token(session: Session, organizer: str, team: TeamRow) -> str:
    """Return the new token, with which the team's open runs can go on."""
    token = new_token()
    team.token_hash = hash_token(token)
    for run in _open_runs(session, team):
        fence_off(session, run)
    record(session, organizer, "reset_token", team.competition, team=team.name)
    return token


def disqualify(session: Session, organizer: str, team: TeamRow, reason: str | None = None) -> None:
    """Take the team off the boards, end its open runs and admit no more."""
    if team.disqualified:
        return
    refuse_once_revealed(team.competition, "its boards can no longer change")
    team.disqualified = True
    team.competition.revision += 1
    for run in _open_runs(session, team):
        end_run(session, run, "disqualified")
    record(session, organizer, "disqualify", team.competition, team=team.name, reason=reason)


def restore(session: Session, organizer: str, team: TeamRow) -> None:
    if team.disqualified:
        refuse_once_revealed(team.competition, "its boards can no longer change")
        team.disqualified = False
        team.competition.revision += 1
        record(session, organizer, "restore", team.competition, team=team.name)


def extend(
    session: Session, organizer: str, team: TeamRow, stage: Stage, closes: datetime | None
) -> None:
    """Let the team start runs of this stage until `closes`. None withdraws its extension."""
    competition = team.competition
    current = next((e for e in team.extensions if e.stage == stage), None)
    if closes == (current.closes if current else None):
        return
    if closes:
        if stage != "practice":
            refuse_once_revealed(competition, "no scored run can start again")
        _require_later(closes, window(competition, stage).closes)
        if stage == "test" and competition.unsealed_at and quota_of(session, team, stage).left:
            require_fresh_lanes(session, team)
    set_extension(team, stage, closes)
    if closes and stage == "test":
        renew_nomination(session, team)
    end_overdue_runs(session, competition)
    action = "extend" if closes else "withdraw_extension"
    record(session, organizer, action, competition, team=team.name, stage=stage, closes=closes)


def set_extension(team: TeamRow, stage: Stage, closes: datetime | None) -> None:
    current = next((e for e in team.extensions if e.stage == stage), None)
    if current and closes:
        current.closes = closes
    elif current:
        team.extensions.remove(current)
    elif closes:
        team.extensions.append(ExtensionRow(stage=stage, closes=closes))


def _require_later(closes: datetime, for_everyone: datetime | None) -> None:
    if closes <= clock.now():
        raise InputError(f"{clock.show(closes)} has passed, so it would extend nothing.")
    if for_everyone and closes <= for_everyone:
        raise InputError(
            f"{clock.show(closes)} would extend nothing: "
            f"the stage is open to everyone until {clock.show(for_everyone)}."
        )


def _open_runs(session: Session, team: TeamRow) -> list[RunRow]:
    return list(session.scalars(select(RunRow).filter_by(team_id=team.id, ended_at=None)))
