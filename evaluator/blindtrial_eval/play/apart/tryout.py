"""Rehearses copies of an agent in other processes, so that it is left as it was.

A remote run cannot start again, so this also looks for sharing before the first real step.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from blindtrial_envs.errors import AgentError
from blindtrial_envs.step import FIRST, NEW_TRIAL, TERMINATED
from blindtrial_eval.play.apart.copies import (
    STUCK_SECONDS,
    Copy,
    blames_the_fork,
    differing,
    stuck_message,
)
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.history import Rows, step_fields
from blindtrial_eval.play.apart.inside import Report
from blindtrial_eval.play.apart.solitary import make_room
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import StoppedError
from blindtrial_eval.play.rehearsal import fail_rehearsal, made_up_steps
from blindtrial_eval.protocol.task import Task, own_copy

_LANES, _STEPS, _EPISODE_STEPS, _OBSERVATIONS = 8, 96, 12, 8
_CPU_SECONDS, _SECONDS = 0.25, 3.0
# An agent that cannot be sent to a new interpreter may merely be slow to build.
_LAST_CHANCE_SECONDS = 600.0


def rehearse_copies(guard: Guard, task: Task, seeds: Sequence[int]) -> None:
    """As `rehearse`. A batch agent must also be able to play a single lane."""
    agent, template = guard.agent, guard.template
    tries = {"": range(len(seeds) if agent.form == "batch" else 1)}
    if agent.form == "batch" and len(seeds) > 1:
        tries[" when it had only one lane, as it has when hosted"] = range(1)
    for how, lanes in tries.items():
        report = _rehearse(template, task, seeds, lanes)
        if blames_the_fork(report) and template.stop_forking():
            report = _rehearse(template, task, seeds, lanes)
        if isinstance(report.error, StoppedError | EOFError):
            fail_rehearsal(agent, task, report.cause or report.error, how)
        if report.error:
            raise report.error from report.cause
        if report.faults:
            fail_rehearsal(agent, task, report.faults[0].error, how)


def _rehearse(template: Template, task: Task, seeds: Sequence[int], lanes: range) -> Report:
    steps, dtype = list(made_up_steps(task, len(lanes))), np.dtype(step_fields(task, len(lanes)))
    rows = np.array([tuple(getattr(s, name) for name in dtype.names or ()) for s in steps], dtype)
    copy = Copy(template, task, seeds, lanes, muted=True)
    with closing(copy.link):
        for shown in (None, rows):
            if shown is not None:
                copy.show(shown, lanes)
            if template.forks and not copy.link.ready(STUCK_SECONDS):
                if template.stop_forking():
                    return _rehearse(template, task, seeds, lanes)
                if not copy.link.ready(_LAST_CHANCE_SECONDS):
                    raise AgentError(stuck_message(template.agent))
            if report := copy.answer()[1]:
                return report
    return Report()


def look_for_sharing(guard: Guard, task: Task, seeds: Sequence[int]) -> None:
    """Part the lanes if the first or last of a few acts otherwise alone, in a made-up run.

    Raise `AgentError` if there is then no room for them. A copy that fails here proves nothing.
    """
    if guard.apart or len(seeds) == 1:
        return
    lanes = list(range(min(len(seeds), _LANES)))
    rows = _made_up_run(task, len(lanes))
    deadline = time.monotonic() + _SECONDS
    with ExitStack() as stack:
        copies = []
        for own in (lanes, lanes[:1], lanes[-1:]):
            copies.append(
                Copy(guard.template, task, seeds, own, muted=True, cpu_seconds=_CPU_SECONDS)
            )
            stack.callback(copies[-1].link.close)
        # They build their agents first. Then come a few steps at a time, as they may be slow.
        for part in np.split(rows, [0, 4, 12, 32]):
            if time.monotonic() > deadline:
                return
            answers = []
            for copy in copies if len(part) else ():
                copy.show(part, copy.lanes)
            for copy in copies:
                if not copy.link.ready(STUCK_SECONDS) or (answer := copy.answer())[1]:
                    return
                answers.append(answer[0])
            together, *alone = answers
            ends = [0, -1]
            if (
                len(part)
                and differing(together[:, ends], np.hstack(alone), part["flags"][:, ends]).any()
            ):
                make_room(guard.template, guard.lanes, of=guard.lanes)
                guard.part(f"on made-up observations of task {task.name}")
                return


def _made_up_run(task: Task, lanes: int) -> Rows:
    """Short episodes among few observations, so that one lane soon meets what another has."""
    chance, space = np.random.default_rng(0), own_copy(task, 0).observation_space
    rows = np.zeros(_STEPS, step_fields(task, lanes))
    observations = np.array([space.sample() for _ in range(_OBSERVATIONS)])
    rows["observations"] = observations[chance.integers(_OBSERVATIONS, size=(_STEPS, lanes))]
    rows["rewards"] = chance.integers(-1, 2, (_STEPS, lanes))
    rows["rewards"][::_EPISODE_STEPS] = 0
    rows["flags"][::_EPISODE_STEPS] = FIRST
    rows["flags"][0] = FIRST | NEW_TRIAL
    rows["flags"][_EPISODE_STEPS - 1 :: _EPISODE_STEPS] = TERMINATED
    if task.ticks_per_second:
        rows["decider"] = chance.integers(task.deciders, size=(_STEPS, lanes))
        rows["elapsed"] = 1 / task.ticks_per_second
    return rows
