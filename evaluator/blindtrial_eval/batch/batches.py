"""Plays the lanes of an evaluation in batches, for workers to share and a journal to keep."""

import math
import os
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle

from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.fingerprint import fingerprint
from blindtrial_eval.batch.journal import Batch, LaneJournal
from blindtrial_eval.batch.pool import MAX_WORKERS, ProcessPool, WorkerDiedError
from blindtrial_eval.batch.setting import Setting, load, warm_up
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.play.local import join_lanes, play_locally
from blindtrial_eval.play.result import Outcome
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import MAX_LANES

# For each task and worker, where an agent gains nothing from having many lanes at once.
_SMALL_BATCHES = 25


@dataclass(frozen=True)
class Sharing:
    """`agent` is as the user gave it, before its `params` were bound."""

    agent: Any
    params: Mapping[str, Any]
    workers: int
    journal: str | os.PathLike[str] | None


class _Job(NamedTuple):
    task: str
    lanes: list[int]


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
        return play_locally(draw, agent, lanes, seed, show)
    setting = Setting.of(draw.competition, sharing.agent, agent, seed)
    params = dict(sorted(sharing.params.items()))
    try:
        sent = cloudpickle.dumps(params)
    except (pickle.PickleError, TypeError) as error:
        raise InputError(f"The parameters cannot be sent to a worker or kept: {error}.") from error
    identity = [setting.code.digest, fingerprint(params).digest, seed]
    journal = None if sharing.journal is None else LaneJournal(sharing.journal, draw, identity)
    batches = {task: journal.read(task) if journal else [] for task in lanes}
    missing = {
        task: set(lanes[task]).difference(*(batch.lanes for batch in batches[task]))
        for task in lanes
    }

    def show_shares() -> None:
        show([1 - len(missing[task]) / len(lanes[task]) for task in lanes])

    show_shares()
    jobs = _plan(missing, _batches(agent, workers))
    if min(workers, len(jobs)) > 1:
        played = _play_in_workers(jobs, draw, setting, sent, workers)
    else:
        played = ((job, _play(job, draw, agent, seed)) for job in jobs)
    with closing(played):
        for job, outcome in played:
            batches[job.task].append(Batch(job.lanes, outcome))
            if journal:
                journal.add(job.task, batches[job.task][-1])
            missing[job.task].difference_update(job.lanes)
            show_shares()
    return {task: _join(batches[task], lanes[task]) for task in lanes}


def _batches(agent: Agent, workers: int) -> int:
    if agent.form == "train":
        return MAX_LANES  # a lane that is played by itself needs no twin
    return workers * (
        _SMALL_BATCHES if agent.is_reference and hasattr(agent.code, "_fusable") else 1
    )


def _plan(missing: Mapping[str, set[int]], batches: int) -> list[_Job]:
    jobs = []
    for task, own in missing.items():
        lanes, size = sorted(own), max(1, math.ceil(len(own) / batches))
        jobs += [_Job(task, lanes[i : i + size]) for i in range(0, len(lanes), size)]
    return jobs


def _play(job: _Job, draw: Draw, agent: Agent, seed: int) -> Outcome:
    return play_locally(draw, agent, {job.task: job.lanes}, seed)[job.task]


def _play_in_workers(
    jobs: Sequence[_Job], draw: Draw, setting: Setting, params: bytes, workers: int
) -> Generator[tuple[_Job, Outcome], None, None]:
    pool = ProcessPool(min(workers, len(jobs)), preload=__name__)
    try:
        pool.submit(warm_up, setting, params).result()
        drawn = draw.secret, draw.stage, draw.seed
        futures = {pool.submit(_work, job, drawn, setting, params): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except WorkerDiedError as error:
        raise AgentError(f"{setting.name} crashed: {error}.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _work(job: _Job, drawn: tuple[Any, ...], setting: Setting, params: bytes) -> Outcome:
    competition, agent = load(setting)
    bound = as_agent(agent.make, pickle.loads(params), agent.name)
    return _play(job, Draw(competition, *drawn), bound, setting.seed)


def _join(batches: Sequence[Batch], lanes: Sequence[int]) -> Outcome:
    places = {lane: (own.outcome, i) for own in batches for i, lane in enumerate(own.lanes)}
    return join_lanes([places[lane] for lane in lanes])
