"""Makes an agent's randomness repeatable, even where it does not use its seed."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import bit_generator
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from blindtrial_eval.play.agents import Agent

# For each thread that is inside an agent's `__init__` or `train`, where its entropy comes from.
_sources: dict[int, random.Random] = {}
_numpy: Any = bit_generator
_python: Any = random.Random
_REAL_BITS, _REAL_SEED = getattr(_numpy, "randbits", None), _python.seed


class Generators:
    """Within `with`, `random`, `numpy.random` and PyTorch's CPU generator are this object's.

    They start from `seed`, keep whatever is done to them, and are put away again afterwards.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._python = random.Random(seed).getstate()
        self._numpy: Any = np.random.MT19937(0)
        np.random.RandomState(self._numpy).seed(seed)
        self._torch: Any = None

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *exception: object) -> None:
        self._swap()

    def _swap(self) -> None:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        # Copying NumPy's state would take longer than a step; its generator can be exchanged.
        set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            torch = generator.get_state()
            if self._torch is None:
                generator.manual_seed(self._seed)
            else:
                generator.set_state(self._torch)
            self._torch = torch


def with_entropy(agent: Agent, entropy: int) -> Agent:
    """Make `default_rng()` and `Random()` follow from `entropy` and the lane's seed.

    A lane and its twin then get the same unseeded generators.
    """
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
