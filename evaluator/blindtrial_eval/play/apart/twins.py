"""Checks that some of the lanes that are played together would act the same without the rest.

Two twins last. One has the last lane alone, since that lane acts after all others. The other has
one lane in 32, picked and ordered at random. Two more split all lanes between them, until
they have used a little time. The agent cannot know which lanes are picked.
"""

import logging
import random
import sys
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import AgentError
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.apart.copies import (
    STUCK_SECONDS,
    Copy,
    blames_the_fork,
    differing,
    stuck_message,
)
from blindtrial_eval.play.apart.history import History, Rows
from blindtrial_eval.play.apart.inside import Report
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import is_shortage
from blindtrial_eval.protocol.task import Task

log = logging.getLogger("blindtrial")

# For the brief twins of all tasks together.
_BRIEF_CPU_SECONDS = 0.1
_BRIEF_PATIENCE = 3.0
_MOST_IN_A_GROUP = 16
_BYTES_STORED_AT_ONCE = 2**16
_SECONDS_BETWEEN_CHECKS = 0.1
_SECONDS_BETWEEN_FINAL_CHECKS = 0.02
# An action that is sent cannot be taken back, so it waits for the twins. Only where steps are so
# quick that waiting would be much of their time do the twins follow behind, after the first steps.
_STEPS_ALWAYS_AWAITED = 1000
_LANE_STEPS_AWAITED = 250_000
_QUICK_STEP_SECONDS = 0.002
_STEP_PER_WAIT = 15

_chance = random.SystemRandom()


class SharingError(Exception):
    """A twin acted otherwise than its lane did among the others. The message says where."""


class _Twin:
    def __init__(self, copy: Copy, columns: Sequence[int], *, brief: bool, forked: bool) -> None:
        self.copy = copy
        self.columns = np.array(columns)
        self.brief = brief
        self.forked = forked
        self.shown = 0
        self.played: Sequence[NDArray[Any]] | None = None  # at the steps that it has not answered
        self.awaited: tuple[int, int] | None = 0, 0  # the steps that it has not yet answered

    def part_of(self, rows: Rows) -> list[NDArray[Any]]:
        return [rows[name].take(self.columns, 1) for name in ("actions", "forfeited", "flags")]


class Twins:
    """The twins of one of a run's `tasks`. Its actions are `final` if they go to a server.

    Call `before` and `after` around each of the agent's turns. Either may raise `SharingError`.
    """

    def __init__(
        self,
        template: Template,
        history: History,
        task: Task,
        seeds: Sequence[int],
        *,
        tasks: int,
        final: bool,
    ) -> None:
        self._template = template
        self._history = history
        self._task = task
        self._seeds = seeds
        self._final = final
        self._tasks = tasks
        self._always_awaited = min(_STEPS_ALWAYS_AWAITED, _LANE_STEPS_AWAITED // len(seeds))
        self._step_seconds = self._wait_seconds = 0.0
        self._began = self._last_step = time.monotonic()
        self._next_check = 0.0
        self._awaiting = final
        self._finished = self._excused = False
        *others, last = columns = list(range(len(history.lanes)))
        if len(seeds) < 16:  # a second twin would add too much work
            self._twins = [self._start([_chance.choice(columns[1:] or columns)])]
        else:
            self._twins = [self._start([last]), self._start(self._group(others))]
        _chance.shuffle(columns)
        for half in (columns[::2], columns[1::2]) if others and template.forks else ():
            self._twins.append(self._start(half, _BRIEF_CPU_SECONDS / 2 / tasks))

    def before(self, step: Step) -> None:
        history = self._history
        if not history.room:
            self._empty_buffer()
        history.add(step)
        self._finished = step.flags.item(0) >= DONE and bool(step.flags.min() >= DONE)
        if self._awaiting:
            for twin in self._twins:
                if twin.awaited is None:
                    self._show(twin, answered=False)  # it thinks while the agent does

    def after(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        self._history.answer(actions, forfeits)
        now = time.monotonic()
        if self._awaiting or self._finished or forfeits:
            self._check(wait=True)
        elif now > self._next_check and not self._final:
            self._check(wait=False)
        if self._final:
            self._pace(now)

    def keep_up(self) -> None:
        """A little of the work that `before` would otherwise do at once. It may raise too."""
        if not self._history.room:
            self._empty_buffer()
        elif time.monotonic() > self._next_check:
            self._check(wait=False)
        elif self._history.unstored_bytes > _BYTES_STORED_AT_ONCE:
            self._history.store()

    def _empty_buffer(self) -> None:
        self._check(wait=not self._history.store())
        self._history.clear_buffer()

    def _pace(self, checked_from: float) -> None:
        """Decide whether the next action can afford to wait for the twins."""
        now = time.monotonic()
        self._step_seconds += 0.02 * (checked_from - self._last_step - self._step_seconds)
        self._last_step = now
        if self._awaiting:
            self._wait_seconds += 0.02 * (now - checked_from - self._wait_seconds)
        else:
            self._wait_seconds *= 0.999  # so that it tries again some time
        quick = max(_QUICK_STEP_SECONDS, _STEP_PER_WAIT * self._wait_seconds) * self._tasks
        self._awaiting = self._history.length < self._always_awaited or self._step_seconds > quick

    def close(self) -> None:
        for twin in self._twins:
            twin.copy.link.close()

    def _group(self, columns: Sequence[int]) -> list[int]:
        size = min(max(1, len(self._seeds) // 32), _MOST_IN_A_GROUP, len(columns))
        return _chance.sample(columns, size)

    def _start(self, columns: Sequence[int], cpu_seconds: float | None = None) -> _Twin:
        lanes = [self._history.lanes[column] for column in columns]
        copy = Copy(
            self._template, self._task, self._seeds, lanes, muted=True, cpu_seconds=cpu_seconds
        )
        return _Twin(copy, columns, brief=cpu_seconds is not None, forked=self._template.forks)

    def _check(self, *, wait: bool) -> None:
        """Compare what the twins have answered, and show them what has happened since."""
        if (now := time.monotonic()) > self._next_check or not wait or self._finished:
            self._cover_the_slowest()
            pause = _SECONDS_BETWEEN_FINAL_CHECKS if self._final else _SECONDS_BETWEEN_CHECKS
            self._next_check = now + min(pause, now - self._began)
        while True:
            for twin in list(self._twins):
                if twin.awaited and (wait or twin.copy.link.ready(0)):
                    self._compare(twin)
                if twin.awaited is None and twin.shown < self._history.length:
                    self._show(twin)
            if not (wait and any(twin.awaited for twin in self._twins)):
                return

    def _cover_the_slowest(self) -> None:
        """The lanes that outlast the solitary twins' could learn from all that have finished."""
        history = self._history
        if self._excused or not history.whole:
            return
        ends = history.steps_played()
        alone = [
            twin.columns[0] for twin in self._twins if not twin.brief and len(twin.columns) == 1
        ]
        # A new twin starts from step 0, which is not worth it for the last few steps.
        if ends.max() > 1.1 * ends[alone].max(initial=0):
            slowest = np.flatnonzero(ends == ends.max()).tolist()
            self._twins.append(self._start([_chance.choice(slowest)]))

    def _show(self, twin: _Twin, *, answered: bool = True) -> None:
        # A brief twin's time may run out, and its last question then goes unanswered.
        most = max(8, 2 * twin.shown) if twin.brief else None
        start, rows = self._history.read(twin.shown, most)
        twin.copy.show(rows, twin.columns)
        twin.played = twin.part_of(rows) if answered else None
        twin.awaited, twin.shown = (start, len(rows)), start + len(rows)

    def _compare(self, twin: _Twin) -> None:
        assert twin.awaited
        (start, count), twin.awaited = twin.awaited, None
        patience = STUCK_SECONDS + 2 * (time.monotonic() - self._began)
        if twin.forked and not twin.copy.link.ready(_BRIEF_PATIENCE if twin.brief else patience):
            if twin.brief or self._replace_forks():
                return self._retire(twin)
            raise AgentError(stuck_message(self._template.agent))
        actions, report = twin.copy.answer()
        if report and report.error:
            return self._note_end(twin, report)
        if not count:
            return None
        played, forfeited, flags = twin.played or twin.part_of(self._history.read(start, count)[1])
        if report or played.tobytes() != actions.tobytes() or forfeited.any():
            lost = np.zeros_like(forfeited)
            for fault in report.faults if report else ():
                lost[fault.seq - start, fault.lanes] = True
            wrong = np.where(lost | forfeited, lost != forfeited, differing(played, actions, flags))
            if wrong.any():
                if report and self._is_excused(twin, report):
                    return self._retire(twin)
                row, column = np.argwhere(wrong)[0]
                self._accuse(twin.copy.lanes[column], start + row)
        return None

    def _note_end(self, twin: _Twin, report: Report) -> None:
        if not (twin.brief or self._is_excused(twin, report)):
            self._accuse(twin.copy.lanes[0], twin.shown)
        self._retire(twin)

    def _is_excused(self, twin: _Twin, report: Report) -> bool:
        """Whether the twin failed for another reason than being alone."""
        if twin.forked and blames_the_fork(report) and self._replace_forks():
            return True
        error = report.cause or report.error
        # With an earlier run undone, a twin may stop where that run did.
        exits = report.holds(SystemExit) and self._template.undid_leftovers
        # Lanes that were apart would lack the same connection, and all be lost.
        cut_off = twin.forked and report.holds(OSError)
        if exits or cut_off or report.holds(KeyboardInterrupt) or (error and is_shortage(error)):
            log.warning(
                "A twin of %s failed, so fewer lanes are checked.", self._template.agent.name
            )
            self._excused = True
            return True
        return False

    def _replace_forks(self) -> bool:
        """Give the lasting twins new interpreters, if the agent can be sent to one."""
        self._template.stop_forking()
        if self._template.forks:
            return False
        for twin in list(self._twins):
            self._retire(twin)
            if not twin.brief and self._history.whole:
                self._twins.append(self._start(twin.columns.tolist()))
        return True

    def _retire(self, twin: _Twin) -> None:
        if twin in self._twins:
            self._twins.remove(twin)
        twin.copy.link.close()
        twin.awaited, twin.shown = None, sys.maxsize

    def _accuse(self, lane: int, seq: int) -> NoReturn:
        raise SharingError(f"at step {seq} of task {self._task.name}, lane {lane}")
