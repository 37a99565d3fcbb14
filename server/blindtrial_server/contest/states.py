"""The state of a competition, a stage, a board, a run and a nomination, in words.

Replies carry these as `state`. Pages and commands show them, and word no state themselves.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from blindtrial_eval.files.phrases import count
from blindtrial_eval.spec.stages import SCORED_STAGES
from blindtrial_server.contest.quota import CHARGED, quota_of
from blindtrial_server.contest.schedule import Window, window
from blindtrial_server.store.tables import CompetitionRow, JobRow, RunRow, SubmissionRow, TeamRow

Tone = Literal["neutral", "good", "accent", "warn", "bad"]

_ENDINGS = {
    "abandoned": "abandoned",
    "idle": "left idle",
    "closed": "cut off by the close",
    "cancelled": "cancelled",
    "disqualified": "ended by disqualification",
    "amended": "ended by an amendment",
    "rehearsal": "failed its rehearsal",
    "platform_fault": "lost by the server",
}
_RULINGS = {"again": "to be played again", "void": "faulty lanes voided", "count": "fault counted"}


class State(BaseModel, frozen=True):
    """For people. The words may change in any release, so programs read the other fields."""

    words: str
    tone: Tone = Field(description="Its colour on a page.")
    note: str = Field(description="What qualifies the words, if anything.")


def _state(words: str, tone: Tone = "neutral", *notes: str | None) -> State:
    return State(words=words, tone=tone, note=", ".join(filter(None, notes)))


def stage_state(times: Window, with_late_days: Window) -> State:
    if times.has_closed:
        return _state("closed") if with_late_days.has_closed else _state("open late", "warn")
    return _state("open", "good") if times.has_opened else _state("not open yet")


def competition_state(competition: CompetitionRow) -> State:
    """Whether anyone can play. Only a board is called final."""
    if competition.revealed_at:
        return _state("revealed", "accent")
    validation, test = (window(competition, stage) for stage in SCORED_STAGES)
    if test.has_closed and window(competition, "test", late=True).is_open:
        return _state("open for late entries", "warn")
    if test.has_closed:
        return _state("open for validation only" if validation.is_open else "closed", "accent")
    if validation.is_open or test.is_open:
        return _state("open", "good")
    practice = window(competition, "practice")
    if practice.is_open:
        return _state("open for practice", "good")
    return _state(
        "between stages" if practice.has_closed or validation.has_closed else "not open yet"
    )


def board_state(stage: str, sealed: bool, waiting_for: Sequence[str]) -> State:
    if stage != "test":
        return _state("unofficial", "neutral", "the test board decides the result")
    if not waiting_for:
        return _state("final", "accent")
    waits = f"it waits for {' and '.join(waiting_for)}"
    return _state("sealed" if sealed else "not final", "warn", waits)


def run_state(run: RunRow) -> State:
    """Only a run that counts, with every lane finished, is `good`."""
    if run.status == "open":
        return _state("not started" if run.play == "remote" else "queued")
    if run.status == "running":
        return _state("running", "accent")
    notes = _charge(run), _ruling(run)
    if run.reason:
        return _state(_ENDINGS[run.reason], "bad", *notes)
    if run.status == "failed":
        return _state("every lane failed", "bad", *notes)
    if failed := sum(len(task.failures) for task in run.tasks):
        lanes = count(run.lanes * len(run.tasks), "lane")
        return _state(f"{failed:,} of {lanes} failed", "warn", *notes)
    return _state("finished", "neutral" if any(notes) else "good", *notes)


def _charge(run: RunRow) -> str | None:
    if run.stage == "practice" or (run.charged_at and not run.refunded_at):
        return None
    return "refunded" if run.charged_at else "not charged"


def _ruling(run: RunRow) -> str | None:
    if run.ruling:
        return _RULINGS[run.ruling]
    return "awaits a ruling" if run.fault == "environment" and not run.refunded_at else None


def nomination_state(session: Session, submission: SubmissionRow) -> State | None:
    """Once it has its test run, that run's state is the nomination's."""
    if submission.nomination is None:
        return None
    runs = select(RunRow).join(JobRow).filter_by(submission_id=submission.id, rerun=False)
    runs = runs.order_by(RunRow.created_at.desc()).limit(1)
    if submission.nomination == "played":
        test_run = session.scalar(runs.where(RunRow.stage == "test"))
        return run_state(test_run) if test_run else _state("not played", "bad")
    if not quota_of(session, submission.team, "test").left:
        return _state("unused", "neutral", "the team has had its test run")
    if submission.nomination == "unused":
        return _state("unused")
    if submission.team.disqualified:
        return _state("will not be played", "bad", "the team is disqualified")
    if session.scalar(runs.where(RunRow.status == "finished")):
        return _state("nominated", "accent")
    return _state("nominated", "warn", "it has never finished a run")


def standing_state(session: Session, team: TeamRow) -> State:
    """How far a team is with its one test run."""
    if team.disqualified:
        return _state("disqualified", "bad")
    runs = select(RunRow).filter_by(team_id=team.id, stage="test", edition_id=None)
    if run := session.scalar(runs.where(CHARGED | RunRow.ended_at.is_(None)).limit(1)):
        return run_state(run)
    if session.scalar(select(SubmissionRow.id).filter_by(team_id=team.id, nomination="waiting")):
        return _state("nominated", "accent")
    closed = window(team.competition, "test", team, late=True).has_closed
    return _state("no entry", "bad") if closed else _state("no entry yet")
