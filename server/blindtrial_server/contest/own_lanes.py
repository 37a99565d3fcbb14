"""A team that may have seen the common test lanes plays fresh ones, from the same G."""

from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.spec.draws import Draw
from blindtrial_server.contest.published_rows import scores_published_rows
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, RunRow, TeamRow


def own_lanes_for(session: Session, team: TeamRow, late: bool = False) -> int:
    """The `own_lanes` of the team's next test run."""
    fresh = late or _has_seen(session, team)
    return _fresh_draw(session, team.competition).own_lanes if fresh else 0


def require_fresh_lanes(session: Session, team: TeamRow, late: bool = False) -> None:
    """Refuse to grant a test run that would be scored on rows of a secret table that were seen."""
    competition = team.competition
    secret = competition.spec.methodology == "secret"
    fresh = late or _has_seen(session, team)
    if secret and fresh and _fresh_draw(session, competition).reuses_rows:
        message = (
            f"{team.name} may have seen the test lanes, and the table of thetas does not have "
            f"{competition.spec.test.lanes:,} spare rows left for fresh ones."
        )
        raise refusal(409, "no_fresh_lanes", message)


def _has_seen(session: Session, team: TeamRow) -> bool:
    """A hosted run shows its team nothing of its lanes until the board is unsealed."""
    begun = select(RunRow.id).filter_by(team_id=team.id, stage="test", play="remote")
    begun = begun.where(RunRow.charged_at.is_not(None))
    return bool(team.competition.unsealed_at or session.scalar(begun.limit(1)))


def _fresh_draw(session: Session, competition: CompetitionRow) -> Draw:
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
