"""Plays each lane in a process of its own, so that it does what it would do hosted."""

import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import AgentError
from blindtrial_envs.step import DONE, Step
from blindtrial_eval.play.apart.copies import Copy
from blindtrial_eval.play.apart.history import History, step_fields
from blindtrial_eval.play.apart.inside import Report
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import Player, StoppedError
from blindtrial_eval.protocol.task import Task

log = logging.getLogger("blindtrial")

# What a process needs before its agent has learnt anything.
_FORK_BYTES, _INTERPRETER_BYTES = 6 * 2**20, 60 * 2**20
_SPARE_FILES = 256


class ApartPlayer(Player):
    """`seeds` has one for each of the task's lanes. It plays those whose indexes are `lanes`."""

    def __init__(
        self, template: Template, task: Task, seeds: Sequence[int], lanes: Sequence[int]
    ) -> None:
        super().__init__(task, len(lanes))
        self._name = template.agent.name
        self._dtype = np.dtype([(*field, shape[1:]) for *field, shape in step_fields(task, 1)])
        self._warned: set[str] = set()
        self._lost: set[int] = set()
        self._busy = True
        self._copies = {
            place: Copy(template, task, seeds, [lane], muted=False)
            for place, lane in enumerate(lanes)
        }
        for place in self._copies:
            self._answer(place)
        self._busy = False

    def catch_up(self, history: History, until: int) -> None:
        """Show each lane's agent its steps before `until`. What it prints was printed before."""
        shown, self._busy = 0, True
        while shown < until:
            start, rows = history.read(shown, until - shown)
            if not len(rows := rows[: max(until - start, 0)]):
                break
            for place, copy in self._copies.items():
                copy.show(rows, [place])
            for place in self._copies:
                self._answer(place, quiet=True)
            for place in np.flatnonzero(rows["flags"][-1] >= DONE).tolist():
                self._release(place, quiet=True)
            shown = start + len(rows)
        self.seq, self._busy = until - 1, False

    def act(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        self.seq += 1
        rows = np.empty(self.lanes, self._dtype)
        for name in self._dtype.names or ():
            rows[name] = getattr(step, name)
        data, size, self._busy = rows.tobytes(), rows.itemsize, True
        for place, copy in self._copies.items():
            copy.link.send(data[place * size : (place + 1) * size])
        actions = self._action_layout.blank(self.lanes)
        for place, copy in self._copies.items():
            actions[place] = copy.actions(self._answer(place))[0, 0]
        for place in np.flatnonzero(step.flags >= DONE).tolist():
            self._release(place)
        forfeits = sorted(self._lost & self._copies.keys())
        self._lost, self._busy = set(), False
        return actions, forfeits

    def close(self) -> None:
        for place in list(self._copies):
            if self._busy:  # after Ctrl-C or a failure, an answer may never come
                self._copies.pop(place).link.close()
            else:
                self._release(place)

    def _release(self, place: int, *, quiet: bool = False) -> None:
        """Let the agent end, since `train` may save its model then. That changes no score."""
        if copy := self._copies.get(place):
            copy.link.send(b"")
            with suppress(AgentError):
                self._answer(place, quiet=quiet)
            self._copies.pop(place).link.close()

    def _answer(self, place: int, *, quiet: bool = False) -> bytes:
        copy = self._copies[place]
        actions, report = copy.answer()
        if report is None:
            return actions
        if not quiet:
            self._show(report)
        if isinstance(report.error, AgentError | KeyboardInterrupt):
            raise report.error from report.cause
        if report.error:
            where = f"task {self.task.name}, lane {copy.lanes[0]}"
            raise StoppedError(f"{self._name} stopped at {where}: {report.error}.")
        if report.faults and place not in self._lost:
            self._lost.add(place)
            self.faults.append(replace(report.faults[0], lanes=copy.lanes))
        return actions

    def _show(self, report: Report) -> None:
        for text, stream in zip(report.printed, (sys.stdout, sys.stderr), strict=True):
            stream.write(text)
        for warning in report.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s", warning)


def make_room(template: Template, processes: int, total: int) -> None:
    """Raise `AgentError` unless this machine can hold so many more processes, of `total`."""
    files = 2 * total + _SPARE_FILES
    needed = processes * (_FORK_BYTES if template.forks else _INTERPRETER_BYTES)
    if needed > _free_memory():
        lack = f"about {needed / 2**30:.1f} GiB of free memory"
    elif not _allow_files(files):
        lack = f"{files:,} open files (ulimit -n)"
    else:
        return
    raise AgentError(
        f"The lanes of {template.agent.name} share state, so each needs a process of its own. For "
        f"{processes:,} lanes that takes {lack}, which this machine does not have. Give each lane "
        "its own tables and its own generator, made from its seed, or upload the agent."
    )


def _free_memory() -> float:
    with suppress(OSError, ValueError, IndexError):
        return 1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    return float("inf")


def _allow_files(count: int) -> bool:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        try:
            if 0 <= soft < count:
                resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
        except (ValueError, OSError):
            return False
    return True
