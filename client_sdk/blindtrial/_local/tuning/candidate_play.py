"""Plays candidates as batches. One that fails is a result, and the search goes on."""

import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing

from blindtrial._local.repeated_rows import once_per_theta
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.batches import Batch, BatchResult, LaneSet
from blindtrial_eval.batch.context import BatchContext, kept_warnings
from blindtrial_eval.batch.pool import WorkerDiedError
from blindtrial_eval.batch.runner import BatchRunner
from blindtrial_eval.play.local import play_locally


def play_or_recall(
    runner: BatchRunner, batches: Sequence[Batch], show: Callable[[float], None]
) -> tuple[list[BatchResult], int]:
    """Each batch's result, and how many the journal had. `show` is given the finished share."""
    results = {
        i: entry.result
        for i, batch in enumerate(batches)
        for entry in (runner.journal.find(batch) if runner.journal else ())
        if entry.lanes == batch.lanes
    }
    waiting = [i for i in range(len(batches)) if i not in results]
    show(len(results) / len(batches))
    with closing(runner.play([batches[i] for i in waiting])) as played:
        for place, result in played:
            results[waiting[place]] = result
            show(len(results) / len(batches))
    return [results[i] for i in range(len(batches))], len(batches) - len(waiting)


def play_candidate(context: BatchContext, params: bytes, lanes: LaneSet) -> BatchResult:
    """In a worker. The result has one score for each row of a table, and no curves."""
    try:
        with kept_warnings() as warnings:
            draw, candidate = context.load(params)
            outcomes = play_locally(draw, candidate, lanes, context.agent_seed)
    except AgentError as error:
        return BatchResult(None, str(error), _trace(error.__cause__))
    outcomes = once_per_theta(draw.competition, lanes, outcomes)
    encoded = {task: own.encode(curves=False) for task, own in outcomes.items()}
    causes = [cause for own in outcomes.values() for cause in own.failures.values()]
    if not causes:
        return BatchResult(encoded)
    finished = len(causes) < sum(len(own.trial_scores) for own in outcomes.values())
    kept = encoded if finished else None
    forfeits = [warning for warning in warnings if warning.getMessage().startswith("Forfeited")]
    if not forfeits:
        return BatchResult(kept, f"A lane failed: {causes[0]}")
    raised = forfeits[0].exc_info[1] if forfeits[0].exc_info else None
    return BatchResult(kept, forfeits[0].getMessage(), _trace(raised))


def result_of_crash(error: Exception) -> BatchResult:
    if isinstance(error, InputError | BrokenExecutor):
        raise error  # no candidate would fare better
    died = isinstance(error, WorkerDiedError)
    return BatchResult(None, f"It crashed: {error}." if died else f"It crashed: {error!r}")


def _trace(error: BaseException | None) -> str:
    return "".join(traceback.format_exception(error)) if error else ""
