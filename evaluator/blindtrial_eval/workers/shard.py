"""The environments that one worker holds, and their recovery when it dies.

Most simulators cannot be copied, so every order is kept, and a new worker replays the trials under
way. An environment is blamed for a death only if it also kills a worker that it has to itself. One
that overran its time was watched doing so, and gets no second try.
"""

import pickle
import tempfile
from collections.abc import Collection, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.environments import CLOSE, RESET, WAIT, Layouts, Orders, Outcomes
from blindtrial_eval.workers import wire
from blindtrial_eval.workers.launch import Launch
from blindtrial_eval.workers.pool import pool
from blindtrial_eval.workers.worker import (
    Worker,
    WorkerLimits,
    WorkerLost,
    WorkersUnavailable,
    request,
)

_BUFFER_BYTES = 2**16
# Local training may never end. On a server, the limit on a run's action log bounds the history.
_MOST_LOCAL_HISTORY = 2**29
# In one step. Deaths that no environment repeats by itself are the platform's fault.
_MOST_UNEXPLAINED_DEATHS = 3
_DIVERGED = "its worker was lost, and the same seeds and actions then led to other observations"


class Shard:
    """`rows` are its places in the batch; within it they count from 0. `description` is JSON."""

    def __init__(
        self,
        launch: Launch,
        limits: WorkerLimits | None,
        description: Any,
        layouts: Layouts,
        rows: range,
    ) -> None:
        self._opening = request("open", description, len(rows))
        self.rows = slice(rows.start, rows.stop)
        self._launch, self._limits, self._layouts = launch, limits, layouts
        self._count = len(rows)
        self._history: IO[bytes] = tempfile.TemporaryFile(buffering=_BUFFER_BYTES)  # noqa: SIM115
        # For each living environment, where in the history it was built.
        self._born: dict[int, int] = {}
        self._kinds = self._request = b""
        self._latest = self._end = 0  # where the latest request starts and ends
        self._has_failed = self._interrupted = False
        self._worker: Worker | None = None
        self._take_worker(fresh=False)

    def _take_worker(self, *, fresh: bool) -> None:
        if self._worker:
            pool.discard(self._worker)
        size = wire.board_bytes(self._layouts, self._count)
        self._worker = worker = pool.take(self._launch, self._limits, size, fresh=fresh)
        if self._interrupted:
            raise WorkersUnavailable("The environments were closed.")
        self._board = wire.outcomes_on(worker.board, self._layouts, self._count)
        worker.send(self._opening)

    @property
    def _is_recording(self) -> bool:
        return self._limits is not None or self._latest < _MOST_LOCAL_HISTORY

    def send(self, orders: Orders) -> None:
        rows = self.rows
        self._kinds = kinds = orders.kinds[rows].tobytes()
        self._request = b""
        if kinds.count(WAIT) == len(kinds):
            return
        thetas = {
            place - rows.start: dict(theta)
            for place, theta in orders.thetas.items()
            if rows.start <= place < rows.stop
        }
        seeds = orders.seeds[rows][orders.kinds[rows] == RESET].tobytes() if RESET in kinds else b""
        self._request = request("play", kinds, orders.actions[rows].tobytes(), seeds, thetas)
        assert self._worker
        self._worker.send(self._request)
        self._latest, self._end = self._end, self._end + len(self._request)
        if self._is_recording:
            self._history.write(self._request)
        for place in thetas:
            self._born[place] = self._latest
        if CLOSE in kinds:
            self._born = {place: at for place, at in self._born.items() if kinds[place] != CLOSE}

    def receive(self, outcomes: Outcomes, before: Outcomes | None) -> dict[int, str]:
        """Fill in its rows, and return its faults. `before` are the outcomes of the last step."""
        faults: dict[int, str] = {}
        if self._request:
            try:
                faults = self._faults()
            except WorkerLost as lost:
                faults = self._recover(lost, before)
        arrays: tuple[Any, ...] = outcomes[:-1]
        for own, every in zip(self._board[:-1], arrays, strict=True):
            if every is not None:
                every[self.rows] = own
        for place in faults:
            self._born.pop(place, None)
            self._has_failed = True
        return {place + self.rows.start: why for place, why in faults.items()}

    def render(self, place: int) -> NDArray[np.uint8]:
        assert self._worker
        self._worker.send(request("render", place - self.rows.start))
        try:
            return wire.read_picture(self._worker.receive())
        except WorkerLost as lost:
            raise InputError(f"The environment failed as it was drawn: {lost}") from None

    def cpu_seconds(self) -> float:
        assert self._worker
        self._worker.send(request("cpu_seconds"))
        try:
            seconds = wire.read_json(self._worker.receive())
        except (WorkerLost, wire.ReplyError):  # the next step finds out, and recovers
            return 0.0
        return seconds if type(seconds) is float else 0.0

    def interrupt(self) -> None:
        """From another thread: make `receive` raise."""
        self._interrupted = True
        if self._worker:
            self._worker.kill()

    def close(self) -> None:
        if self._worker:
            (pool.discard if self._has_failed else pool.give_back)(self._worker)
        self._worker = None
        self._history.close()

    def _faults(self) -> dict[int, str]:
        assert self._worker
        try:
            return wire.read_faults(self._worker.receive(), self._count)
        except wire.ReplyError as error:
            raise self._worker.lost(str(error)) from None

    def _recover(self, lost: WorkerLost, before: Outcomes | None) -> dict[int, str]:
        """Bring every environment that can be through the latest step, in one new worker.

        They join it in groups that double, with those that have proved sound last. So even if
        they all crash at once, each is replayed only a few times.
        """
        if not self._is_recording:
            raise WorkersUnavailable(f"An environment failed, too late for a replay: {lost}")
        faults: dict[int, str] = {}
        waiting, unexplained = list(self._born), 0
        rebuilt: list[int] = []
        group: list[int] = []
        death: WorkerLost | None = lost
        while death or waiting:
            if death:
                alone = len(group) == 1 and not rebuilt
                waiting = [place for place in (*group, *waiting, *rebuilt) if place not in faults]
                suspect = group[0] if alone else death.place
                if suspect in waiting:
                    waiting.remove(suspect)
                    waiting.insert(0, suspect)
                if suspect in waiting and (alone or death.timed_out):
                    faults[waiting.pop(0)], unexplained = str(death), 0
                elif (unexplained := unexplained + 1) > _MOST_UNEXPLAINED_DEATHS:
                    raise WorkersUnavailable(f"An environment's workers keep dying: {death}")
                death, rebuilt = None, []
                self._take_worker(fresh=True)
            size = len(rebuilt) + 1
            group, waiting = waiting[:size], waiting[size:]
            try:
                self._replay(group, before, faults)
                rebuilt += group
            except WorkerLost as error:
                death = error
        self._history.seek(self._end)
        return faults

    def _replay(self, group: list[int], before: Outcomes | None, faults: dict[int, str]) -> None:
        assert self._worker
        for at, (_, kinds, actions, seeds, thetas) in self._requests_since(group):
            places = [place for place in group if self._born[place] <= at and place not in faults]
            if at == self._latest and before:
                faults |= dict.fromkeys(self._diverged(places, before), _DIVERGED)
                places = [place for place in places if place not in faults]
            self._worker.send(request("play", kinds, actions, seeds, thetas, places))
            faults |= self._faults()

    def _requests_since(self, group: Collection[int]) -> Iterator[tuple[int, Any]]:
        at = min((self._born[place] for place in group), default=self._latest)
        self._history.seek(at)
        while at <= self._latest:
            yield at, pickle.loads(wire.read_message(self._history))  # our own, never a worker's
            at = self._history.tell()

    def _diverged(self, places: list[int], before: Outcomes) -> Iterator[int]:
        shown, replayed = before.observations[self.rows], self._board.observations
        for place in places:
            row = slice(place, place + 1)
            if self._born[place] < self._latest and shown[row].tobytes() != replayed[row].tobytes():
                yield place
