"""A task's stored scores and curves, and what they mean once its run has ended."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import object_session

from blindtrial_envs.engine.rules import Rules
from blindtrial_eval.play.result import Outcome, decode_curves, decode_failures, decode_scores
from blindtrial_server.contest.schedule import window
from blindtrial_server.contest.seal import is_sealed
from blindtrial_server.store.tables import RunRow, RunTaskRow

_FAULTS = "environment_error", "non_finite", "platform_fault"


def rules_of(run: RunRow, task: str) -> Rules:
    return run.spec.task(task).rules(scored=run.stage != "practice")


def trial_scores_of(task: RunTaskRow) -> NDArray[np.float64]:
    """`(lanes, trials)`, NaN throughout each lane that has not finished all its trials."""
    if task.trial_scores is None:
        return np.full((task.run.lanes, rules_of(task.run, task.name).trials), np.nan)
    scores = decode_scores(task.trial_scores, task.run.lanes)
    return np.where(np.isnan(scores).any(axis=1, keepdims=True), np.nan, scores)


def failures_of(task: RunTaskRow) -> dict[int, str]:
    """Why each lane failed. One that was cut off takes the reason that its run ended for."""
    failures = decode_failures(task.failures)
    if reason := task.run.reason:
        unscored = np.flatnonzero(np.isnan(trial_scores_of(task)[:, 0])).tolist()
        return {lane: failures.get(lane, reason) for lane in unscored}
    return failures


def faulted_lanes(run: RunRow) -> dict[str, list[int]]:
    """For each task that has some, the lanes whose failure is not known to be the agent's."""
    lanes = {
        task.name: sorted(lane for lane, why in failures_of(task).items() if why in _FAULTS)
        for task in run.tasks
    }
    return {task: faulted for task, faulted in lanes.items() if faulted}


def void_lanes(entries: Iterable[RunRow]) -> dict[str, list[int]]:
    """For each task, the lanes that count for nobody for as long as these runs are on the board."""
    void: dict[str, set[int]] = {}
    for run in entries:
        if run.ruling == "void":
            for task, lanes in faulted_lanes(run).items():
                void.setdefault(task, set()).update(lanes)
    return {task: sorted(void[task]) for task in sorted(void)}


def output_is_sealed(run: RunRow) -> bool:
    """A hosted agent could spell out what it saw in its output, or in its episodes' returns."""
    session = object_session(run)
    assert session, "read the run inside its transaction"
    competition = run.team.competition
    if run.play != "hosted" or run.stage == "practice" or competition.revealed_at:
        return False
    # The team may yet meet the same lanes: in a stage that closes later, or in a second test run.
    given_back = run.stage == "test" and run.refunded_at is not None
    still_open = not window(competition, run.stage, run.team).has_closed
    return given_back or still_open or is_sealed(session, competition)


def outcome_of(task: RunTaskRow) -> Outcome:
    run = task.run
    stored = None if task.curves is None or output_is_sealed(run) else task.curves
    curves = decode_curves(stored, run.lanes, rules_of(run, task.name))
    return Outcome(trial_scores_of(task), failures_of(task), *curves)
