"""Teams, and what staff can do to one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple, get_args

from pydantic import BaseModel, Field
from sqlalchemy import update
from sqlalchemy.orm import Session, selectinload

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import Moment, Name, Section
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server import clock
from blindtrial_server.contest.callers import give_token
from blindtrial_server.contest.deadlines import end_overdue_runs
from blindtrial_server.contest.grades import LATE_RUNS, days_late
from blindtrial_server.contest.own_lanes import require_fresh_lanes
from blindtrial_server.contest.people import place, still_open
from blindtrial_server.contest.quota import Quota, quota_of
from blindtrial_server.contest.run_endings import end_run, take_back
from blindtrial_server.contest.runs import team_runs
from blindtrial_server.contest.schedule import late_period, refuse_once_revealed, window
from blindtrial_server.contest.search import team_matches
from blindtrial_server.contest.submissions import renew_nomination
from blindtrial_server.contest.teams import (
    SeriesTeams,
    find_team,
    has_played,
    present_team,
    series_team_of,
    set_extension,
    teams_of,
)
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import CompetitionRow, RunRow, SubmissionRow, TeamRow
from blindtrial_server.usecases.access import changing_access
from blindtrial_server.usecases.user import User


class NewTeam(Section):
    name: Name


class Extension(Section):
    stage: Stage = "test"
    closes: Moment | None = Field(description="Null withdraws the team's extension.")


class TeamToken(BaseModel):
    name: str
    token: str


class PersonToken(BaseModel):
    student_id: str
    token: str


class TeamTokens(TeamToken):
    people: list[PersonToken] = Field(description="The new token of each of its people.")


class TeamView(BaseModel):
    name: str
    pseudonym: str | None = Field(description="What others see, if the board shows pseudonyms.")
    students: list[str] = Field(description="Those whose result in this competition is the team's.")
    disqualified: bool
    removed: bool = Field(description="If so, it is listed only for the runs that it played.")
    quotas: dict[Stage, Quota]
    extensions: dict[Stage, datetime] = Field(description="The team's own close of a stage.")
    late_days: int = Field(description="How late its test run was, after any extension.")
    created_at: datetime


class ChangedTeam(BaseModel):
    name: str
    kept_in: list[str] = Field(description="The competitions that keep the team as it was.")


class TeamReport(NamedTuple):
    """`open_stages` count its extensions, and it is `playing` those in which it has an open run."""

    view: TeamView
    open_stages: list[Stage]
    playing: set[Stage]


class OwnTeam(NamedTuple):
    disqualified: bool
    upload_limits: HostedSpec


def add_team(user: User, slug: str, name: str) -> TeamToken:
    with user.as_organizer().locking_series(slug) as (session, competition):
        team, token = SeriesTeams(session, competition.series).add(name, or_bring_back=True)
        user.audit(session, "add_team", competition, team=team.name)
        return TeamToken(name=team.name, token=token)


def list_teams(user: User, slug: str, span: Span, search: str = "") -> Page[TeamView]:
    with user.as_staff().reading(slug) as (session, competition):
        related = TeamRow.people, TeamRow.extensions, TeamRow.series_team
        teams = teams_of(competition).options(*map(selectinload, related))
        if search:
            teams = teams.where(team_matches(search, user.organizes(competition)))
        return page_of(session, teams, span, partial(_view, session, user))


def get_team(user: User, slug: str, name: str) -> TeamReport:
    with user.as_staff().reading(slug) as (session, competition):
        team, stages = find_team(session, competition, name), get_args(Stage)
        return TeamReport(
            view=_view(session, user, team),
            open_stages=[stage for stage in stages if window(competition, stage, team).is_open],
            playing={run.stage for run in team_runs(session, team, ended_at=None)},
        )


def get_own_team(user: User, slug: str) -> OwnTeam:
    with user.reading(slug) as (session, competition):
        team = user.require_team(session, competition)
        return OwnTeam(team.disqualified, competition.spec.hosted)


def reset_token(user: User, slug: str, name: str) -> TeamTokens:
    """Any token that acts for the team may be the one that leaked, so all are replaced.

    The team's open runs can go on with the new ones.
    """
    with _interrupting(user.as_organizer(), slug, name) as (session, row):
        team = present_team(row)
        people = [PersonToken(student_id=x.student_id, token=give_token(x)) for x in team.people]
        for person in team.people:
            person.knows_team_token = False
        user.audit(session, "reset_token", row.competition, team=team.name)
        return TeamTokens(name=team.name, token=give_token(team), people=people)


def rename_team(user: User, slug: str, name: str, new_name: str) -> ChangedTeam:
    with user.as_organizer().locking_series(slug) as (session, competition):
        team = series_team_of(find_team(session, competition, name))
        user.audit(session, "rename_team", competition, team=team.name, to=new_name)
        kept = SeriesTeams(session, competition.series).rename(team, new_name)
        return ChangedTeam(name=team.name, kept_in=sorted(row.competition.slug for row in kept))


def remove_team(user: User, slug: str, name: str) -> ChangedTeam:
    """From the whole series. Its entries stay on their boards, and its people lose their tokens."""
    with _interrupting(user.as_organizer(), slug, name) as (session, found):
        team, competition = present_team(found), found.competition
        team.token_hash, counting = None, still_open(team.series)
        for person in list(team.people):
            place(person, None, counting)
        for row in list(team.teams):
            _withdraw(session, row)
            # A revealed bundle lists the teams that were disqualified.
            if not (has_played(session, row) or (row.disqualified and row.competition.revealed_at)):
                team.teams.remove(row)
                session.delete(row)
        if not team.teams:
            session.delete(team)
        user.audit(session, "remove_team", competition, team=team.name)
        kept = sorted(row.competition.slug for row in team.teams)
        return ChangedTeam(name=team.name, kept_in=kept)


def _withdraw(session: Session, team: TeamRow) -> None:
    """Leave nothing that could become an entry, or that a sealed board would wait for."""
    for run in team_runs(session, team, ended_at=None):
        take_back(session, run)
    waiting = update(SubmissionRow).filter_by(team_id=team.id, nomination="waiting")
    session.execute(waiting.values(nomination=None))
    team.extensions = [own for own in team.extensions if own.closes <= clock.now()]


def disqualify_team(user: User, slug: str, name: str, reason: str | None) -> TeamView:
    with _interrupting(user.as_organizer(), slug, name) as (session, team):
        if not team.disqualified:
            _set_disqualified(team, True)
            for run in team_runs(session, team, ended_at=None):
                end_run(session, run, "disqualified")
            user.audit(session, "disqualify", team.competition, team=team.name, reason=reason)
        return _view(session, user, team)


def restore_team(user: User, slug: str, name: str) -> TeamView:
    with user.as_organizer().locking(slug) as (session, competition):
        team = find_team(session, competition, name)
        if team.disqualified:
            _set_disqualified(team, False)
            user.audit(session, "restore", competition, team=team.name)
        return _view(session, user, team)


def _set_disqualified(team: TeamRow, disqualified: bool) -> None:
    refuse_once_revealed(team.competition, "its boards can no longer change")
    team.disqualified = disqualified
    team.competition.revision += 1


def extend_team(user: User, slug: str, name: str, extension: Extension) -> TeamView:
    """For a team that has entered late, this forgives the days up to `closes`."""
    with user.as_staff().locking(slug) as (session, competition):
        team = find_team(session, competition, name)
        present_team(team)
        stage, closes = extension.stage, extension.closes
        current = next((e for e in team.extensions if e.stage == stage), None)
        if closes == (current.closes if current else None):
            return _view(session, user, team)
        if closes and stage == "test" and _days_late(session, team):
            _require_later(closes, window(competition, stage).closes)
        elif closes:
            if stage != "practice":
                refuse_once_revealed(competition, "no scored run can start again")
            _require_time_left(competition, stage, closes)
            _require_later(closes, window(competition, stage).closes)
            _require_run_left(session, team, stage, closes)
            if stage == "test" and competition.unsealed_at and quota_of(session, team, stage).left:
                require_fresh_lanes(session, team)
        until = closes
        # Unlike a ruling's extension, this one forgives. It leaves the time to play again.
        for run in team_runs(session, team, stage=stage, ruling="again"):
            if run.late_at and run.due_at and closes and current and closes < current.closes:
                run.due_at, until = closes, current.closes
            else:
                run.due_at = None
        set_extension(team, stage, until)
        if closes and stage == "test":
            renew_nomination(session, team)
        end_overdue_runs(session, competition)
        action = "extend" if closes else "withdraw_extension"
        user.audit(session, action, competition, team=team.name, stage=stage, closes=closes)
        return _view(session, user, team)


def _require_run_left(session: Session, team: TeamRow, stage: Stage, closes: datetime) -> None:
    if stage == "practice" or team_runs(session, team, stage=stage, ended_at=None):
        return
    quota = quota_of(session, team, stage)
    if not quota.left and not (quota.resets_at and quota.resets_at < closes):
        message = (
            f"{team.name} has no {stage} run left by then, so this would extend nothing. "
            "Refund a run first."
        )
        raise refusal(409, "quota_spent", message)


def _days_late(session: Session, team: TeamRow) -> int:
    runs = session.scalars(LATE_RUNS.where(RunRow.team_id == team.id))
    return max(map(days_late, runs), default=0)


def _require_time_left(competition: CompetitionRow, stage: Stage, closes: datetime) -> None:
    if closes + late_period(competition, stage) <= clock.now():
        raise InputError(f"{clock.show(closes)} has passed, so it would extend nothing.")


def _require_later(closes: datetime, for_everyone: datetime | None) -> None:
    if for_everyone and closes <= for_everyone:
        raise InputError(
            f"{clock.show(closes)} would extend nothing: "
            f"the stage is open to everyone until {clock.show(for_everyone)}."
        )


@contextmanager
def _interrupting(user: User, slug: str, name: str) -> Iterator[tuple[Session, TeamRow]]:
    with changing_access(user, slug) as (session, competition, cut_off):
        team = find_team(session, competition, name)
        cut_off(series_team_of(team))
        yield session, team


def _view(session: Session, user: User, team: TeamRow) -> TeamView:
    organizes = user.organizes(team.competition)
    return team.view(
        TeamView,
        students=[person.student_id if organizes else person.label for person in team.people],
        removed=series_team_of(team).token_hash is None,
        late_days=_days_late(session, team) if team.competition.spec.grading else 0,
        quotas={stage: quota_of(session, team, stage) for stage in SCORED_STAGES},
        extensions={extension.stage: extension.closes for extension in team.extensions},
    )
