"""Keeps what each part scored, and puts the parts together as the run's result."""

from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from blindtrial_eval.play.result import EncodedOutcome, Outcome, join_outcomes, score_bytes
from blindtrial_server import clock
from blindtrial_server.contest.job_plan import Plan
from blindtrial_server.contest.results import rules_of
from blindtrial_server.contest.run_endings import finish_if_played
from blindtrial_server.settings import Settings
from blindtrial_server.store.action_logs import log_files
from blindtrial_server.store.disk import flush
from blindtrial_server.store.tables import JobRow, PartRow, RunRow, RunTaskRow


def keep_outcome(part: PartRow, outcome: Outcome) -> None:
    """`numbers` holds the encoded scores, and then the curves."""
    scores, part.failures, curves = outcome.encode()
    part.numbers = scores + (curves or b"")


def gather(session: Session, job: JobRow, task: str) -> Outcome:
    plan, rules = Plan.of(job.run), rules_of(job.run, task)
    numbers = plan.parts_of(task)
    parts = session.execute(
        select(PartRow.number, PartRow.numbers, PartRow.failures)
        .where(PartRow.job_id == job.id, PartRow.number.between(numbers[0], numbers[-1]))
        .order_by(PartRow.number)
    )
    outcomes = []
    for part in parts:
        _, _, lanes = plan.part(part.number)
        end = score_bytes(len(lanes), rules)
        encoded = EncodedOutcome(part.numbers[:end], part.failures, part.numbers[end:])
        outcomes.append(encoded.decode(rules))
    # A part that is missing would shift every later lane.
    assert len(outcomes) == len(numbers)
    return join_outcomes(outcomes)


def lane_logs(session: Session, job: JobRow, plan: Plan) -> dict[str, list[str | None]]:
    parts = session.execute(select(PartRow.number, PartRow.logs).filter_by(job_id=job.id))
    logs = {part.number: part.logs for part in parts}
    return {task: [logs[number][0] for number in plan.parts_of(task)] for task in plan.tasks}


def reopen_lost_lanes(session: Session, job: JobRow, folder: Path) -> None:
    """Before the merge, have the lanes whose logs are gone played again: a backup holds none."""
    plan = Plan.of(job.run)
    if not plan.merges or job.done != plan.after_lanes:
        return
    parts = session.scalars(select(PartRow).filter_by(job_id=job.id)).all()
    lost = [p for p in parts if any(name and not (folder / name).exists() for name in p.logs)]
    for part in lost:
        part.lease_ends, part.worker, part.logs = clock.now(), None, []
    if lost:
        session.execute(delete(PartRow).filter_by(job_id=job.id, number=plan.after_lanes))
        job.done -= len(lost)
        job.ready = job.issued = plan.after_lanes


def publish(session: Session, job: JobRow, run: RunRow, settings: Settings) -> None:
    """Give a run the results of a job that has played every part."""
    plan = Plan.of(run)
    merged = session.get_one(PartRow, (job.id, plan.after_lanes)).logs if plan.merges else []
    for i, task in enumerate(run.tasks):
        task.trial_scores, task.failures, task.curves = gather(session, job, task.name).encode()
        task.finished, task.progress = True, 1.0
        if merged:
            name = merged[i]
            task.log_capped = name is None
            if name:
                _adopt_log(settings.jobs / job.id / name, task, settings.action_logs)
    run.numerics = job.numerics
    finish_if_played(session, run)


def _adopt_log(merged: Path, task: RunTaskRow, logs: Path) -> None:
    """Linked, not moved: the transaction may yet fail and be tried again."""
    task.log_parts = [[task.fence, merged.stat().st_size]]
    [(path, _)] = log_files(logs, task.run_id, task.id, task.log_parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.hardlink_to(merged)
    flush(path, top=logs.parent)
