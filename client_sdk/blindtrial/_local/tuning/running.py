"""Hands candidates to an executor, and notes each result in the journal as it arrives."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import suppress
from typing import Any

import cloudpickle

from blindtrial._local.tuning import jobs
from blindtrial._local.tuning.jobs import Report
from blindtrial._local.tuning.journal import Journal
from blindtrial._local.tuning.split import LaneSet
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.pool import ProcessPool, WorkerDiedError
from blindtrial_eval.batch.setting import Setting, warm_up


class Runner:
    """Without an `executor` it starts its own workers, once there is something to play."""

    def __init__(
        self, setting: Setting, journal: Journal | None, executor: Executor | None, workers: int
    ) -> None:
        self._setting = setting
        self._journal = journal
        self._executor = executor
        self._workers = workers
        self._pool: ProcessPool | None = None
        self._warm = False

    def recall(self, params: dict[str, Any], lanes: LaneSet) -> Report | None:
        return self._journal.find(params, lanes) if self._journal else None

    def play(
        self, tried: Sequence[dict[str, Any]], lanes: LaneSet, show: Callable[[float], None]
    ) -> list[Report]:
        """Return each candidate's report. `show` is given the share that has finished."""
        reports = {i: own for i, params in enumerate(tried) if (own := self.recall(params, lanes))}
        waiting = {i: cloudpickle.dumps(tried[i]) for i in range(len(tried)) if i not in reports}
        show(len(reports) / len(tried))
        if waiting:
            executor = self._ready(list(waiting.values()))
            futures = {
                executor.submit(jobs.play_candidate, self._setting, params, lanes): i
                for i, params in waiting.items()
            }
            try:
                for future in as_completed(futures):
                    i = futures[future]
                    reports[i] = _report_of(future.result)
                    if self._journal:
                        self._journal.add(tried[i], lanes, reports[i])
                    show(len(reports) / len(tried))
            finally:
                for future in futures:
                    future.cancel()
        return [reports[i] for i in range(len(tried))]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _ready(self, waiting: Sequence[bytes]) -> Executor:
        if self._executor is None:
            workers = min(self._workers, len(waiting))
            self._executor = self._pool = ProcessPool(workers, preload=jobs.__name__)
        # The first candidate that can be built does the compiling.
        for params in waiting:
            if self._warm:
                break
            with suppress(AgentError):
                with suppress(WorkerDiedError):
                    self._executor.submit(warm_up, self._setting, params).result()
                self._warm = True
        return self._executor


def _report_of(result: Callable[[], Report]) -> Report:
    try:
        return result()
    except (InputError, BrokenExecutor):
        raise  # no candidate would fare better
    except Exception as error:
        died = isinstance(error, WorkerDiedError)
        return Report(None, f"It crashed: {error}." if died else f"It crashed: {error!r}")
