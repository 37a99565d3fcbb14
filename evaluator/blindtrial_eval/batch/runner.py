"""Hands batches to an executor, and adds each result to the journal as it arrives."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field

from blindtrial_envs.errors import AgentError
from blindtrial_eval.batch.batches import Batch, BatchResult, LaneSet
from blindtrial_eval.batch.context import BatchContext, pickle_params, warm_up
from blindtrial_eval.batch.journal import Journal
from blindtrial_eval.batch.pool import ProcessPool, WorkerDiedError


@dataclass
class BatchRunner:
    """`play_batch` runs in a worker. `on_error` makes a result of what it raised, or raises.

    Without an `executor`, up to `workers` processes start once there is something to play.
    """

    context: BatchContext
    play_batch: Callable[[BatchContext, bytes, LaneSet], BatchResult]
    on_error: Callable[[Exception], BatchResult]
    journal: Journal | None
    workers: int
    executor: Executor | None = None
    _pool: ProcessPool | None = field(default=None, init=False)
    _warm: bool = field(default=False, init=False)

    def play(self, batches: Sequence[Batch]) -> Generator[tuple[int, BatchResult], None, None]:
        """Yield each batch's index and result, in the order in which they finish."""
        if not batches:
            return
        if self.executor is None:
            workers = min(self.workers, len(batches))
            self.executor = self._pool = ProcessPool(workers, self.play_batch.__module__)
        params = [pickle_params(batch.params) for batch in batches]
        self._warm_up(self.executor, dict.fromkeys(params))
        futures = {
            self.executor.submit(self.play_batch, self.context, params[i], batch.lanes): i
            for i, batch in enumerate(batches)
        }
        try:
            for future in as_completed(futures):
                try:
                    result = future.result()
                except Exception as error:
                    result = self.on_error(error)
                if self.journal:
                    self.journal.add(batches[futures[future]], result)
                yield futures[future], result
        finally:
            for future in futures:
                future.cancel()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _warm_up(self, executor: Executor, candidates: Iterable[bytes]) -> None:
        """The first agent that can be built does the compiling. Its batch reports any failure."""
        for params in candidates:
            if self._warm:
                break
            with suppress(AgentError):
                with suppress(WorkerDiedError):
                    executor.submit(warm_up, self.context, params).result()
                self._warm = True
