"""Plays the lanes of an evaluation in batches, for workers to share and a journal to keep."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.batches import Batch, BatchResult, LaneSet, Sharing, batch_starts
from blindtrial_eval.batch.context import BatchContext, pickle_params
from blindtrial_eval.batch.fingerprint import digest_of
from blindtrial_eval.batch.journal import Entry, Journal
from blindtrial_eval.batch.pool import MAX_WORKERS, WorkerDiedError
from blindtrial_eval.batch.runner import BatchRunner
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.result import Outcome, join_outcomes
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import MAX_LANES
from blindtrial_eval.workers.pool import available_cores

log = logging.getLogger("blindtrial")

# For each task and worker, where an agent gains nothing from having many lanes at once.
_SMALL_BATCHES = 25


def play_shared(
    draw: Draw,
    agent: Agent,
    lanes: Mapping[str, Sequence[int]],
    seed: int,
    show: Callable[[Sequence[float]], None],
    sharing: Sharing,
) -> dict[str, Outcome]:
    """Do what `play_locally` does."""
    workers = whole_number("workers", sharing.workers, 1, MAX_WORKERS)
    if workers == 1 and sharing.journal is None:
        return play_locally(draw, agent, lanes, seed, show, available_cores())
    given, params = sharing.agent, dict(sharing.agent.params)
    context = BatchContext.of(draw, given.code, agent, seed, given.digest())
    pickle_params(params)  # refuses those that could be neither sent nor kept
    journal = None if sharing.journal is None else _journal_in(sharing.journal, draw, context)
    done = {task: [*journal.find(Batch(params, {task: []}))] if journal else [] for task in lanes}
    missing = {
        task: set(lanes[task]).difference(*(entry.lanes[task] for entry in done[task]))
        for task in lanes
    }
    batches = []
    for task, own in missing.items():
        left, starts = sorted(own), batch_starts(len(own), _batches_per_task(agent, workers))
        batches += [Batch(params, {task: left[start : start + starts.step]}) for start in starts]
    for path in journal.damaged if journal and batches else ():
        log.warning("%s is damaged, so its lanes are played again.", path)

    def show_shares() -> None:
        show([1 - len(missing[task]) / len(lanes[task]) for task in lanes])

    def give_up(error: Exception) -> BatchResult:
        if isinstance(error, WorkerDiedError):
            raise AgentError(f"{agent.name} crashed: {error}.") from None
        raise error

    def play_here() -> Iterator[tuple[int, BatchResult]]:
        for i, batch in enumerate(batches):
            result = _play(draw, agent, batch.lanes, seed)
            if journal:
                journal.add(batch, result)
            yield i, result

    show_shares()
    with closing(BatchRunner(context, _play_in_worker, give_up, journal, workers)) as runner:
        for i, result in runner.play(batches) if min(workers, len(batches)) > 1 else play_here():
            [(task, played)] = batches[i].lanes.items()
            done[task].append(Entry(batches[i].lanes, result))
            missing[task].difference_update(played)
            show_shares()
    return {task: _join(draw, task, done[task], lanes[task]) for task in lanes}


def _journal_in(folder: str | os.PathLike[str], draw: Draw, context: BatchContext) -> Journal:
    """Each key has a file of its own, so that an evaluation need not read the others'."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = f"Cannot keep a journal in the folder {folder}: {error.strerror}."
        raise InputError(message) from error
    return Journal(draw, context, lambda key: Path(folder, f"{digest_of(key)}.journal"))


def _batches_per_task(agent: Agent, workers: int) -> int:
    if agent.form == "train":
        return MAX_LANES  # a lane that is played by itself needs no twin
    compiled = agent.is_reference and hasattr(agent.code, "_fusable")
    return workers * (_SMALL_BATCHES if compiled else 1)


def _play(draw: Draw, agent: Agent, lanes: LaneSet, seed: int) -> BatchResult:
    outcomes = play_locally(draw, agent, lanes, seed)
    return BatchResult({task: outcome.encode() for task, outcome in outcomes.items()})


def _play_in_worker(context: BatchContext, params: bytes, lanes: LaneSet) -> BatchResult:
    return _play(*context.load(params), lanes, context.agent_seed)


def _join(draw: Draw, task: str, entries: Sequence[Entry], lanes: Sequence[int]) -> Outcome:
    """The entries are in any order, and a journal's may hold other lanes too."""
    rules = draw.competition.task(task).rules(scored=draw.scored)
    parts = [(entry.result.outcomes or {})[task].decode(rules) for entry in entries]
    played = (lane for entry in entries for lane in entry.lanes[task])
    rows = {lane: row for row, lane in enumerate(played)}
    return join_outcomes(parts, [rows[lane] for lane in lanes])
