"""Teams, and what an organizer can do to one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple

from anyio import from_thread
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, selectinload

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import Moment, Name, Section
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server import clock
from blindtrial_server.contest.callers import hash_token, new_token
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.own_lanes import require_fresh_lanes
from blindtrial_server.contest.quota import Quota, quota_of
from blindtrial_server.contest.run_endings import end_run, fence_off
from blindtrial_server.contest.runs import team_runs
from blindtrial_server.contest.schedule import refuse_once_revealed, window
from blindtrial_server.contest.submissions import renew_nomination
from blindtrial_server.contest.teams import find_team, new_team, set_extension, teams_of
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import TeamRow
from blindtrial_server.usecases.user import User


class NewTeam(Section):
    name: Name


class Extension(Section):
    stage: Stage = "test"
    closes: Moment | None = Field(description="Null withdraws the team's extension.")


class TeamToken(BaseModel):
    name: str
    token: str


class TeamView(BaseModel):
    name: str
    students: list[str]
    disqualified: bool
    quotas: dict[Stage, Quota]
    extensions: dict[Stage, datetime] = Field(description="The team's own close of a stage.")
    created_at: datetime


class OwnTeam(NamedTuple):
    disqualified: bool
    upload_limits: HostedSpec


def add_team(user: User, slug: str, name: str) -> TeamToken:
    with user.as_organizer().locking(slug) as (session, competition):
        _, token = new_team(session, competition, name)
        user.audit(session, "add_team", competition, team=name)
        return TeamToken(name=name, token=token)


def list_teams(user: User, slug: str, span: Span) -> Page[TeamView]:
    with user.as_organizer().reading(slug) as (session, competition):
        teams = teams_of(competition).options(
            selectinload(TeamRow.students), selectinload(TeamRow.extensions)
        )
        return page_of(session, teams, span, lambda team: _view(session, team))


def get_own_team(user: User, slug: str) -> OwnTeam:
    with user.reading(slug) as (session, competition):
        team = user.require_team(session, competition)
        return OwnTeam(team.disqualified, competition.spec.hosted)


def reset_token(user: User, slug: str, name: str) -> TeamToken:
    """The team's open runs can go on with the new token."""
    with _interrupting(user.as_organizer(), slug, name) as (session, team):
        token = new_token()
        team.token_hash = hash_token(token)
        for run in team_runs(session, team, ended_at=None):
            fence_off(session, run)
        user.audit(session, "reset_token", team.competition, team=team.name)
        return TeamToken(name=team.name, token=token)


def disqualify_team(user: User, slug: str, name: str, reason: str | None) -> TeamView:
    with _interrupting(user.as_organizer(), slug, name) as (session, team):
        if not team.disqualified:
            _set_disqualified(team, True)
            for run in team_runs(session, team, ended_at=None):
                end_run(session, run, "disqualified")
            user.audit(session, "disqualify", team.competition, team=team.name, reason=reason)
        return _view(session, team)


def restore_team(user: User, slug: str, name: str) -> TeamView:
    with user.as_organizer().locking(slug) as (session, competition):
        team = find_team(session, competition, name)
        if team.disqualified:
            _set_disqualified(team, False)
            user.audit(session, "restore", competition, team=team.name)
        return _view(session, team)


def _set_disqualified(team: TeamRow, disqualified: bool) -> None:
    refuse_once_revealed(team.competition, "its boards can no longer change")
    team.disqualified = disqualified
    team.competition.revision += 1


def extend_team(user: User, slug: str, name: str, extension: Extension) -> TeamView:
    with user.as_organizer().locking(slug) as (session, competition):
        team = find_team(session, competition, name)
        stage, closes = extension.stage, extension.closes
        current = next((e for e in team.extensions if e.stage == stage), None)
        if closes == (current.closes if current else None):
            return _view(session, team)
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
        user.audit(session, action, competition, team=team.name, stage=stage, closes=closes)
        return _view(session, team)


def _require_later(closes: datetime, for_everyone: datetime | None) -> None:
    if closes <= clock.now():
        raise InputError(f"{clock.show(closes)} has passed, so it would extend nothing.")
    if for_everyone and closes <= for_everyone:
        raise InputError(
            f"{clock.show(closes)} would extend nothing: "
            f"the stage is open to everyone until {clock.show(for_everyone)}."
        )


@contextmanager
def _interrupting(user: User, slug: str, name: str) -> Iterator[tuple[Session, TeamRow]]:
    """A transaction that ends or fences off a team's runs. Use it in a request's thread.

    Their lanes are saved before it, so that finished ones keep their scores, and leave memory after
    it, so that the very next step reads the database. Fences alone stop a scored step at once, on
    any server, but a practice step only at its next save.
    """
    with user.reading(slug) as (session, competition):
        team_id = find_team(session, competition, name).id
    save = partial(user.server.live_tasks.save_team, team_id)
    from_thread.run(save)
    with user.locking(slug) as (session, _):
        yield session, session.get_one(TeamRow, team_id)
    from_thread.run(partial(save, release=True))


def _view(session: Session, team: TeamRow) -> TeamView:
    return team.view(
        TeamView,
        students=[student.student_id for student in team.students],
        quotas={stage: quota_of(session, team, stage) for stage in SCORED_STAGES},
        extensions={extension.stage: extension.closes for extension in team.extensions},
    )
