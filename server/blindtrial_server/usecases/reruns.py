"""Plays a stage's hosted and baseline runs again, for an organizer to compare and then accept.

Remote runs cannot be rerun: the server never had their agents. Routes, their schemas, refusals and
the audit log call a rerun a `replay`.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blindtrial_eval.play.result import lane_scores, with_metrics
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.jobs import add_job, end_job, is_live, job_of
from blindtrial_server.contest.quota import CHARGED
from blindtrial_server.contest.results import trial_metrics_of, trial_scores_of
from blindtrial_server.contest.runs import add_run, open_runs, runs_in
from blindtrial_server.contest.schedule import refuse_once_revealed
from blindtrial_server.errors import refusal
from blindtrial_server.settings import Settings
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, TeamRow
from blindtrial_server.usecases.jobs import JobView, view_job
from blindtrial_server.usecases.user import User
from blindtrial_server.worker.results import gather, publish


class Change(BaseModel):
    """Null is a lane that failed, or was never played."""

    task: str
    lane: int
    before: float | None
    after: float | None


class Replayed(BaseModel):
    job: JobView
    lost: bool = Field(description="Whether the first run was lost to a platform fault.")
    changed: int | None = Field(description="Lanes whose score differs; null until it finishes.")
    changes: list[Change] = Field(description="The first 100 of them.")


class ReplayView(BaseModel):
    stage: Stage
    ended: bool
    runs: list[Replayed]


def start_rerun(user: User, slug: str, stage: Stage) -> ReplayView:
    """Asking again returns the rerun that awaits a decision."""
    with user.as_organizer().locking(slug) as (session, competition):
        if not _jobs(session, competition, stage):
            runs = _runs_to_rerun(session, competition, stage)
            if not runs:
                message = f"The {stage} stage has no hosted or baseline run to play again."
                raise refusal(409, "nothing_to_replay", message)
            for run in runs:
                first = job_of(session, run)
                assert first
                add_job(
                    session, run, submission=first.submission, baseline=first.baseline, rerun=True
                )
            user.audit(session, "replay", competition, stage=stage, runs=len(runs))
        return _view(session, competition, stage)


def get_rerun(user: User, slug: str, stage: Stage) -> ReplayView:
    with user.as_organizer().reading(slug) as (session, competition):
        return _view(session, competition, stage)


def accept_rerun(user: User, slug: str, stage: Stage) -> ReplayView:
    """Return the runs that were replaced. Each is refunded and kept, and a new one is charged.

    A run stays as it is if nothing changed, its rerun did not finish, or its team has moved on.
    """
    with user.as_organizer().locking(slug) as (session, competition):
        refuse_once_revealed(competition, "no score can change")
        jobs = _require_jobs(session, competition, stage)
        if any(map(is_live, jobs)):
            message = "The replay has not ended. Wait, or discard it."
            raise refusal(409, "replay_under_way", message)
        current, replaced = _runs_to_rerun(session, competition, stage), []
        for job in jobs:
            compared = _compare(session, job)
            differs = job.status == "finished" and (compared.changed or compared.lost)
            if differs and job.run in current and not _retrying(session, job.run):
                _replace(session, user.server.settings, job)
                replaced.append(compared)
            else:
                session.delete(job)
        changes = {compared.job.team: compared.changed for compared in replaced}
        user.audit(session, "accept_replay", competition, stage=stage, changed_lanes=changes)
        return ReplayView(stage=stage, ended=True, runs=replaced)


def discard_rerun(user: User, slug: str, stage: Stage) -> None:
    with user.as_organizer().locking(slug) as (session, competition):
        for job in _require_jobs(session, competition, stage):
            session.delete(job)
        user.audit(session, "discard_replay", competition, stage=stage)


def _view(session: Session, competition: CompetitionRow, stage: Stage) -> ReplayView:
    jobs = _require_jobs(session, competition, stage)
    runs = [_compare(session, job) for job in jobs]
    return ReplayView(stage=stage, ended=not any(map(is_live, jobs)), runs=runs)


def _runs_to_rerun(session: Session, competition: CompetitionRow, stage: Stage) -> list[RunRow]:
    """Each team's entry, or a later run that the platform lost, if the server played it."""
    counted = CHARGED | (RunRow.reason == "platform_fault")
    query = (
        runs_in(competition)
        .where(RunRow.stage == stage, RunRow.ended_at.is_not(None), RunRow.edition_id.is_(None))
        .where(counted, ~TeamRow.disqualified)
        .order_by(func.coalesce(RunRow.charged_at, RunRow.created_at))
    )
    latest: dict[int, RunRow] = {}
    for run in session.scalars(query):
        # Losing a later remote run leaves the entry as it was.
        if run.play != "remote" or run.reason != "platform_fault":
            latest[run.team_id] = run
    # A team that abandoned its run gains nothing from a rerun.
    played = [run for run in latest.values() if run.reason in (None, "platform_fault")]
    jobs = [job_of(session, run) for run in played]
    return [job.run for job in jobs if job and (job.submission_id or job.baseline)]


def _retrying(session: Session, run: RunRow) -> bool:
    """Whether the team has begun the test run that it got back. It must not end with two."""
    return run.stage == "test" and bool(open_runs(session, run.team, run.stage))


def _jobs(session: Session, competition: CompetitionRow, stage: Stage) -> list[JobRow]:
    query = (
        select(JobRow)
        .filter_by(rerun=True)
        .join(RunRow)
        .filter_by(stage=stage, edition_id=None)
        .join(RunRow.team)
        .filter_by(competition_id=competition.id)
    )
    return list(session.scalars(query.order_by(TeamRow.folded_name)))


def _require_jobs(session: Session, competition: CompetitionRow, stage: Stage) -> list[JobRow]:
    if jobs := _jobs(session, competition, stage):
        return jobs
    raise refusal(404, "replay_not_found", f"No replay of the {stage} stage awaits a decision.")


def _compare(session: Session, job: JobRow) -> Replayed:
    lost = job.run.reason == "platform_fault"
    if job.status != "finished":
        return Replayed(job=view_job(job), lost=lost, changed=None, changes=[])
    changed, changes = 0, list[Change]()
    for task in job.run.tasks:
        again = gather(session, job, task.name)
        old = with_metrics(trial_scores_of(task), trial_metrics_of(task))
        new = with_metrics(again.trial_scores, again.trial_metrics)
        differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        lanes = np.flatnonzero(differs.any(axis=(1, 2)))
        before, after = lane_scores(old[..., 0]), lane_scores(new[..., 0])
        changed += len(lanes)
        changes += [
            Change(task=task.name, lane=lane, before=_at(before, lane), after=_at(after, lane))
            for lane in lanes[: 100 - len(changes)].tolist()
        ]
    return Replayed(job=view_job(job), lost=lost, changed=changed, changes=changes)


def _at(scores: NDArray[np.float64], lane: int) -> float | None:
    return None if np.isnan(scores[lane]) else float(scores[lane])


def _replace(session: Session, settings: Settings, job: JobRow) -> None:
    old = job.run
    new = add_run(session, old.team, old.stage, old.lanes, [task.name for task in old.tasks])
    # It takes the old run's place in its team's history and quota.
    new.play, new.charged_at = old.play, old.charged_at or old.created_at
    new.own_lanes, new.person_id = old.own_lanes, old.person_id
    old.refunded_at = old.refunded_at or old.charged_at
    job.run, job.rerun = new, False
    publish(session, job, new, settings)
    end_job(session, job, "finished")
