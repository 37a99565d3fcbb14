"""Adds, finds, renames and removes teams, in every competition of their series.

Callers that write hold the locks of all of those competitions.
"""

from datetime import datetime

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session, selectinload

from blindtrial_envs.errors import SpecError, suggest
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.tables.roster import fold
from blindtrial_server.contest.callers import give_token
from blindtrial_server.contest.pseudonyms import new_pseudonym
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import (
    CompetitionRow,
    ExtensionRow,
    RunRow,
    SeriesRow,
    SeriesTeamRow,
    SubmissionRow,
    TeamRow,
)

MAX_TEAMS = 1000


def teams_of(competition: CompetitionRow) -> Select[TeamRow]:
    """In the order in which they were added, without baselines."""
    query = select(TeamRow).filter_by(competition_id=competition.id, baseline=False)
    return query.order_by(TeamRow.id)


class SeriesTeams:
    """A series' teams, read once so that a whole class can be added quickly."""

    def __init__(self, session: Session, series: SeriesRow) -> None:
        self._session, self._series = session, series
        shared = select(SeriesTeamRow).filter_by(series_id=series.id).order_by(SeriesTeamRow.id)
        shared = shared.options(selectinload(SeriesTeamRow.teams))
        self.by_name = {team.folded_name: team for team in session.scalars(shared)}
        # Every folded name and pseudonym on any of the series' boards, with the team that has it.
        self.taken: dict[str, SeriesTeamRow | None] = dict(self.by_name)
        for row in session.scalars(select(TeamRow).join(CompetitionRow).filter_by(series=series)):
            self.taken[row.folded_name] = row.series_team
            if row.pseudonym:
                self.taken[fold(row.pseudonym)] = None

    def find(self, name: str) -> SeriesTeamRow | None:
        """By its name, or else by one that it had before."""
        key = fold(name)
        former = (team for team in self.by_name.values() if key in (team.former_names or ()))
        return self.by_name.get(key) or next(former, None)

    def add(self, name: str, *, or_bring_back: bool = False) -> tuple[SeriesTeamRow, str]:
        """Return the team and its token. A team that was removed comes back with its runs."""
        team = self.by_name.get(fold(name))
        if not (team and or_bring_back and team.token_hash is None):
            self._require_free(name, None)
            if len(self.by_name) >= MAX_TEAMS:
                message = f"A competition has at most {MAX_TEAMS:,} teams."
                raise refusal(409, "too_many_teams", message)
            team = SeriesTeamRow(series=self._series, name=name, folded_name=fold(name))
            team.teams, team.people = [], []
            self._session.add(team)
            self.by_name[team.folded_name] = self.taken[team.folded_name] = team
        token = give_token(team)
        for competition in self._series.competitions:
            self.enter(team, competition)
        return team, token

    def enter(self, team: SeriesTeamRow, competition: CompetitionRow) -> None:
        """Give the team its row in the competition, unless it has one."""
        row = next((row for row in team.teams if row.competition is competition), None)
        if row is None:
            row = TeamRow(name=team.name, folded_name=team.folded_name, people=list(team.people))
            self._session.add(row)
            row.competition, row.series_team = competition, team
        if competition.is_readable:
            self.align_pseudonym(row)

    def align_pseudonym(self, row: TeamRow) -> None:
        if not row.competition.spec.pseudonyms:
            row.pseudonym = None
        elif row.pseudonym is None:
            row.pseudonym = new_pseudonym(self.taken)
            self.taken[fold(row.pseudonym)] = None

    def rename(self, team: SeriesTeamRow, name: str) -> list[TeamRow]:
        """Return the rows that keep the old name, because a receipt or a bundle may hold it."""
        self._require_free(name, team)
        team.former_names = [*(team.former_names or ()), team.folded_name]
        team.name, team.folded_name = name, fold(name)
        kept = []
        for row in team.teams:
            tested = exists().where(RunRow.team_id == row.id, RunRow.stage == "test")
            on_record = row.competition.revealed_at or self._session.scalar(select(tested))
            if row.pseudonym or not on_record:
                row.name, row.folded_name = team.name, team.folded_name
                row.competition.revision += 1
            elif row.name != name:
                kept.append(row)
        return kept

    def _require_free(self, name: str, own: SeriesTeamRow | None) -> None:
        key = fold(name)
        if key in self.taken and (own is None or self.taken[key] is not own):
            place = self._series.name or self._series.competitions[0].slug
            raise refusal(409, "name_taken", f"The name {name!r} is taken in {place}.")


def align_teams(session: Session, series: SeriesRow) -> None:
    """Give each competition the series' teams, with pseudonyms if its file asks for them."""
    teams = SeriesTeams(session, series)
    # One query, where each team would make its own.
    with_people = select(SeriesTeamRow).options(selectinload(SeriesTeamRow.people))
    session.scalars(with_people.filter_by(series_id=series.id)).all()
    for competition in (own for own in series.competitions if own.is_readable):
        for i, baseline in enumerate(competition.spec.baselines):
            if fold(baseline.name) in teams.by_name:
                fault = f"a team is named {baseline.name!r}"
                raise SpecError({f"baselines[{i}].name": fault})
        for team in teams.by_name.values():
            if team.token_hash:
                teams.enter(team, competition)
            else:
                for row in (row for row in team.teams if row.competition is competition):
                    teams.align_pseudonym(row)
    session.flush()


def new_team(session: Session, competition: CompetitionRow, name: str) -> tuple[TeamRow, str]:
    team, token = SeriesTeams(session, competition.series).add(name)
    return next(row for row in team.teams if row.competition is competition), token


def teams_by_name(session: Session, competition: CompetitionRow) -> dict[str, TeamRow]:
    """By folded name, without baselines."""
    return {team.folded_name: team for team in session.scalars(teams_of(competition))}


def find_team(session: Session, competition: CompetitionRow, name: str) -> TeamRow:
    """By its name here or in the series, or by its pseudonym. For staff only."""
    rows = session.scalars(teams_of(competition).options(selectinload(TeamRow.series_team))).all()
    key = fold(name)
    for row in rows:
        if key in (row.folded_name, series_team_of(row).folded_name, fold(row.public_name)):
            return row
    hint = suggest(name, (row.name for row in rows))
    if len(hint) > 200:
        hint = f"list them with: blindtrial teams list {competition.slug}"
    raise refusal(404, "team_not_found", f"There is no team {name!r:.110}; {hint}")


def series_team_of(team: TeamRow) -> SeriesTeamRow:
    assert team.series_team, "a baseline belongs to no series"
    return team.series_team


def present_team(row: TeamRow) -> SeriesTeamRow:
    """Refuse one that was removed."""
    team = series_team_of(row)
    if team.token_hash is None:
        message = f"{team.name} was removed. Adding a team of that name brings it back."
        raise refusal(409, "team_removed", message)
    return team


def has_played(session: Session, team: TeamRow) -> bool:
    """Whether it has a run or an upload in its competition."""
    tables = RunRow, SubmissionRow
    return any(session.scalar(select(exists().where(x.team_id == team.id))) for x in tables)


def set_extension(team: TeamRow, stage: Stage, closes: datetime | None) -> None:
    current = next((e for e in team.extensions if e.stage == stage), None)
    if current and closes:
        current.closes = closes
    elif current:
        team.extensions.remove(current)
    elif closes:
        team.extensions.append(ExtensionRow(stage=stage, closes=closes))
