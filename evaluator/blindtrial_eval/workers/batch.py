"""A batch of environments that is spread over workers, which all step at once."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.bare import BareEnvironments
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.environments import Layouts, Orders, Outcomes
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.parameters import Theta
from blindtrial_eval.workers import wire
from blindtrial_eval.workers.launch import Launch
from blindtrial_eval.workers.pool import pool
from blindtrial_eval.workers.shard import Shard
from blindtrial_eval.workers.worker import WorkerLimits, WorkerLost, WorkersUnavailable, request


class _OwnShard:
    """The first places of a batch. It plays them when asked for them, while the workers play."""

    def __init__(self, recipe: Recipe, description: Description, rows: range) -> None:
        self.rows = slice(rows.stop)
        self._bare = BareEnvironments(recipe, description, len(rows), None)
        self.render, self.close = self._bare.render, self._bare.close
        self.cpu_seconds = self._bare.cpu_seconds

    def send(self, orders: Orders) -> None:
        self._orders = orders._replace(kinds=orders.kinds[self.rows])

    def receive(self, outcomes: Outcomes, before: Outcomes | None) -> dict[int, str]:
        own: list[Any] = [None if every is None else every[self.rows] for every in outcomes[:-1]]
        return self._bare.fill(self._orders, Outcomes._make([*own, {}]))

    def interrupt(self) -> None:
        """A step in this process cannot be cut short."""


class WorkerEnvironments:
    """Another thread may `close` it in the middle of a step, which then raises.

    With `joins_in`, this process is one of the `workers`, which saves waiting to be woken.
    """

    def __init__(
        self,
        launch: Launch,
        limits: WorkerLimits | None,
        recipe: Recipe,
        description: Description,
        count: int,
        workers: int,
        *,
        joins_in: bool = False,
    ) -> None:
        self._layouts, self._count = Layouts.of(recipe, description), count
        self._before: Outcomes | None = None
        self._in_use = threading.Lock()
        self._closed = False
        self._shards: list[Shard | _OwnShard] = []
        self._release = weakref.finalize(self, _close_all, self._shards)
        written = description.to_json()
        shares = [
            range(*ends) for ends in pairwise(count * n // workers for n in range(workers + 1))
        ]
        with self._using():
            if joins_in:
                self._shards.append(_OwnShard(recipe, description, shares.pop(0)))
            for rows in shares:
                self._shards.append(Shard(launch, limits, written, self._layouts, rows))

    def play(self, orders: Orders) -> Outcomes:
        with self._using():
            for shard in self._shards:
                shard.send(orders)
            outcomes = self._layouts.outcomes(self._count, np.zeros)
            for shard in self._shards:
                outcomes.faults.update(shard.receive(outcomes, self._before))
        self._before = outcomes
        return outcomes

    def render(self, place: int) -> NDArray[np.uint8]:
        with self._using():
            return next(shard for shard in self._shards if place < shard.rows.stop).render(place)

    def cpu_seconds(self) -> float:
        with self._using():
            return sum(shard.cpu_seconds() for shard in self._shards)

    def close(self) -> None:
        self._closed = True
        if self._in_use.acquire(blocking=False):
            self._release()
            self._in_use.release()
        else:
            for shard in self._shards:
                shard.interrupt()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._in_use:
                if self._closed:
                    raise WorkersUnavailable("The environments were closed.")
                yield
        except BaseException:
            self._closed = True  # a step that was cut off cannot be taken up again
            raise
        finally:
            if self._closed:
                self.close()


def describe_in_worker(
    launch: Launch, limits: WorkerLimits | None, recipe: Recipe, thetas: Sequence[Theta]
) -> list[Description]:
    worker, described = pool.take(launch, limits, 0), []
    try:
        for theta in thetas:
            worker.send(request("describe", dict(theta)))
            described.append(Description.from_json(wire.read_json(worker.receive())))
    except (WorkerLost, wire.ReplyError) as error:
        worker.kill()
        raise recipe.cannot_play(theta, str(error).partition("\n")[0]) from None
    except WorkersUnavailable as error:
        if recipe.runtime is None:
            raise
        raise InputError(f"{recipe.name} cannot be played in its runtime. {error}") from error
    finally:
        pool.give_back(worker)
    return described


def _close_all(shards: Sequence[Shard | _OwnShard]) -> None:
    for shard in shards:
        shard.close()
