"""The transaction for a change in who may act for a team, which must reach its open streams."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from anyio import from_thread
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_server.contest.run_endings import fence_off
from blindtrial_server.store.tables import CompetitionRow, RunRow, SeriesTeamRow, TeamRow
from blindtrial_server.usecases.user import User

CutOff = Callable[[SeriesTeamRow], None]


@contextmanager
def changing_access(user: User, slug: str) -> Iterator[tuple[Session, CompetitionRow, CutOff]]:
    """As `user.locking_series`. Use it in a request's thread.

    Call `cut_off` with a team, and the next step of each of its open runs checks its token again.
    Lanes are saved before the transaction, so that finished ones keep their scores, and leave
    memory after it. Fences alone stop a scored step at once, on any server, but a practice step
    only at its next save.
    """
    tasks, cut = user.server.live_tasks, set[int]()
    with user.reading(slug) as (session, competition):
        teams = select(SeriesTeamRow.id).filter_by(series_id=competition.series_id)
        everyone = set(session.scalars(teams))
    from_thread.run(tasks.save_teams, everyone)
    with user.locking_series(slug) as (session, competition):

        def cut_off(team: SeriesTeamRow) -> None:
            if team.id not in cut:
                cut.add(team.id)
                runs = select(RunRow).filter_by(ended_at=None).join(TeamRow)
                for run in session.scalars(runs.filter_by(series_team_id=team.id)).all():
                    fence_off(session, run)

        yield session, competition, cut_off
    from_thread.run(partial(tasks.save_teams, cut, release=True))
