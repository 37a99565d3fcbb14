"""Tries an agent before a remote run, which unlike a local one cannot start again.

Copies in other processes are tried, so that the agent itself is left as it was.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from blindtrial_envs.errors import ActionError, AgentError
from blindtrial_envs.spaces import info_layout, observation_layout
from blindtrial_envs.step import FIRST, NEW_TRIAL, TERMINATED
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.apart.copies import (
    STUCK_SECONDS,
    Copy,
    differing,
    may_be_the_forks_fault,
    stuck_error,
)
from blindtrial_eval.play.apart.guard import Guard
from blindtrial_eval.play.apart.history import Rows, step_fields
from blindtrial_eval.play.apart.inside import Report
from blindtrial_eval.play.apart.lane_processes import make_room
from blindtrial_eval.play.apart.template import Template
from blindtrial_eval.play.players import StoppedError, make_player
from blindtrial_eval.play.rehearsal import rehearse
from blindtrial_eval.protocol.task import Task

_LANES, _STEPS, _EPISODE_STEPS, _OBSERVATIONS = 8, 96, 12, 8
_RUN_BYTES = 2**25  # large images make the run shorter
_CPU_SECONDS, _SECONDS = 0.25, 3.0
# An agent that cannot be sent to a new interpreter may merely be slow to build.
_LAST_CHANCE_SECONDS = 600.0


def rehearse_agent(guard: Guard, task: Task, seeds: Sequence[int]) -> None:
    """Raise `AgentError` if the agent cannot be built, raises, or picks an invalid action.

    A batch agent must also be able to play a single lane.
    """
    agent = guard.agent
    counts = [len(seeds), 1] if agent.form == "batch" and len(seeds) > 1 else [1]
    if agent.is_reference:  # it keeps nothing between runs, so it needs no copy
        with closing(make_player(agent, task, seeds[: counts[0]])) as player:
            rehearse(player)
        reports = [Report(player.faults)]
    else:
        reports = _rehearse_copies(guard.template, task, seeds, counts)
    hows = "", " when it had only one lane, as it has when hosted"
    for report, how in zip(reports, hows, strict=False):
        _raise_failure(report, agent, f"task {task.name}{how}")


def _rehearse_copies(
    template: Template, task: Task, seeds: Sequence[int], counts: Sequence[int]
) -> list[Report]:
    """A report for each number of lanes, up to the first that fails."""
    with ExitStack() as stack:
        copies = [Copy(template, task, seeds, range(count), job=rehearse) for count in counts]
        for copy in copies:
            stack.callback(copy.link.close)
        reports = []
        for copy in copies:
            stuck = template.forks and not copy.link.ready(STUCK_SECONDS)
            if stuck and template.stop_forking():
                break
            if stuck and not copy.link.ready(_LAST_CHANCE_SECONDS):
                raise stuck_error(template.agent)
            reports.append(report := copy.answer()[1] or Report())
            if may_be_the_forks_fault(report) and template.stop_forking():
                break
            if report.error or report.faults or len(reports) == len(copies):
                return reports
    return _rehearse_copies(template, task, seeds, counts)  # in new interpreters


def _raise_failure(report: Report, agent: Agent, where: str) -> None:
    if report.error and not isinstance(report.error, StoppedError | EOFError):
        raise report.error from report.cause
    if report.error or report.faults:
        error = report.cause or report.error or report.faults[0].error
        raise AgentError(
            f"{agent.name} failed its rehearsal on made-up observations of {where}, "
            f"so nothing was charged. {type(error).__name__}: {error}"
        ) from (None if isinstance(error, ActionError) else error)


def look_for_sharing(guard: Guard, task: Task, seeds: Sequence[int]) -> None:
    """Part the lanes if the first or last of a few acts otherwise alone, in a made-up run.

    Raise `AgentError` if there is then no room for them. A copy that fails here proves nothing.
    """
    if guard.apart or not guard.needs_twins or len(seeds) == 1:
        return
    lanes, ends = list(range(min(len(seeds), _LANES))), [0, -1]
    deadline = time.monotonic() + _SECONDS
    with ExitStack() as stack:
        copies = []
        for own in (lanes, lanes[:1], lanes[-1:]):
            copies.append(Copy(guard.template, task, seeds, own, cpu_seconds=_CPU_SECONDS))
            stack.callback(copies[-1].link.close)
        # They build their agents first. Then come a few steps at a time, as they may be slow.
        for rows in np.split(_made_up_run(task, len(lanes)), [0, 4, 12, 32]):
            if time.monotonic() > deadline:
                return
            for copy in copies if len(rows) else ():
                copy.show(rows, copy.lanes)
            answers = []
            for copy in copies:
                if not copy.link.ready(STUCK_SECONDS) or (answer := copy.answer())[1]:
                    return
                answers.append(copy.actions(answer[0]))
            together, alone = answers[0][:, ends], np.hstack(answers[1:])
            if len(rows) and differing(together, alone, rows["flags"][:, ends]).any():
                make_room(guard.template, guard.lanes, guard.lanes)
                guard.part(f"on made-up observations of task {task.name}")
                return


def _made_up_run(task: Task, lanes: int) -> Rows:
    """Short episodes among few observations, so that one lane soon meets what another has."""
    chance, dtype = np.random.default_rng(0), np.dtype(step_fields(task, lanes))
    steps = max(1, min(_STEPS, _RUN_BYTES // dtype.itemsize))
    rows = np.zeros(steps, dtype)
    observations = observation_layout(task.observation_space).sample(chance, _OBSERVATIONS)
    rows["observations"] = observations[chance.integers(_OBSERVATIONS, size=(steps, lanes))]
    rows["rewards"] = chance.integers(-1, 2, (steps, lanes))
    rows["rewards"][::_EPISODE_STEPS] = 0
    rows["flags"][::_EPISODE_STEPS] = FIRST
    rows["flags"][0] = FIRST | NEW_TRIAL
    rows["flags"][_EPISODE_STEPS - 1 :: _EPISODE_STEPS] = TERMINATED
    if task.ticks_per_second:
        rows["decider"] = chance.integers(task.deciders, size=(steps, lanes))
        rows["elapsed"] = 1 / task.ticks_per_second
    if info := info_layout(task.info_space):
        rows["info"] = info.sample(chance, 1)
    return rows
