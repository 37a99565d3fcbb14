"""Shares out the environment workers that remote runs may hold at once."""

from collections import Counter
from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

import psutil

K = TypeVar("K")

_BYTES_FOR_A_WORKER = 200 * 2**20


class Holder(NamedTuple):
    """A task's claim. An `idle` one loses little by leaving, and one that is `loading` cannot."""

    team_id: int
    workers: int
    used_at: float = 0.0
    idle: bool = False
    loading: bool = True


class WorkerBudget(Generic[K]):
    def __init__(self, limit: int | None) -> None:
        self.limit = limit or max(4, psutil.virtual_memory().total // _BYTES_FOR_A_WORKER)

    def must_leave(self, holders: Mapping[K, Holder], newcomer: Holder) -> list[K] | None:
        """The tasks that make room for the newcomer, or None if it has to wait.

        Idle tasks leave first, then those of teams that would still hold more than its own.
        """
        held: Counter[int] = Counter()
        for holder in holders.values():
            held[holder.team_id] += holder.workers
        excess = held.total() + min(newcomer.workers, self.limit) - self.limit
        wanted, leaving = held[newcomer.team_id] + newcomer.workers, []
        for key in sorted(holders, key=lambda key: (not holders[key].idle, holders[key].used_at)):
            team_id, workers, _, idle, loading = holders[key]
            if excess > 0 and (idle or (not loading and held[team_id] - workers >= wanted)):
                leaving.append(key)
                held[team_id] -= workers
                excess -= workers
        return None if excess > 0 else leaving
