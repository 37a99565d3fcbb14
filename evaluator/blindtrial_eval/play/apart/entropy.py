"""Gives a lane and its twin the same entropy, so that an unseeded generator is no difference."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from numpy.random import bit_generator

from blindtrial_eval.play.agents import Agent

# For each thread that is inside an agent's `__init__` or `train`, where its entropy comes from.
_sources: dict[int, random.Random] = {}
_numpy: Any = bit_generator
_python: Any = random.Random
_REAL_BITS, _REAL_SEED = getattr(_numpy, "randbits", None), _python.seed


def with_entropy(agent: Agent, entropy: int) -> Agent:
    """`default_rng()` and `Random()` then follow from `entropy` and the lane's seed."""
    if agent.form not in ("lane", "train"):
        return agent

    def make(first: Any, seed: int) -> Any:
        with _drawing_from(random.Random(f"{entropy}/{seed}")):
            return agent.make(first, seed)

    return replace(agent, make=make)


@contextmanager
def _drawing_from(source: random.Random) -> Iterator[None]:
    _sources[thread := threading.get_ident()] = source
    _numpy.randbits, _python.seed = _bits, _seed
    try:
        yield
    finally:
        _sources.pop(thread, None)
        if not _sources:
            _numpy.randbits, _python.seed = _REAL_BITS, _REAL_SEED


def _bits(count: int) -> int:
    return _sources.get(threading.get_ident(), random.SystemRandom()).getrandbits(count)


def _seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
    _REAL_SEED(generator, _bits(128) if a is None else a, version)
