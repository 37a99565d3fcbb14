"""Keeps a team's submissions and starts their runs. Callers hold the competition's lock.

A nominated submission is played at the close, unless its team has had its test run by then.
"""

import secrets
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blindtrial_eval.hosted.libraries import Libraries
from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.contest import runs
from blindtrial_server.contest.jobs import add_job, job_of
from blindtrial_server.contest.quota import quota_of, require_quota
from blindtrial_server.contest.schedule import window
from blindtrial_server.errors import refusal
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, SubmissionRow, TeamRow


@dataclass(frozen=True)
class Upload:
    """A zip that has been inspected, in the file system of the `submissions` folder."""

    path: Path
    name: str
    sha256: str
    seed: int
    libraries: Libraries


def keep_upload(session: Session, team: TeamRow, upload: Upload) -> SubmissionRow:
    """Record an upload. The same bytes again are the same submission."""
    same = select(SubmissionRow).filter_by(team_id=team.id, sha256=upload.sha256)
    submission = session.scalar(same) or SubmissionRow(
        id=secrets.token_hex(12), team=team, sha256=upload.sha256, seed=upload.seed
    )
    submission.name, submission.size = upload.name, upload.path.stat().st_size
    submission.uploaded_at = clock.now()
    submission.libraries = upload.libraries.model_dump(mode="json", exclude_defaults=True)
    session.add(submission)
    session.flush()
    return submission


def make_room(session: Session, settings: Settings, newest: SubmissionRow) -> list[Path]:
    """Forget a team's oldest submissions past its share of the disk, and return their files.

    One that was scored, is being played or is nominated is always kept.
    """
    needed = (
        select(JobRow.submission_id)
        .filter_by(team_id=newest.team_id)
        .join(RunRow)
        .where(RunRow.charged_at.is_not(None) | RunRow.ended_at.is_(None))
    )
    kept = {newest.id, *session.scalars(needed)}
    own = select(SubmissionRow).filter_by(team_id=newest.team_id)
    spare, files = 0, []
    for submission in session.scalars(own.order_by(SubmissionRow.uploaded_at.desc())).all():
        if submission.id not in kept and submission.nomination is None:
            spare += submission.size
            if spare > settings.max_spare_upload_bytes:
                session.delete(submission)
                files.append(settings.upload(submission.id))
    return files


def require_hosted_play(competition: CompetitionRow, stage: Stage) -> None:
    if competition.spec.stage(stage).play == "remote":
        message = f"The {stage} stage takes remote runs only; play it with `blindtrial run`."
        raise refusal(409, "remote_only", message)


def start_hosted_run(
    session: Session, settings: Settings, submission: SubmissionRow, stage: Stage
) -> tuple[RunRow, bool]:
    """Return the run and whether it is new: asking again for one that is open returns it."""
    team = submission.team
    require_hosted_play(team.competition, stage)
    already = runs.open_runs(session, team, stage)
    for run in already:
        if (job := job_of(session, run)) and job.submission_id == submission.id:
            return run, False
    if already and stage != "practice":
        run = already[0]
        lost = "lanes" if run.play == "hosted" else "unfinished lanes"
        advice = f"Wait for it to end, or give it up, which fails all its {lost}"
        if run.status == "open":
            advice = "It has not begun, so giving it up costs nothing"
        message = (
            f"{team.name} already has an open {stage} run. {advice}: blindtrial abandon {run.id}"
        )
        raise refusal(409, "run_under_way", message, run_id=run.id)
    runs.admit(session, team, stage)
    runs.require_few_open(team, already, settings.max_open_practice_runs)
    return queue_run(session, submission, stage, runs.late_start(session, team, stage)), True


def queue_run(
    session: Session, submission: SubmissionRow, stage: Stage, late_at: datetime | None = None
) -> RunRow:
    """The run is charged when its first lane starts, so it is free for as long as it waits."""
    spec = submission.team.competition.spec
    # As with a remote run, the agent's seed also picks its practice lanes.
    seed = submission.seed if stage == "practice" else 0
    tasks = [task.name for task in spec.tasks]
    run = runs.add_run(session, submission.team, stage, spec.lanes(stage), tasks, seed, late_at)
    run.play, run.libraries = "hosted", submission.libraries
    run.person_id = submission.person_id
    add_job(session, run, submission=submission)
    return run


def require_nominating(session: Session, team: TeamRow) -> None:
    """A team may nominate before the test stage opens, too."""
    require_hosted_play(team.competition, "test")
    runs.require_qualified(team)
    runs.require_not_closed(team, "test")
    require_quota(team, quota_of(session, team, "test"))


def nominate(session: Session, submission: SubmissionRow) -> None:
    """This replaces the team's earlier choice. The caller holds the competition's lock."""
    require_nominating(session, submission.team)
    clear_nomination(session, submission.team)
    submission.nomination = "waiting"


def clear_nomination(session: Session, team: TeamRow) -> None:
    runs.require_not_closed(team, "test")
    waiting = update(SubmissionRow).filter_by(team_id=team.id, nomination="waiting")
    session.execute(waiting.values(nomination=None))


def renew_nomination(session: Session, team: TeamRow) -> None:
    """If the team's nominated run was cancelled or lost, let it be played at its new close."""
    if runs.open_runs(session, team, "test") or not quota_of(session, team, "test").left:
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
        and not runs.open_runs(session, submission.team, "test")
    ]
