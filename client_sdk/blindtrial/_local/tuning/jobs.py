"""What a worker does: play one candidate on some lanes. Jobs and reports can be pickled."""

import pickle
import traceback
from dataclasses import dataclass, field
from typing import Any

from blindtrial._local.repeated_rows import once_per_theta
from blindtrial._local.tuning.split import LaneSet, agent_seed, tuning_secret
from blindtrial_envs.errors import AgentError
from blindtrial_eval.batch.setting import Setting, kept_warnings, load
from blindtrial_eval.play.agents import as_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.result import nulls_for_nan
from blindtrial_eval.spec.draws import Draw


@dataclass(frozen=True)
class Report:
    """Each task's scores by lane and trial, unless nothing finished; and what first went wrong."""

    scores: dict[str, Any] | None
    error: str | None = None
    traceback: str = field(default="", repr=False)


def play_candidate(setting: Setting, params: bytes, lanes: LaneSet) -> Report:
    competition, agent = load(setting)
    draw = Draw(competition, tuning_secret(setting.seed), "local")
    try:
        with kept_warnings() as warnings:
            candidate = as_agent(agent.make, pickle.loads(params), agent.name)
            outcomes = play_locally(draw, candidate, lanes, agent_seed(setting.seed))
    except AgentError as error:
        return Report(None, str(error), _trace(error.__cause__))
    outcomes = once_per_theta(competition, lanes, outcomes)
    scores = {task: nulls_for_nan(own.trial_scores) for task, own in outcomes.items()}
    causes = [cause for own in outcomes.values() for cause in own.failures.values()]
    if not causes:
        return Report(scores)
    finished = len(causes) < sum(map(len, scores.values()))
    faults = [warning for warning in warnings if warning.getMessage().startswith("Forfeited")]
    if not faults:
        return Report(scores if finished else None, f"A lane failed: {causes[0]}")
    raised = faults[0].exc_info[1] if faults[0].exc_info else None
    return Report(scores if finished else None, faults[0].getMessage(), _trace(raised))


def _trace(error: BaseException | None) -> str:
    return "".join(traceback.format_exception(error)) if error else ""
