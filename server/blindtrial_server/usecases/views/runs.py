"""A run as its team or an organizer sees it."""

import hashlib
from datetime import datetime

from pydantic import BaseModel, Field

from blindtrial_eval.play.result import Curve, lane_scores, nulls_for_nan
from blindtrial_eval.protocol.task import task_to_json
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.contest.results import failures_of, outcome_of, trial_scores_of
from blindtrial_server.store.tables import RunRow, RunTaskRow, Status
from blindtrial_server.usecases.views import from_row
from blindtrial_server.usecases.views.competitions import TaskView


class RunTaskView(TaskView):
    lanes: int
    saved_seq: int | None = Field(description="The latest saved step; null before step 0.")
    progress: float
    finished: bool


class RunSummary(BaseModel):
    id: str
    competition: str
    team: str
    stage: Stage
    play: str
    status: Status
    reason: str | None = Field(description="Why the run was ended early.")
    charged: bool
    own_lanes: bool = Field(description="Whether it plays fresh test lanes, not the common ones.")
    fault: str | None = Field(description="`environment` or `platform`, if one failed its lanes.")
    ruling: str | None = Field(description="On the fault: `again`, `void` or `count`.")
    progress: float
    created_at: datetime
    ended_at: datetime | None


class RunView(RunSummary):
    tasks: list[RunTaskView]
    lanes_id: str = Field(description="Equal for runs that play the same lanes.")
    scores: dict[str, list[float | None]] = Field(
        description="For each task that has ended, each lane's score; null where it failed."
    )
    failures: dict[str, dict[int, str]] = Field(description="Why each failed lane failed.")


class CurveView(BaseModel):
    """`x` is the budget spent; `y` holds each lane's mean return there."""

    x: list[int]
    y: list[list[float | None]]


class OutcomeView(BaseModel):
    trial_scores: list[list[float | None]]
    failures: dict[int, str]
    curve: CurveView
    probes: CurveView


def summarize_run(run: RunRow) -> RunSummary:
    return from_row(
        RunSummary,
        run,
        competition=run.team.competition.slug,
        team=run.team.name,
        charged=run.charged_at is not None and run.refunded_at is None,
        own_lanes=bool(run.own_lanes),
        progress=sum(task.progress for task in run.tasks) / len(run.tasks),
    )


def view_run(run: RunRow) -> RunView:
    ended = [task for task in run.tasks if task.finished or run.ended_at]
    commitment = (run.edition or run.team.competition).commitment
    lanes = f"{commitment} {run.stage} {run.seed or run.own_lanes} {run.lanes}"
    return RunView(
        **dict(summarize_run(run)),
        tasks=[_view_task(task) for task in run.tasks],
        lanes_id=hashlib.sha256(lanes.encode()).hexdigest()[:16],
        scores={task.name: nulls_for_nan(lane_scores(trial_scores_of(task))) for task in ended},
        failures={task.name: failures_of(task) for task in ended},
    )


def _view_task(task: RunTaskRow) -> RunTaskView:
    spec = task.run.spec
    return RunTaskView(
        **task_to_json(spec.public_task(spec.task(task.name))),
        lanes=task.run.lanes,
        saved_seq=task.saved_seq,
        progress=task.progress,
        finished=task.finished,
    )


def view_outcome(task: RunTaskRow, lanes: slice) -> OutcomeView:
    outcome, shown = outcome_of(task), range(task.run.lanes)[lanes]

    def view_curve(curve: Curve) -> CurveView:
        return CurveView(x=curve.x.tolist(), y=nulls_for_nan(curve.y[lanes]))

    return OutcomeView(
        trial_scores=nulls_for_nan(outcome.trial_scores[lanes]),
        failures={lane: why for lane, why in outcome.failures.items() if lane in shown},
        curve=view_curve(outcome.curve),
        probes=view_curve(outcome.probes),
    )
