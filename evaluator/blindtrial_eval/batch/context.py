"""The competition and the agent, as they are sent to a worker and loaded there."""

import json
import logging
import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cloudpickle

from blindtrial_envs.errors import InputError
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.batch.fingerprint import Fingerprint, digest_of, fingerprint
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.models import network_of, weights_of
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import load_competition
from blindtrial_eval.workers.hosts import local_host


@dataclass(frozen=True)
class BatchContext:
    """What all batches share. `agent` is its name as given, or else its pickled code."""

    competition: str
    draw: tuple[Any, ...]  # a `Draw`'s secret, stage and seed
    agent: str | bytes
    name: str
    code: Fingerprint
    agent_seed: int

    @classmethod
    def of(
        cls, draw: Draw, given: Any, agent: Agent, agent_seed: int, files: str | None = None
    ) -> "BatchContext":
        """`files` is the digest of the agent's folder, if it has one."""
        try:
            if agent.form == "model":
                given = given if isinstance(given, str) else network_of(given)
                code = _fingerprint_of_model(given, agent.make)
            else:
                code = fingerprint(given)
            sent = given if isinstance(given, str) else cloudpickle.dumps(given)
        except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{agent.name} cannot be sent to worker processes: {error}. "
                "Put it in a file, and name it as file.py:Name."
            ) from error
        if files:
            code = replace(code, digest=digest_of([code.digest, files]))
        competition = json.dumps(draw.competition.stored())
        drawn = draw.secret, draw.stage, draw.seed
        return cls(competition, drawn, sent, agent.name, code, agent_seed)

    def load(self, params: bytes) -> tuple[Draw, Agent]:
        """In a worker: the lanes, and the agent with these pickled parameters."""
        draw, agent = _load(self)
        return draw, as_agent(agent.make, pickle.loads(params), agent.name)


def _fingerprint_of_model(given: Any, model: Any) -> Fingerprint:
    """A model that was trained further is another agent, although its code is the same."""
    if (weights := weights_of(model)) is None:
        return fingerprint(given)
    own = fingerprint(weights)
    if not isinstance(given, str):
        return own
    code = fingerprint(given)
    return Fingerprint(digest_of([code.digest, own.digest]), code.files)


def pickle_params(params: Mapping[str, Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(params))
    except (pickle.PickleError, TypeError) as error:
        raise InputError(f"The parameters cannot be sent to a worker or kept: {error}.") from error


def warm_up(context: BatchContext, params: bytes) -> None:
    """Play two steps, so that one worker compiles the loops and the rest find them on disk."""
    competition = _load(context)[0].competition
    budget = {"episodes": 1, "steps": None, "seconds": None, "max_episode_steps": 2}
    brief = {**budget, "probes": None, "score": "total"}
    tasks = [task.model_copy(update=brief) for task in competition.tasks]
    draw = Draw(competition.model_copy(update={"tasks": tasks}), local_secret(0), "local")
    with kept_warnings():
        _, agent = context.load(params)
        play_locally(draw, agent, {task.name: [0] for task in tasks}, 0)


@lru_cache(maxsize=2)
def _load(context: BatchContext) -> tuple[Draw, Agent]:
    """Once for each worker, so that editing the agent's file later does not reach its batches."""
    if edited := context.code.edited():
        raise InputError(f"{edited[0]} changed while {context.name} was being played.")
    competition = load_competition(json.loads(context.competition), local_host(cores=1))
    draw = Draw(competition, *context.draw)
    if isinstance(context.agent, bytes):
        try:
            return draw, as_agent(pickle.loads(context.agent), name=context.name)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A worker cannot load {context.name}: {error}. Name it as file.py:Name."
            ) from None
    return draw, find_agent(context.agent)


@contextmanager
def kept_warnings() -> Iterator[list[logging.LogRecord]]:
    """Hold back this thread's warnings: those of hundreds of batches would bury the result."""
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
