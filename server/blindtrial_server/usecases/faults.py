"""Lists open faults, and carries out rulings."""

from datetime import datetime, timedelta
from functools import partial

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from blindtrial_envs.errors import InputError
from blindtrial_eval.bundle.layout import Decision
from blindtrial_eval.files.phrases import count
from blindtrial_eval.spec.fields import Moment
from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.contest.baselines import queue_baseline
from blindtrial_server.contest.boards import entry_runs
from blindtrial_server.contest.jobs import job_of
from blindtrial_server.contest.results import faulted_lanes, void_lanes
from blindtrial_server.contest.run_endings import end_run, take_back
from blindtrial_server.contest.schedule import refuse_once_revealed, window
from blindtrial_server.contest.seal import open_faults
from blindtrial_server.contest.submissions import queue_run
from blindtrial_server.contest.teams import set_extension
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Page, Span, page_of
from blindtrial_server.store.tables import RunRow
from blindtrial_server.usecases.organizers import Why
from blindtrial_server.usecases.user import User
from blindtrial_server.usecases.views import RunView, view_run

# How long a team has to play a remote test run again, unless the ruling names a time.
TIME_TO_PLAY_AGAIN = timedelta(days=3)


class NewRuling(Why):
    ruling: Decision = Field(
        description="Play it `again`, `void` its lanes for everyone, or `count` them as failed."
    )
    closes: Moment | None = Field(
        default=None, description="How long a team has to play again; by default three days."
    )


class FaultView(BaseModel):
    run: str
    team: str
    stage: Stage
    play: str
    fault: str = Field(description="`environment`, `platform`, or `unplayed` for a baseline.")
    lanes: dict[str, list[int]] = Field(description="For each task, the lanes that it touched.")
    summary: str
    detail: str | None = Field(description="The platform's last error. For organizers only.")


def list_faults(user: User, slug: str, span: Span) -> Page[FaultView]:
    with user.as_staff().reading(slug) as (session, competition):
        if competition.revealed_at:
            return Page(items=[], total=0, offset=span.offset, limit=span.limit)
        return page_of(session, open_faults(competition), span, partial(_view, session, user))


def _view(session: Session, user: User, run: RunRow) -> FaultView:
    job, lanes = job_of(session, run), faulted_lanes(run)
    share = f"{sum(map(len, lanes.values())):,} of {count(run.lanes * len(run.tasks), 'lane')}"
    summaries = {
        "environment": f"The environment failed in {share}.",
        "platform": f"The server lost {share}.",
        "unplayed": "The baseline has not been played yet.",
    }
    fault = run.fault or "unplayed"
    return run.view(
        FaultView,
        run=run.id,
        team=run.team.name,
        fault=fault,
        lanes=lanes,
        summary=summaries[fault],
        detail=job.fault if job and user.organizes(run.team.competition) else None,
    )


def rule_on_fault(user: User, run_id: str, wanted: NewRuling) -> RunView:
    """Repeating a ruling is harmless."""
    with user.as_organizer().locking_run(run_id) as (session, run):
        if run.ruling != wanted.ruling:
            _carry_out(session, run, wanted.ruling, wanted.closes)
            lanes = {task: len(lanes) for task, lanes in faulted_lanes(run).items()}
            about = {"run": run.id, "team": run.team.name, "stage": run.stage, "fault": run.fault}
            decided = {"ruling": run.ruling, "lanes": lanes, "reason": wanted.reason}
            user.audit(session, "rule", run.team.competition, **about, **decided)
        return view_run(run)


def _carry_out(session: Session, run: RunRow, ruling: Decision, closes: datetime | None) -> None:
    competition = run.team.competition
    refuse_once_revealed(competition, "its boards can no longer change")
    if not session.scalar(open_faults(competition).where(RunRow.id == run.id)):
        why = f"it was ruled `{run.ruling}`" if run.ruling else "it has none, or was played again"
        raise refusal(409, "no_open_fault", f"The run {run.id} has no open fault: {why}.")
    if closes and (ruling != "again" or run.stage != "test"):
        raise InputError("Only a test run that is to be played again takes a closing time.")
    if closes and closes <= clock.now():
        raise InputError(f"{clock.show(closes)} has passed, so the team could not play again.")
    end_run(session, run, "platform_fault")  # a baseline that is still waiting
    if ruling == "again":
        _play_again(session, run, closes)
    elif ruling == "void" and run.team.baseline and run.fault == "platform":
        take_back(session, run)  # the baseline is left out: nobody else loses a lane for it
    else:
        run.charged_at, run.refunded_at = run.charged_at or run.created_at, None
    run.ruling = ruling
    competition.revision += 1
    if ruling == "void":
        _require_lanes_left(session, run)


def _play_again(session: Session, run: RunRow, closes: datetime | None) -> None:
    take_back(session, run)
    team, job = run.team, job_of(session, run)
    if job and job.baseline:
        queue_baseline(session, team, run.stage, job.baseline)
    elif job and job.submission:
        # The same code as before has learned nothing of its lanes.
        queue_run(session, job.submission, run.stage, run.late_at).own_lanes = run.own_lanes
    elif run.stage == "test":
        # Even before the close, or closing by hand would unseal the board without this team.
        until = closes or clock.now() + TIME_TO_PLAY_AGAIN
        run.due_at = present = window(team.competition, "test", team).closes
        set_extension(team, "test", max(until, present or until))


def _require_lanes_left(session: Session, run: RunRow) -> None:
    void = void_lanes(entry_runs(session, run.team.competition, run.stage))
    if sum(map(len, void.values())) == run.lanes * len(run.tasks):
        message = (
            f"That would void every lane of the {run.stage} stage, and leave nothing to rank. "
            "Mend the cause and have the run played again, or count the lanes against the agent."
        )
        raise refusal(409, "no_lanes_left", message)
