"""A nominated submission is played at the close, unless its team has had its test run by then."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blindtrial_server.contest.quota import quota_of, require_quota
from blindtrial_server.contest.runs import open_runs, require_not_closed, require_qualified
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.submissions import queue_run, require_hosted_play
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow, SubmissionRow, TeamRow


def require_nominating(session: Session, team: TeamRow) -> None:
    """A team may nominate before the test stage opens, too."""
    require_hosted_play(team.competition, "test")
    require_qualified(team)
    require_not_closed(team, "test")
    require_quota(session, team, "test")


def nominate(session: Session, submission: SubmissionRow) -> None:
    """This replaces the team's earlier choice. The caller holds the competition's lock."""
    require_nominating(session, submission.team)
    clear_nomination(session, submission.team)
    submission.nomination = "waiting"


def clear_nomination(session: Session, team: TeamRow) -> None:
    require_not_closed(team, "test")
    waiting = update(SubmissionRow).filter_by(team_id=team.id, nomination="waiting")
    session.execute(waiting.values(nomination=None))


def renew_nomination(session: Session, team: TeamRow) -> None:
    """If the team's nominated run was cancelled or lost, let it be played at its new close."""
    if open_runs(session, team, "test") or not quota_of(session, team, "test").left:
        return
    own = select(SubmissionRow).filter_by(team_id=team.id).order_by(SubmissionRow.uploaded_at)
    latest = {submission.nomination: submission for submission in session.scalars(own)}
    if "played" in latest and "waiting" not in latest:
        latest["played"].nomination = "waiting"


def play_nominations(database: Database) -> None:
    """Queue the test run of each team whose close has come. Until then the board stays sealed."""
    with database.read() as session:
        waiting = select(TeamRow.competition_id).join(SubmissionRow).filter_by(nomination="waiting")
        competitions = session.scalars(select(CompetitionRow).where(CompetitionRow.id.in_(waiting)))
        due = [c.id for c in competitions.all() if c.is_readable and _due(session, c)]
    for competition_id in due:
        with database.write() as session:
            competition = session.get_one(CompetitionRow, competition_id, with_for_update=True)
            for submission in _due(session, competition):
                hosted = competition.spec.test.play != "remote"  # it may have been amended
                if hosted and quota_of(session, submission.team, "test").left:
                    queue_run(session, submission, "test")
                    submission.nomination = "played"
                else:
                    submission.nomination = "unused"


def _due(session: Session, competition: CompetitionRow) -> list[SubmissionRow]:
    """A test run that is still open may yet end uncharged, so its team's nomination waits."""
    if competition.revealed_at or not window(competition, "test").has_closed:
        return []
    waiting = (
        select(SubmissionRow)
        .filter_by(nomination="waiting")
        .join(TeamRow)
        .filter_by(competition_id=competition.id, disqualified=False)
    )
    return [
        submission
        for submission in session.scalars(waiting).all()
        if window(competition, "test", submission.team).has_closed
        and not open_runs(session, submission.team, "test")
    ]
