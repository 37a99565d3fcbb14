"""Starts, shows and ends runs. Their steps go from their route straight to `remote`."""

from functools import partial
from typing import NamedTuple

from anyio import to_thread
from sqlalchemy import func, select
from sqlalchemy.orm import contains_eager, selectinload

from blindtrial_eval.bundle.receipts import Receipt, score_digests
from blindtrial_eval.bundle.signing import sign
from blindtrial_eval.play.result import Outcome
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.contest.callers import teams_in
from blindtrial_server.contest.jobs import job_of
from blindtrial_server.contest.own_lanes import require_fresh_lanes
from blindtrial_server.contest.results import outcome_of, trial_metrics_of, trial_scores_of
from blindtrial_server.contest.run_endings import REASONS, end_run, take_back
from blindtrial_server.contest.runs import Admissions, NewRun, find_task, runs_in
from blindtrial_server.contest.schedule import refuse_once_revealed
from blindtrial_server.contest.seal import note_unsealing
from blindtrial_server.contest.search import run_matches
from blindtrial_server.contest.teams import find_team
from blindtrial_server.errors import refusal
from blindtrial_server.store.batches import each
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.rows import Status
from blindtrial_server.store.tables import RunRow, RunTaskRow, TeamRow
from blindtrial_server.usecases import views
from blindtrial_server.usecases.jobs import OutputView, QueueView, view_output, view_queue
from blindtrial_server.usecases.user import Context, User


class RunReport(NamedTuple):
    """All that a run's page shows. `outcomes` are of the tasks that have ended."""

    about: views.CompetitionView
    run: views.RunView
    reason: str | None
    outcomes: list[tuple[TaskSpec, Outcome]]
    queue: QueueView | None
    output: OutputView | None
    has_receipt: bool


async def start_run(user: User, slug: str, wanted: NewRun) -> tuple[views.RunView, bool]:
    """Return the run, and whether it is new."""
    start, key = (
        partial(_start_runs, user.server, slug, wanted.stage),
        ("start", slug, wanted.stage),
    )
    return await user.server.batches.run(key, start, (user, wanted), user.series_team_id)


def _start_runs(
    server: Context, slug: str, stage: Stage, asked: list[tuple[User, NewRun]]
) -> list[tuple[views.RunView, bool] | Exception]:
    most, (users, wishes) = server.settings.max_open_practice_runs, zip(*asked, strict=True)
    with User(server=server).locking(slug) as (session, competition):
        teams = teams_in(session, competition, users)
        admissions = Admissions(session, list(filter(None, teams)), stage)

        def start(user: User, team: TeamRow | None, wanted: NewRun) -> tuple[RunRow, bool]:
            if team is None:
                raise user.lacks_team(competition)
            run, new = admissions.start_remote_run(team, wanted, most)
            if new:
                run.person_id = user.person_id
            return run, new

        started, viewer = each(start, users, teams, wishes), views.RunViewer()
        session.flush()
        return each(lambda own: (viewer.view(own[0]), own[1]), started)


def get_run(user: User, run_id: str) -> views.RunView:
    with user.reading_run(run_id) as (_, run):
        return views.view_run(run)


def get_outcome(user: User, run_id: str, task: str, lanes: slice) -> views.OutcomeView:
    with user.reading_run(run_id) as (_, run):
        row = find_task(run, task)
        if not (row.finished or run.ended_at):
            raise refusal(409, "task_not_ended", f"The task {task} is still being played.")
        return views.view_outcome(row, lanes)


def get_report(user: User, run_id: str, output: Span) -> RunReport:
    with user.reading_run(run_id) as (session, run):
        hosted = job_of(session, run) is not None
        ended = [task for task in run.tasks if task.finished or run.ended_at]
        return RunReport(
            about=views.view_competition(session, run.team.competition, user),
            run=views.view_run(run),
            reason=run.reason and REASONS.get(run.reason, run.reason),
            outcomes=[(run.spec.task(task.name), outcome_of(task)) for task in ended],
            queue=view_queue(session, run) if hosted else None,
            output=view_output(session, run, user, output) if hosted else None,
            has_receipt=_has_receipt(run),
        )


def list_runs(
    user: User,
    slug: str,
    span: Span,
    *,
    stage: Stage | None = None,
    status: Status | None = None,
    team: str | None = None,
    search: str = "",
) -> Page[views.RunSummary]:
    """Newest first. A team sees its own; staff see all, or those of the named `team`."""
    with user.reading(slug) as (session, competition):
        runs = runs_in(competition)
        if not user.is_staff_of(competition):
            runs = runs.where(RunRow.team_id == user.require_team(session, competition).id)
        elif team:
            runs = runs.where(RunRow.team_id == find_team(session, competition, team).id)
        if search:
            runs = runs.where(run_matches(search, user.organizes(competition)))
        if stage:
            runs = runs.where(RunRow.stage == stage)
        if status:
            runs = runs.where(RunRow.status == status)
        tasks = selectinload(RunRow.tasks).undefer(RunTaskRow.failures)
        runs = runs.options(contains_eager(RunRow.team), selectinload(RunRow.person), tasks)
        newest_first = runs.order_by(RunRow.created_at.desc(), RunRow.id)
        return page_of(session, newest_first, span, views.summarize_run)


def count_open_runs(server: Context) -> list[tuple[str, str, int]]:
    """For each stage and kind of play, for the metrics."""
    kinds = RunRow.stage, RunRow.play
    counts = select(*kinds, func.count()).filter_by(ended_at=None).group_by(*kinds)
    with server.database.read() as session:
        return [(stage, play, count) for stage, play, count in session.execute(counts)]


def get_receipt(user: User, run_id: str) -> Receipt:
    """The same run always gives the same receipt."""
    with user.reading_run(run_id) as (_, run):
        competition = run.team.competition
        if competition.signing_key is None:
            message = (
                f"{competition.slug} was created by Blindtrial 0.1.0, and has no key to sign with."
            )
            raise refusal(409, "no_receipt", message)
        if not _has_receipt(run):
            message = "Only a test run that has ended and counts has a receipt."
            raise refusal(409, "no_receipt", message)
        receipt = Receipt(
            format=1,
            competition=competition.slug,
            commitment=competition.commitment,
            team=run.team.public_name,
            run=run.id,
            play=run.play,
            own_lanes=run.own_lanes,
            scores=score_digests(
                {task.name: trial_scores_of(task) for task in run.tasks},
                {task.name: trial_metrics_of(task) for task in run.tasks},
            ),
            signature="",
        )
        receipt.signature = sign(competition.signing_key, "receipt", receipt.signed_part)
        return receipt


def _has_receipt(run: RunRow) -> bool:
    counts = run.ended_at and run.charged_at and not run.refunded_at
    return bool(run.stage == "test" and counts and run.team.competition.signing_key)


def refund_run(user: User, run_id: str, reason: str | None) -> views.RunView:
    """Repeating this is harmless."""
    with user.as_staff().locking_run(run_id) as (session, run):
        if run.stage == "practice":
            message = "A practice run is free, so there is nothing to refund."
            raise refusal(409, "not_scored", message)
        if run.ended_at and (run.refunded_at or not run.charged_at):
            return views.view_run(run)
        competition = run.team.competition
        refuse_once_revealed(competition, "a refunded run could not be played again")
        note_unsealing(session, competition)
        if run.stage == "test" and run.charged_at and not run.team.baseline:
            require_fresh_lanes(session, run.team)
        take_back(session, run)
        about = {"run": run.id, "team": run.team.name, "stage": run.stage, "reason": reason}
        user.audit(session, "refund", competition, **about)
        return views.view_run(run)


async def abandon_run(user: User, run_id: str) -> views.RunView:
    def abandon() -> views.RunView:
        with user.locking_run(run_id) as (session, run):
            user.require_team(session, run.team.competition)
            end_run(session, run, "abandoned")
            return views.view_run(run)

    # Lanes that finished since the last save must keep their scores.
    await user.server.live_tasks.save_teams({user.series_team_id}, run_id=run_id, release=True)
    return await to_thread.run_sync(abandon)
