"""What a page shows beside each run of a list: its file and its scores."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy.orm import Session

from blindtrial_eval.play.result import lane_scores
from blindtrial_eval.stats.scores import exact_mean, fill_failures
from blindtrial_server.contest.jobs import job_of
from blindtrial_server.contest.results import trial_scores_of
from blindtrial_server.contest.runs import find_run
from blindtrial_server.store.tables import RunRow, RunTaskRow
from blindtrial_server.usecases.user import User


class RunDetails(NamedTuple):
    """`means` are of the tasks that have ended."""

    file: str | None
    sha256: str | None
    means: dict[str, float | None]


def get_details(user: User, run_ids: Iterable[str]) -> dict[str, RunDetails]:
    with user.server.database.read() as session:
        return {id: _details(session, find_run(session, id, user)) for id in set(run_ids)}


def _details(session: Session, run: RunRow) -> RunDetails:
    job = job_of(session, run) if run.play == "hosted" else None
    upload = job.submission if job else None
    means = {task.name: _mean(task) for task in run.tasks if task.finished or run.ended_at}
    return RunDetails(upload.name if upload else None, upload.sha256 if upload else None, means)


def _mean(task: RunTaskRow) -> float | None:
    """Over all lanes: the finished ones alone would flatter an agent that fails when it does badly.

    A failed lane counts as the task's failure score, and without one the mean is unknown.
    """
    failure_score = task.run.spec.task(task.name).failure_score
    mean = exact_mean(fill_failures(lane_scores(trial_scores_of(task)), failure_score).tolist())
    return None if math.isnan(mean) else mean
