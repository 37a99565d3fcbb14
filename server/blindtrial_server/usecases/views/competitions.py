"""What each caller may see of a competition. Under `secret`, G leaves only for an organizer."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from blindtrial_eval.protocol.task import task_to_json
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.quota import Quota, quota_of
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import is_sealed, waiting_for
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import CompetitionRow, TeamRow
from blindtrial_server.usecases.views import from_row


class TaskView(BaseModel):
    """A space is `{type: "Discrete", n}` or `{type: "Box", shape, low, high}`; null is infinite."""

    name: str
    domain: str
    methodology: str
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    episodes: int | None
    steps: int | None
    max_episode_steps: int
    score: str
    trials: int
    probe_episodes: int
    seconds: int | None = Field(description="The budget, if it is in simulated time.")
    ticks_per_second: int | None = Field(description="Set if steps say `decider` and `elapsed`.")
    deciders: int


class StageView(BaseModel):
    """Times include the calling team's extension."""

    lanes: int
    play: str
    open: bool
    opens: datetime | None
    closes: datetime | None
    grace_minutes: float
    quota: Quota | None = Field(description="The calling team's, on a scored stage.")


class EarlierCommitment(BaseModel):
    commitment: str
    replaced_at: datetime


class CompetitionSummary(BaseModel):
    slug: str
    title: str
    methodology: str
    closed: bool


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
    idle_minutes: float
    tasks: list[TaskView]
    stages: dict[Stage, StageView]
    team: str | None = Field(description="The calling team's name.")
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
        methodology=spec.methodology,
        closed=window(competition, "test").has_closed,
    )


def view_competition(
    session: Session, competition: CompetitionRow, caller: Caller
) -> CompetitionView:
    spec, team = competition.spec, caller.team_in(session, competition)
    stages: list[Stage] = ["practice", *SCORED_STAGES]
    return CompetitionView(
        **dict(summarize(competition)),
        description=spec.description,
        ranking=spec.ranking,
        commitment=competition.commitment,
        public_key=competition.public_key,
        earlier_commitments=[
            from_row(EarlierCommitment, edition) for edition in competition.editions
        ],
        revealed_at=competition.revealed_at,
        sealed=is_sealed(session, competition),
        waiting_for=waiting_for(session, competition),
        idle_minutes=spec.idle_minutes,
        tasks=[TaskView(**task_to_json(spec.public_task(task))) for task in spec.tasks],
        stages={stage: _view_stage(session, competition, stage, team) for stage in stages},
        team=team.name if team else None,
        file=_competitors_file(competition),
        whole_file=spec.stored() if caller.organizer else None,
    )


def _view_stage(
    session: Session, competition: CompetitionRow, stage: Stage, team: TeamRow | None
) -> StageView:
    spec, times = competition.spec.stage(stage), window(competition, stage, team)
    return StageView(
        lanes=competition.spec.lanes(stage),
        play=spec.play,
        open=times.has_opened and not times.has_closed,
        opens=times.opens,
        closes=times.closes,
        grace_minutes=spec.grace_minutes,
        quota=quota_of(session, team, stage) if team and stage in SCORED_STAGES else None,
    )


def _competitors_file(competition: CompetitionRow) -> dict[str, Any]:
    spec = competition.spec
    file = spec.stored()
    del file["baselines"]  # their parameters may have been fitted to G
    if spec.methodology == "secret":
        file["tuning_set"] = True
        practice = Draw(spec, competition.secret, "practice")
        for task, written in zip(spec.tasks, file["tasks"], strict=True):
            written.pop("theta", None)
            lanes = practice.thetas(task, range(spec.practice.thetas))
            written["table"] = [theta for (theta,) in lanes]
    return file


def revelation_of(competition: CompetitionRow) -> Revelation:
    if competition.revealed_at is None:
        message = (
            f"The secret of {competition.slug} is not revealed. After the close an organizer "
            f"can reveal it: blindtrial reveal {competition.slug}"
        )
        raise refusal(409, "not_revealed", message)
    return Revelation(
        secret=competition.secret.hex(),
        commitment=competition.commitment,
        revealed_at=competition.revealed_at,
        file=competition.spec.stored(),
    )
