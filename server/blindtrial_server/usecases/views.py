"""What each caller may see of a competition and of a run.

Under `secret`, G leaves only for an organizer.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from blindtrial_eval.play.result import Curve, lane_metrics, lane_scores, nulls_for_nan
from blindtrial_eval.protocol.task import task_to_json
from blindtrial_eval.reports.marks import rules_in_words
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server.contest.callers import Caller, teams_in
from blindtrial_server.contest.grades import late_cost
from blindtrial_server.contest.quota import Quota, quotas_of
from blindtrial_server.contest.results import (
    criteria_of,
    failures_of,
    outcome_of,
    trial_metrics_of,
    trial_scores_of,
)
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import Hold, holds, is_sealed, shares_files, waiting_for
from blindtrial_server.contest.states import (
    State,
    board_state,
    competition_state,
    run_state,
    stage_state,
)
from blindtrial_server.errors import refusal
from blindtrial_server.store.rows import Status
from blindtrial_server.store.tables import CompetitionRow, RunRow, RunTaskRow, TeamRow


class TaskView(BaseModel):
    """The protocol page says how spaces are written."""

    name: str
    domain: str
    methodology: str
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    info_space: dict[str, Any] | None = Field(
        None, description="The keys of `info` that are shown."
    )
    episodes: int | None
    steps: int | None
    max_episode_steps: int
    score: str
    trials: int
    probe_episodes: int
    seconds: int | None = Field(description="The budget, if it is in simulated time.")
    ticks_per_second: int | None = Field(description="Set if steps say `decider` and `elapsed`.")
    deciders: int
    warmup_episodes: int = Field(description="So many of a trial's first episodes are not scored.")
    levels: int | None = Field(description="How many starts the training episodes reuse.")
    step_ms: float | None = Field(description="A hosted agent's CPU time for one action.")
    bank_seconds: float | None = Field(description="What its overruns may come to in an episode.")


class StageView(BaseModel):
    """Times include the calling team's extension."""

    lanes: int
    play: str
    open: bool = Field(description="Whether a run can start, if only as a late one.")
    closed: bool
    state: State
    opens: datetime | None
    closes: datetime | None
    late_until: datetime | None = Field(description="Set if `[grading]` accepts late runs.")
    late_cost: str | None = Field(description="In words, if the calling team would be late now.")
    grace_minutes: float
    quota: Quota | None = Field(description="The calling team's, on a scored stage.")


class EarlierCommitment(BaseModel):
    commitment: str
    replaced_at: datetime


class CompetitionSummary(BaseModel):
    slug: str
    title: str
    series: str | None
    methodology: str
    closed: bool
    state: State


class CompetitionView(CompetitionSummary):
    description: str
    ranking: str
    commitment: str
    public_key: str | None = Field(description="Checks the signatures of bundles and receipts.")
    earlier_commitments: list[EarlierCommitment] = Field(
        description="Those that amendments replaced, before any team had played a scored run."
    )
    revealed_at: datetime | None = Field(description="When the secret was made public.")
    sealed: bool = Field(description="Whether the test board is still sealed.")
    waiting_for: list[str] = Field(description="What keeps the test board from being final.")
    board_state: State = Field(description="Of the test board.")
    holds: list[Hold] = Field(description="For staff: whom the closed test board waits for.")
    idle_minutes: float
    grading: list[str] = Field(description="How it is graded, in sentences. `file` has the keys.")
    tasks: list[TaskView]
    stages: dict[Stage, StageView]
    team: str | None = Field(description="The calling team's name.")
    pseudonyms: bool = Field(description="Whether others see a team under a made-up name.")
    pseudonym: str | None = Field(
        description="The calling team's, as in its receipt and the bundle."
    )
    file: dict[str, Any] = Field(description="What a competitor may know, as a competition file.")
    whole_file: dict[str, Any] | None = Field(description="Shown to organizers only.")


class Revelation(BaseModel):
    secret: str = Field(description="In hex.")
    commitment: str
    revealed_at: datetime
    file: dict[str, Any] = Field(description="The whole competition, its hidden part included.")


def summarize(competition: CompetitionRow) -> CompetitionSummary:
    spec = competition.spec
    return CompetitionSummary(
        slug=spec.slug,
        title=spec.title or spec.slug,
        series=spec.series,
        methodology=spec.methodology,
        closed=window(competition, "test").has_closed,
        state=competition_state(competition),
    )


def view_competition(
    session: Session, competition: CompetitionRow, caller: Caller
) -> CompetitionView:
    return competition_views(session, competition, [caller])[0]


def competition_views(
    session: Session, competition: CompetitionRow, callers: Sequence[Caller]
) -> list[CompetitionView]:
    """What each of the callers sees. The views share what is public, so do not change them."""
    spec, teams = competition.spec, teams_in(session, competition, callers)
    stages: list[Stage] = ["practice", *SCORED_STAGES]
    quotas = {stage: quotas_of(session, list(filter(None, teams)), stage) for stage in stages}
    sealed, waits = is_sealed(session, competition), waiting_for(session, competition)
    public = competition.view(
        CompetitionView,
        **dict(summarize(competition)),
        description=spec.description,
        ranking=spec.ranking,
        earlier_commitments=[edition.view(EarlierCommitment) for edition in competition.editions],
        sealed=sealed,
        waiting_for=waits,
        board_state=board_state("test", sealed, waits),
        holds=[],
        idle_minutes=spec.idle_minutes,
        grading=rules_in_words(spec),
        tasks=[TaskView(**task_to_json(spec.public_task(task))) for task in spec.tasks],
        stages={stage: _view_stage(competition, stage, None) for stage in stages},
        team=None,
        pseudonyms=bool(spec.pseudonyms),
        pseudonym=None,
        file=_competitors_file(competition),
        whole_file=None,
    )

    def own_stage(caller: Caller, team: TeamRow, stage: Stage) -> StageView:
        view = _view_stage(competition, stage, team) if team.extensions else public.stages[stage]
        quota = quotas[stage].get(team.id)
        has_test_left = stage == "test" and quota and quota.left
        cost = late_cost(session, team, caller.person_id) if has_test_left else None
        return view.model_copy(update={"quota": quota, "late_cost": cost})

    def view(caller: Caller, team: TeamRow | None) -> CompetitionView:
        own: dict[str, Any] = {}
        if team:
            own = {"team": team.name, "pseudonym": team.pseudonym}
            own["stages"] = {stage: own_stage(caller, team, stage) for stage in stages}
        if waits and caller.is_staff_of(competition):
            own["holds"] = holds(session, competition)
        if caller.organizes(competition):
            own["whole_file"] = spec.stored()
        return public.model_copy(update=own)

    return list(map(view, callers, teams))


def _view_stage(competition: CompetitionRow, stage: Stage, team: TeamRow | None) -> StageView:
    spec, times = competition.spec.stage(stage), window(competition, stage, team)
    late = window(competition, stage, team, late=True)
    return StageView(
        lanes=competition.spec.lanes(stage),
        play=spec.play,
        open=late.is_open,
        closed=times.has_closed,
        state=stage_state(times, late),
        opens=times.opens,
        closes=times.closes,
        late_until=late.closes if late.closes != times.closes else None,
        late_cost=None,
        grace_minutes=spec.grace_minutes,
        quota=None,
    )


def _competitors_file(competition: CompetitionRow) -> dict[str, Any]:
    spec = competition.spec
    file = spec.written()
    del file["baselines"]  # their parameters may have been fitted to G
    if spec.methodology == "secret":
        file["tuning_set"] = True
        practice = Draw(spec, competition.secret, "practice")
        for task, written in zip(spec.tasks, file["tasks"], strict=True):
            written.pop("theta", None)
            written.get("probes", {}).pop("theta", None)
            lanes = practice.thetas(task, range(spec.practice.thetas))
            written["table"] = [theta for (theta,) in lanes]
    for task, written in zip(spec.tasks, file["tasks"], strict=True):
        # A digest would let anyone test a guess at the files. A shared copy is read afresh.
        if task.runtime and written["runtime"].pop("digest", None):
            if shares_files(competition, task.runtime):
                continue
            written["runtime"] |= {"files": [], "withheld": True}
            # Only someone who can build the environment has a use for these.
            for key in ("kwargs", "wrappers", "unchecked") if spec.methodology == "secret" else ():
                written.pop(key, None)
    return file


def revelation_of(competition: CompetitionRow) -> Revelation:
    if competition.revealed_at is None:
        message = (
            f"The secret of {competition.slug} is not revealed. After the close an organizer "
            f"can reveal it: blindtrial reveal {competition.slug}"
        )
        raise refusal(409, "not_revealed", message)
    return competition.view(
        Revelation, secret=competition.secret.hex(), file=competition.spec.stored()
    )


class RunTaskView(TaskView):
    lanes: int
    saved_seq: int | None = Field(description="The latest saved step; null before step 0.")
    progress: float
    finished: bool


class RunSummary(BaseModel):
    id: str
    competition: str
    team: str
    started_by: str | None = Field(description="A person's id; null for the team's own token.")
    stage: Stage
    play: str
    status: Status
    state: State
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
    metrics: dict[str, dict[str, list[float | None]]] = Field(description="Likewise, by name.")
    criteria: dict[str, dict[str, Any]] = Field(
        description="How each task is ranked, unless all are by Copeland on the score alone."
    )
    failures: dict[str, dict[int, str]] = Field(description="Why each failed lane failed.")


class CurveView(BaseModel):
    """`x` is the budget spent; `y` holds each lane's mean return there."""

    x: list[int]
    y: list[list[float | None]]


class OutcomeView(BaseModel):
    trial_scores: list[list[float | None]]
    trial_metrics: dict[str, list[list[float | None]]]
    failures: dict[int, str]
    curve: CurveView
    probes: CurveView


def summarize_run(run: RunRow) -> RunSummary:
    return run.view(
        RunSummary,
        competition=run.team.competition.slug,
        team=run.team.name,
        started_by=run.person.label if run.person else None,
        state=run_state(run),
        charged=run.charged_at is not None and run.refunded_at is None,
        own_lanes=bool(run.own_lanes),
        progress=sum(task.progress for task in run.tasks) / len(run.tasks),
    )


def view_run(run: RunRow) -> RunView:
    return RunViewer().view(run)


class RunViewer:
    """Describes each task once, for all the runs that it views."""

    def __init__(self) -> None:
        self._public: dict[tuple[int, int | None, str], dict[str, Any]] = {}

    def view(self, run: RunRow) -> RunView:
        ended = [task for task in run.tasks if task.finished or run.ended_at]
        commitment = (run.edition or run.team.competition).commitment
        lanes = f"{commitment} {run.stage} {run.seed or run.own_lanes} {run.lanes}"
        return RunView(
            **dict(summarize_run(run)),
            tasks=[self._view_task(run, task) for task in run.tasks],
            lanes_id=hashlib.sha256(lanes.encode()).hexdigest()[:16],
            scores={task.name: nulls_for_nan(lane_scores(trial_scores_of(task))) for task in ended},
            metrics={task.name: lane_metrics(trial_metrics_of(task)) for task in ended},
            criteria={task: own.to_json() for task, own in criteria_of(run).items()},
            failures={task.name: failures_of(task) for task in ended},
        )

    def _view_task(self, run: RunRow, task: RunTaskRow) -> RunTaskView:
        if (key := (run.team.competition_id, run.edition_id, task.name)) not in self._public:
            self._public[key] = task_to_json(run.spec.public_task(run.spec.task(task.name)))
        return task.view(RunTaskView, **self._public[key], lanes=run.lanes)


def view_outcome(task: RunTaskRow, lanes: slice) -> OutcomeView:
    outcome, shown = outcome_of(task), range(task.run.lanes)[lanes]

    def view_curve(curve: Curve) -> CurveView:
        return CurveView(x=curve.x.tolist(), y=nulls_for_nan(curve.y[lanes]))

    return OutcomeView(
        trial_scores=nulls_for_nan(outcome.trial_scores[lanes]),
        trial_metrics={name: nulls_for_nan(x[lanes]) for name, x in outcome.trial_metrics.items()},
        failures={lane: why for lane, why in outcome.failures.items() if lane in shown},
        curve=view_curve(outcome.curve),
        probes=view_curve(outcome.probes),
    )
