"""A copy of the agent in a process of its own: it is sent steps, and answers with actions.

The first message is a `Setup`, each later one holds rows of steps, and an empty one ends play.
Every message is answered with the actions, if any, and a `Report`, if there is anything to report.
"""

import io
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import IO, Any

import numpy as np

from blindtrial_envs.errors import AgentError
from blindtrial_envs.step import ARRAYS, Step
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.history import step_fields
from blindtrial_eval.play.apart.links import message, read_message
from blindtrial_eval.play.apart.muting import blank, mute
from blindtrial_eval.play.generators import Generators, with_entropy
from blindtrial_eval.play.players import Fault, Player, make_player
from blindtrial_eval.protocol.task import Task


@dataclass(frozen=True)
class Setup:
    """A copy is muted if it has a `folder` to write to. It ends after `cpu_seconds`, if given.

    With a `job` it is sent no steps: it answers with the pickle of `job(player)`.
    """

    task: Task
    seeds: Sequence[int]
    entropy: int
    folder: str | None = None
    cpu_seconds: float | None = None
    job: Callable[[Player], Any] | None = None


@dataclass
class Report:
    """`error` ended the copy, and `cause` is the agent's own exception behind it."""

    faults: list[Fault] = field(default_factory=list)
    printed: tuple[str, str] = ("", "")
    warnings: list[str] = field(default_factory=list)
    error: BaseException | None = None
    cause: BaseException | None = None

    def holds(self, *kinds: type[BaseException]) -> bool:
        errors = [self.cause or self.error, *(fault.error for fault in self.faults)]
        return any(isinstance(error, kinds) for error in errors)


def serve(load: Callable[[], Agent], asked: IO[bytes], answers: IO[bytes], *, forked: bool) -> None:
    def answer(actions: bytes, report: Report | None) -> None:
        answers.write(message(actions, pickle.dumps(report) if report else b""))
        answers.flush()

    setup: Setup = pickle.loads(read_message(asked.read)[0])
    output = _Output()
    if setup.folder:
        mute(setup.folder, forked=forked)
        with suppress(AttributeError, OSError):  # so that waking it does not interrupt the caller
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    else:
        output.capture()
    try:
        with Generators(setup.seeds[0]):
            agent = with_entropy(load(), setup.entropy)
            _limit(setup.cpu_seconds)
            player = make_player(agent, setup.task, setup.seeds)
            answer(pickle.dumps(setup.job(player)) if setup.job else b"", output.report(player))
            dtype = np.dtype(step_fields(setup.task, player.lanes))
            while data := read_message(asked.read)[0]:
                rows = np.frombuffer(data, dtype)
                columns = [
                    rows[name].copy() if name in (dtype.names or ()) else repeat(None)
                    for name in ARRAYS
                ]
                actions = player.act_on_many(list(map(Step, *columns)), rows["flags"])
                answer(actions.tobytes(), output.report(player))
            player.close()
            answer(b"", output.report(player))
    except BaseException as error:
        cause = error.__cause__ if isinstance(error, AgentError) else None
        answer(b"", Report(error=_portable(error), cause=cause and _portable(cause)))


def _limit(cpu_seconds: float | None) -> None:
    if cpu_seconds is None:
        return
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    else:
        threading.Timer(cpu_seconds, os._exit, [0]).start()


class _Output(logging.Handler):
    """Collects the agent's prints and our warnings, for the caller to show."""

    def __init__(self) -> None:
        super().__init__()
        self._streams = io.StringIO(), io.StringIO()
        self._warnings: list[str] = []

    def capture(self) -> None:
        sys.stdout, sys.stderr = self._streams
        log = logging.getLogger("blindtrial")
        log.handlers, log.filters, log.propagate = [self], [], False

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(self.format(record))

    def report(self, player: Player) -> Report | None:
        out, err = self._streams
        if not (player.faults or self._warnings or out.tell() or err.tell()):
            return None
        faults = [replace(fault, error=_portable(fault.error)) for fault in player.faults]
        report = Report(faults, (out.getvalue(), err.getvalue()), self._warnings)
        player.faults, self._warnings = [], []
        for stream in self._streams:
            stream.seek(0)
            stream.truncate()
        return report


def _portable(error: BaseException) -> BaseException:
    """A copy that can be pickled. Its traceback cannot, and goes along as a note."""
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:  # the exception is the agent's, and may hold anything
        copy = Exception(f"{type(error).__name__}: {error}")
    # A database that a fork cannot use is one more broken connection. Libraries wrap the error.
    if type(error.__cause__ or error).__module__ == "sqlite3":
        copy = OSError(f"{type(error).__name__}: {error}")
    if frames := traceback.format_tb(error.__traceback__):
        copy.add_note("In the agent's own process:\n" + "".join(frames).rstrip())
    return copy


def serve_in_interpreter() -> None:
    """A new interpreter, unlike a fork, must first be sent the agent."""
    asked, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    blank(0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    try:
        pickled, _ = read_message(asked.read)
        serve(lambda: pickle.loads(pickled), asked, answers, forked=False)
    finally:
        os._exit(0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
