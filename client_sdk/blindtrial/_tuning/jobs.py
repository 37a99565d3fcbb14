"""What a worker does: play one candidate on some lanes. Jobs and reports can be pickled."""

import json
import logging
import pickle
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import cloudpickle

from blindtrial._naming import find_agent
from blindtrial._replays import once_per_theta
from blindtrial._tuning.fingerprint import Fingerprint, fingerprint
from blindtrial._tuning.split import LaneSet
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.draws import Draw, local_secret
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.result import nulls_for_nan
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import parse_competition


@dataclass(frozen=True)
class Setting:
    """What all candidates share. `agent` is its name as given, or else its pickled code."""

    competition: str
    agent: str | bytes
    name: str
    code: Fingerprint
    seed: int

    @classmethod
    def of(cls, competition: Competition, given: Any, agent: Agent, seed: int) -> "Setting":
        try:
            code = fingerprint(given)
            sent = given if isinstance(given, str) else cloudpickle.dumps(given)
        except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{agent.name} cannot be sent to worker processes: {error}. "
                "Put it in a file, and name it as file.py:Name."
            ) from error
        return cls(json.dumps(competition.stored()), sent, agent.name, code, seed)


@dataclass(frozen=True)
class Report:
    """Each task's scores by lane and trial, unless nothing finished; and what first went wrong."""

    scores: dict[str, Any] | None
    error: str | None = None
    traceback: str = field(default="", repr=False)


def play_candidate(setting: Setting, params: bytes, lanes: LaneSet) -> Report:
    competition, agent = _load(setting)
    draw = Draw(competition, local_secret(setting.seed), "local")
    try:
        with _kept_warnings() as warnings:
            candidate = as_agent(agent.make, pickle.loads(params), agent.name)
            outcomes = play_locally(draw, candidate, lanes, setting.seed)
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


def warm_up(setting: Setting, params: bytes) -> None:
    """Play two steps, so that one worker compiles the loops and the rest find them on disk."""
    competition, agent = _load(setting)
    budget = {"episodes": 1, "steps": None, "seconds": None, "max_episode_steps": 2}
    brief = {**budget, "probes": None, "score": "total"}
    tasks = [task.model_copy(update=brief) for task in competition.tasks]
    draw = Draw(competition.model_copy(update={"tasks": tasks}), local_secret(0), "local")
    with _kept_warnings():
        candidate = as_agent(agent.make, pickle.loads(params), agent.name)
        play_locally(draw, candidate, {task.name: [0] for task in tasks}, 0)


@lru_cache(maxsize=2)
def _load(setting: Setting) -> tuple[Competition, Agent]:
    """Once for each worker, so that editing the agent's file later does not reach the search."""
    if edited := setting.code.edited():
        raise InputError(f"{edited[0]} changed while {setting.name} was being tuned.")
    competition = parse_competition(json.loads(setting.competition))
    if isinstance(setting.agent, bytes):
        try:
            return competition, as_agent(pickle.loads(setting.agent), name=setting.name)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A worker cannot load {setting.name}: {error}. Name it as file.py:Name."
            ) from None
    return competition, find_agent(setting.agent)


@contextmanager
def _kept_warnings() -> Iterator[list[logging.LogRecord]]:
    """Hold back this thread's warnings: hundreds of candidates would bury the result."""
    kept: list[logging.LogRecord] = []
    thread, logger = threading.get_ident(), logging.getLogger("blindtrial")

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            kept.append(record)
        return record.thread != thread

    logger.addFilter(keep)
    try:
        yield kept
    finally:
        logger.removeFilter(keep)


def _trace(error: BaseException | None) -> str:
    return "".join(traceback.format_exception(error)) if error else ""
