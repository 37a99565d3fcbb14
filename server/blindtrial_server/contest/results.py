"""A task's stored scores and curves, and what they mean once its run has ended."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import object_session

from blindtrial_envs.engine.rules import Rules
from blindtrial_eval.play.result import Outcome, decode_curves, decode_failures, decode_scores
from blindtrial_eval.spec.criteria import Criteria
from blindtrial_server.contest.quota import quota_of
from blindtrial_server.contest.schedule import late_period, window
from blindtrial_server.contest.seal import is_sealed
from blindtrial_server.store.tables import RunRow, RunTaskRow

_FAULTS = "environment_error", "non_finite", "platform_fault"


def rules_of(run: RunRow, task: str) -> Rules:
    return run.spec.task(task).rules(scored=run.stage != "practice")


def trial_scores_of(task: RunTaskRow) -> NDArray[np.float64]:
    """`(lanes, trials)`, NaN throughout each lane that has not finished all its trials."""
    return _measured(task)[0]


def trial_metrics_of(task: RunTaskRow) -> dict[str, NDArray[np.float64]]:
    """Each as the scores are."""
    return _measured(task)[1] if task.run.spec.task(task.name).measured else {}


def _measured(task: RunTaskRow) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
    rules = rules_of(task.run, task.name)
    if task.trial_scores is None:
        blank = np.full((task.run.lanes, rules.trials), np.nan)
        return blank, {metric.name: blank for metric in rules.metrics}
    scores, metrics = decode_scores(task.trial_scores, rules)
    unfinished = np.isnan(scores).any(axis=1, keepdims=True)
    kept = {name: np.where(unfinished, np.nan, own) for name, own in metrics.items()}
    return np.where(unfinished, np.nan, scores), kept


def criteria_of(run: RunRow) -> dict[str, Criteria]:
    """For results and exports to carry. A competition without a key was created by 0.1.0."""
    return run.spec.criteria(caps_failures=run.team.competition.signing_key is not None)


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
    if given_back or still_open or is_sealed(session, competition):
        return True
    # Nor may it learn of G from its output, and then enter late.
    return bool(
        late_period(competition, "test")
        and not window(competition, "test", run.team, late=True).has_closed
        and quota_of(session, run.team, "test").left
    )


def outcome_of(task: RunTaskRow) -> Outcome:
    run = task.run
    stored = None if task.curves is None or output_is_sealed(run) else task.curves
    curves = decode_curves(stored, run.lanes, rules_of(run, task.name))
    return Outcome(trial_scores_of(task), failures_of(task), *curves, trial_metrics_of(task))
