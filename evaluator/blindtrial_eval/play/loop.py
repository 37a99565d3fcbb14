"""The one loop that plays agents through lanes, local or remote."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces import Buffer
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.players import Player

if TYPE_CHECKING:
    from blindtrial_envs.engine.lanes import Lanes

log = logging.getLogger("blindtrial")

_WATCH_SECONDS = 0.1
_FAULTS_SHOWN = 3


class Stepper(Protocol):
    """A task's lanes. The first `receive` gives step 0; each later one answers a `send`."""

    @property
    def progress(self) -> float: ...

    def send(self, actions: Buffer, forfeits: Sequence[int]) -> None: ...

    def receive(self) -> Step: ...


class LocalStepper:
    def __init__(self, lanes: "Lanes") -> None:
        self.lanes = lanes
        self._step = lanes.start()

    @property
    def progress(self) -> float:
        return self.lanes.progress

    def send(self, actions: Buffer, forfeits: Sequence[int]) -> None:
        self._step = self.lanes.step(actions, forfeits)

    def receive(self) -> Step:
        return self._step


@dataclass
class Seat:
    """A player at a task's lanes."""

    player: Player
    stepper: Stepper
    finished: bool = False
    faults_shown: int = 0

    def take_turn(self) -> None:
        player, stepper = self.player, self.stepper
        step = stepper.receive()
        # DONE is the highest bit, so this asks whether every lane has it: the first, then all.
        finished = step.flags.item(0) >= DONE and bool(step.flags.min() >= DONE)
        actions, forfeits = player.act(step)
        if player.faults:
            self._show_faults()
        if not finished:
            stepper.send(actions, forfeits)
            player.between_turns()
        self.finished = finished

    def _show_faults(self) -> None:
        for fault in self.player.faults:
            self.faults_shown += 1
            if self.faults_shown <= _FAULTS_SHOWN:
                traced = self.faults_shown == 1 and not isinstance(fault.error, ActionError)
                log.warning("Forfeited %s", fault, exc_info=fault.error if traced else None)
            elif self.faults_shown == _FAULTS_SHOWN + 1:
                log.warning("More lanes of task %s are being forfeited.", fault.task)
        self.player.faults.clear()


def play(seats: Sequence[Seat], watch: Callable[[], None] = lambda: None) -> None:
    """Play until every lane has finished, calling `watch` between rounds now and then.

    Seats take turns in one thread: agents need no locks, and the round trips of remote tasks
    still overlap, because each sends before the next receives.
    """
    watched, playing = 0.0, [seat for seat in seats if not seat.finished]
    try:
        while playing:
            if (now := time.monotonic()) - watched > _WATCH_SECONDS:
                watch()
                watched = now
            for seat in playing:
                seat.take_turn()
                if seat.finished:
                    playing = [other for other in playing if other is not seat]
        watch()
    finally:
        for seat in seats:
            seat.player.close()
