"""Checks that some of the lanes that are played together would act the same without the rest.

Two twins last the whole run. One has the last lane alone, since that lane acts after all others.
The other has one lane in 32, picked and ordered at random. Two *brief* twins split all lanes
between them, and check only the start of the run. The agent cannot know which lanes are picked.
"""

import logging
import random
import sys
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.apart.copies import (
    STUCK_SECONDS,
    Copy,
    differing,
    may_be_the_forks_fault,
    stuck_error,
)
from blindtrial_eval.play.apart.history import History, Rows
from blindtrial_eval.play.apart.inside import Report
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import Player, is_shortage
from blindtrial_eval.protocol.task import Task

log = logging.getLogger("blindtrial")

# Brief twins end at either limit. The CPU time is for those of all tasks together.
_BRIEF_CPU_SECONDS, _BRIEF_LANE_STEPS = 0.1, 500_000
_BRIEF_PATIENCE = 3.0
_MOST_IN_A_GROUP = 16
_STEPS_STORED_AT_ONCE = 4
_SECONDS_BETWEEN_CHECKS, _SECONDS_BETWEEN_FINAL_CHECKS = 0.06, 0.02
# An action that is sent cannot be taken back, so it waits for the twins. Only where steps are so
# quick that waiting would be much of their time do the twins follow behind: those with many lanes
# at once, and the others after the first steps.
_STEPS_ALWAYS_AWAITED = 1000
_LANE_STEPS_AWAITED = 250_000
_MOST_LANES_ALWAYS_AWAITED = 64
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
        self.shown = 0  # how many steps it has been sent
        # The first and the number of the steps that it has yet to answer. (0, 0) is its set-up.
        self.asked: tuple[int, int] | None = 0, 0
        self.played: Sequence[NDArray[Any]] | None = None  # what its lanes did at those steps

    def part_of(self, rows: Rows) -> list[NDArray[Any]]:
        return [rows[name][:, self.columns] for name in ("actions", "forfeited", "flags")]


class Twins:
    """The twins of one of a run's `tasks`. Its actions are `final` if they go to a server.

    `act_beside` and `keep_up` raise `SharingError`.
    """

    def __init__(
        self,
        template: Template,
        history: History,
        task: Task,
        seeds: Sequence[int],
        tasks: int,
        final: bool,
    ) -> None:
        self._template = template
        self._history = history
        self._task = task
        self._seeds = seeds
        self._final = final
        self._tasks = tasks
        self._first_steps = min(_STEPS_ALWAYS_AWAITED, _LANE_STEPS_AWAITED // len(seeds))
        self._step_seconds = self._wait_seconds = 0.0  # running means
        self._began = self._last_step = time.monotonic()
        self._next_check = 0.0
        # Each action waits for the twins that have at most this many lanes.
        self._awaited_lanes = _MOST_LANES_ALWAYS_AWAITED if final else 0
        self._some_failed = False
        *others, last = columns = list(range(len(history.lanes)))
        if len(seeds) < 16:  # a second twin would add too much work
            self._twins = [self._start([_chance.choice(columns[1:] or columns)])]
        else:
            size = min(max(1, len(seeds) // 32), _MOST_IN_A_GROUP, len(others))
            self._twins = [self._start([last]), self._start(_chance.sample(others, size))]
        _chance.shuffle(columns)
        for half in (columns[::2], columns[1::2]) if others and template.forks else ():
            self._twins.append(self._start(half, _BRIEF_CPU_SECONDS / 2 / tasks))

    def act_beside(self, player: Player, step: Step) -> tuple[NDArray[Any], list[int]]:
        """Take the player's turn, and check it now or later."""
        history, awaited_lanes = self._history, self._awaited_lanes
        if history.length == history.full_at:
            self._empty_buffer()
        history.add(step)
        finished = step.flags.item(0) >= DONE and step.flags.min() >= DONE
        if awaited_lanes:
            for twin in list(self._twins):
                if twin.asked is None and len(twin.columns) <= awaited_lanes:
                    self._show(twin)  # it thinks while the agent does
        actions, forfeits = answer = player.act(step)
        history.answer(actions, forfeits)
        if finished or forfeits:
            self._cover_the_slowest()
            self._check(sys.maxsize)
        elif awaited_lanes:
            began = time.monotonic()
            self._check(awaited_lanes, others=False)
            self._wait_seconds += 0.02 * (time.monotonic() - began - self._wait_seconds)
        elif not self._final and time.monotonic() > self._next_check:
            self._check_without_waiting()
        return answer

    def keep_up(self) -> None:
        """While the server plays a step: check, and decide whether the next action can wait."""
        now, history = time.monotonic(), self._history
        self._step_seconds += 0.02 * (now - self._last_step - self._step_seconds)
        self._last_step = now
        if not self._awaited_lanes:
            self._wait_seconds *= 0.999  # so that it tries again some time
        quick = max(_QUICK_STEP_SECONDS, _STEP_PER_WAIT * self._wait_seconds) * self._tasks
        if self._step_seconds - bool(self._awaited_lanes) * self._wait_seconds > quick:
            self._awaited_lanes = sys.maxsize
        else:
            self._awaited_lanes = _MOST_LANES_ALWAYS_AWAITED * (history.length < self._first_steps)
        if history.length == history.full_at:
            self._empty_buffer()
        elif now > self._next_check:
            self._check_without_waiting()
        elif history.length % _STEPS_STORED_AT_ONCE == 0:
            history.store()  # a whole buffer would take longer than the server's step

    def close(self) -> None:
        for twin in self._twins:
            twin.copy.link.close()

    def _start(self, columns: Sequence[int], cpu_seconds: float | None = None) -> _Twin:
        lanes = [self._history.lanes[column] for column in columns]
        copy = Copy(self._template, self._task, self._seeds, lanes, cpu_seconds=cpu_seconds)
        return _Twin(copy, columns, brief=cpu_seconds is not None, forked=self._template.forks)

    def _empty_buffer(self) -> None:
        if self._history.store():
            self._check_without_waiting()
        else:  # these rows are about to be lost
            self._check(sys.maxsize)
        self._history.clear_buffer()

    def _check_without_waiting(self) -> None:
        now = time.monotonic()
        pause = _SECONDS_BETWEEN_FINAL_CHECKS if self._final else _SECONDS_BETWEEN_CHECKS
        self._next_check = now + min(pause, now - self._began)
        self._cover_the_slowest()
        self._check(0)

    def _check(self, awaited_lanes: int, *, others: bool = True) -> None:
        """Compare what twins have answered, and show them what has happened since.

        Those with at most `awaited_lanes` lanes are waited for, until they have answered it all.
        """
        while True:
            for twin in list(self._twins):
                if (wait := len(twin.columns) <= awaited_lanes) or others:
                    if twin.asked and (wait or twin.copy.link.ready(0)):
                        self._compare(twin)
                    if twin.asked is None and twin.shown < self._history.length:
                        self._show(twin, answered=True)
            if not any(twin.asked and len(twin.columns) <= awaited_lanes for twin in self._twins):
                return

    def _cover_the_slowest(self) -> None:
        """Give a twin to a lane that outlasts the twinned ones: it could learn from them all."""
        history = self._history
        if self._some_failed or not history.whole:
            return
        ends = history.steps_played()
        alone = [
            twin.columns[0] for twin in self._twins if not twin.brief and len(twin.columns) == 1
        ]
        # A new twin starts from step 0, which is not worth it for the last few steps.
        if ends.max() > 1.1 * ends[alone].max(initial=0):
            slowest = np.flatnonzero(ends == ends.max()).tolist()
            self._twins.append(self._start([_chance.choice(slowest)]))

    def _show(self, twin: _Twin, *, answered: bool = False) -> None:
        """Send the twin its next steps. `answered` says that the agent has acted on the latest."""
        if twin.brief and twin.shown * len(self._seeds) > _BRIEF_LANE_STEPS:
            return self._retire(twin)
        # A brief twin's time may run out, and the steps that it was last sent are then unchecked.
        most = max(8, 2 * twin.shown) if twin.brief else None
        start, rows = self._history.read(twin.shown, most)
        twin.copy.show(rows, twin.columns)
        twin.played = twin.part_of(rows) if answered else None
        twin.asked, twin.shown = (start, len(rows)), start + len(rows)

    def _compare(self, twin: _Twin) -> None:
        assert twin.asked
        (start, count), twin.asked = twin.asked, None
        patience = STUCK_SECONDS + 2 * (time.monotonic() - self._began)
        if twin.forked and not twin.copy.link.ready(_BRIEF_PATIENCE if twin.brief else patience):
            if twin.brief or self._replace_forks():
                return self._retire(twin)
            raise stuck_error(self._template.agent)
        data, report = twin.copy.answer()
        if report and report.error:
            if twin.brief or self._is_excused(twin, report):
                return self._retire(twin)
            self._accuse(twin.copy.lanes[0], twin.shown)
        if not count:
            return None
        played, forfeited, flags = twin.played or twin.part_of(self._history.read(start, count)[1])
        if not report and played.tobytes() == data and not forfeited.any():
            return None
        lost = np.zeros_like(forfeited)
        for fault in report.faults if report else ():
            lost[fault.seq - start, fault.lanes] = True
        differs = differing(played, twin.copy.actions(data), flags)
        if (wrong := np.where(lost | forfeited, lost != forfeited, differs)).any():
            if report and self._is_excused(twin, report):
                return self._retire(twin)
            row, column = np.argwhere(wrong)[0]
            self._accuse(twin.copy.lanes[column], start + row)

    def _is_excused(self, twin: _Twin, report: Report) -> bool:
        """Whether the twin failed for another reason than being alone."""
        if twin.forked and may_be_the_forks_fault(report) and self._replace_forks():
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
            self._some_failed = True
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
        twin.asked, twin.shown = None, sys.maxsize

    def _accuse(self, lane: int, seq: int) -> NoReturn:
        raise SharingError(f"at step {seq} of task {self._task.name}, lane {lane}")
