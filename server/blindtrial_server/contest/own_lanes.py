"""A team that may have seen the common test lanes plays fresh ones, from the same G."""

from collections.abc import Sequence
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.draws import Draw
from blindtrial_server.contest.published_rows import scores_published_rows
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow


def require_fresh_lanes(session: Session, team: TeamRow, late: bool = False) -> None:
    """Refuse to grant a test run that would be scored on rows of a secret table that were seen."""
    competition = team.competition
    secret = competition.spec.methodology == "secret"
    fresh = late or who_has_seen(session, [team])
    if secret and fresh and fresh_draw(session, competition).reuses_rows:
        message = (
            f"{team.name} may have seen the test lanes, and the table of thetas does not have "
            f"{competition.spec.test.lanes:,} spare rows left for fresh ones."
        )
        raise refusal(409, "no_fresh_lanes", message)


def who_has_seen(session: Session, teams: Sequence[TeamRow]) -> set[int]:
    """The ids of those, among teams of one competition, who may have seen its test lanes.

    A hosted run shows its team nothing of its lanes until the board is unsealed.
    """
    ids = {team.id for team in teams}
    if not teams or teams[0].competition.unsealed_at:
        return ids
    begun = select(RunRow.team_id).filter_by(stage="test", play="remote")
    return set(
        session.scalars(begun.where(RunRow.team_id.in_(ids), RunRow.charged_at.is_not(None)))
    )


def fresh_draw(session: Session, competition: CompetitionRow) -> Draw:
    """The first that no run has played or is about to."""
    runs = select(RunRow.own_lanes).where(
        RunRow.charged_at.is_not(None) | RunRow.ended_at.is_(None)
    )
    taken = set(session.scalars(runs.join(TeamRow).filter_by(competition_id=competition.id)))
    draws = (
        Draw(competition.spec, competition.secret, "test", own_lanes=number)
        for number in count(1)
        if number not in taken
    )
    # Once the spare rows are used up, every further draw is of the same rows.
    return next(
        draw
        for draw in draws
        if not scores_published_rows(competition, draw) or draw.own_lanes > _most_blocks(draw)
    )


def _most_blocks(draw: Draw) -> int:
    spec = draw.competition
    return max(len(task.table or ()) for task in spec.tasks) // spec.test.lanes
