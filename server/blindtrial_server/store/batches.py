"""Lets requests that arrive together share a transaction.

A statement costs far more than a row, so a crowd is served many times quicker this way.
Nobody waits for company: a batch is whatever arrived while the one before it was at work.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from anyio import to_thread

from blindtrial_envs.errors import BlindtrialError
from blindtrial_server.errors import STORAGE_FAULTS

Item = TypeVar("Item")
Result = TypeVar("Result")

# A batch holds its locks for a fraction of a second, and its ids fit in one statement.
_MOST_ITEMS = 256


class _Waiting(NamedTuple):
    item: Any
    owner: Hashable
    answer: asyncio.Future[Any]


class Batches:
    def __init__(self, in_thread: Callable[..., Awaitable[Any]] = to_thread.run_sync) -> None:
        self._in_thread = in_thread
        self._waiting: dict[Hashable, list[_Waiting]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(
        self,
        key: Hashable,
        work: Callable[[list[Item]], Sequence[Result | Exception]],
        item: Item,
        owner: Hashable = None,
    ) -> Result:
        """Have `work`, which is the same for all who give this `key`, answer the item.

        It returns a result or an error for each item, in order. What it raises, all of them get.
        An `owner` has at most one item in a batch, so `work` may read all before it writes any.
        """
        if key not in self._waiting:
            self._waiting[key] = []
            self._tasks.add(task := asyncio.create_task(self._serve(key, work)))
            task.add_done_callback(self._tasks.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[key].append(_Waiting(item, object() if owner is None else owner, answer))
        if isinstance(result := await answer, Exception):
            raise result
        return cast(Result, result)

    async def _serve(self, key: Hashable, work: Callable[[list[Any]], Sequence[Any]]) -> None:
        while self._waiting[key]:
            batch: dict[Hashable, _Waiting] = {}
            later = []
            for one in self._waiting[key]:
                if one.owner in batch or len(batch) == _MOST_ITEMS:
                    later.append(one)
                else:
                    batch[one.owner] = one
            self._waiting[key] = later
            served = list(batch.values())
            try:
                results = await self._in_thread(work, [one.item for one in served])
            except Exception as error:
                if isinstance(error, STORAGE_FAULTS):  # or the queue would wait for it in turns
                    served, self._waiting[key] = served + self._waiting[key], []
                results = [error] * len(served)
            for one, result in zip(served, results, strict=True):
                if not one.answer.cancelled():
                    one.answer.set_result(result)
        del self._waiting[key]


def each(function: Callable[..., Result], *columns: Sequence[Any]) -> list[Result | Exception]:
    """Like `map`, but a refusal is its item's result, and so is an error among its arguments.

    The transaction goes on, so the function must refuse before it changes anything.
    """
    results: list[Result | Exception] = []
    for arguments in zip(*columns, strict=True):
        try:
            failed = next((own for own in arguments if isinstance(own, Exception)), None)
            results.append(failed or function(*arguments))
        except BlindtrialError as error:
            results.append(error)
    return results
