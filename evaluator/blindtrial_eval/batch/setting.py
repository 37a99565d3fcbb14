"""The competition and the agent, as they are sent to a worker and loaded there."""

import json
import logging
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle

from blindtrial_envs.errors import InputError
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.batch.fingerprint import Fingerprint, fingerprint
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import parse_competition


@dataclass(frozen=True)
class Setting:
    """What all jobs share. `agent` is its name as given, or else its pickled code."""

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


def warm_up(setting: Setting, params: bytes) -> None:
    """Play two steps, so that one worker compiles the loops and the rest find them on disk."""
    competition, agent = load(setting)
    budget = {"episodes": 1, "steps": None, "seconds": None, "max_episode_steps": 2}
    brief = {**budget, "probes": None, "score": "total"}
    tasks = [task.model_copy(update=brief) for task in competition.tasks]
    draw = Draw(competition.model_copy(update={"tasks": tasks}), local_secret(0), "local")
    with kept_warnings():
        candidate = as_agent(agent.make, pickle.loads(params), agent.name)
        play_locally(draw, candidate, {task.name: [0] for task in tasks}, 0)


@lru_cache(maxsize=2)
def load(setting: Setting) -> tuple[Competition, Agent]:
    """Once for each worker, so that editing the agent's file later does not reach its jobs."""
    if edited := setting.code.edited():
        raise InputError(f"{edited[0]} changed while {setting.name} was being played.")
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
def kept_warnings() -> Iterator[list[logging.LogRecord]]:
    """Hold back this thread's warnings: those of hundreds of jobs would bury the result."""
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
