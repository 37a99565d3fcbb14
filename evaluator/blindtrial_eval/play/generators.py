"""Makes an agent's randomness repeatable, even where it does not use its seed."""

import os
import random
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import bit_generator
from numpy.random.mtrand import get_bit_generator, set_bit_generator

if TYPE_CHECKING:
    from blindtrial_eval.play.agents import Agent

# For each thread that is inside an agent's `__init__` or `train`, where its entropy comes from.
_sources: dict[int, random.Random] = {}
_IMPORT_SEED = 0
# Asked now, since `sysconfig` imports a module of its own the first time, and we watch imports.
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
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
        if "torch" not in sys.modules:
            sys.meta_path.insert(0, self)

    def __exit__(self, *exception: object) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        self._swap()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """As a finder of modules, it takes PyTorch's generator as soon as there is one."""
        return _find_and_wrap(self, self._take_torch, name, path) if name == "torch" else None

    def _take_torch(self, file: str, load: Callable[[], None]) -> None:
        load()
        if self in sys.meta_path:
            self._swap_torch()

    def _swap(self) -> None:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        # Copying NumPy's state would take longer than a step; its generator can be exchanged.
        set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy
        self._swap_torch()

    def _swap_torch(self) -> None:
        if generator := _torch_generator():
            torch = generator.get_state()
            if self._torch is None:
                generator.manual_seed(self._seed)
            else:
                generator.set_state(self._torch)
            self._torch = torch


@contextmanager
def seeded_import() -> Iterator[None]:
    """What an agent's module draws as it is imported is the same on every route, for every lane.

    Libraries are left out of it, since one route may have imported them before and another not.
    """
    with Generators(_IMPORT_SEED), drawing_from(_OwnEntropy(_IMPORT_SEED)):
        sys.meta_path.insert(0, finder := _LibraryImports())
        try:
            yield
        finally:
            sys.meta_path.remove(finder)


class _OwnEntropy(random.Random):
    def getrandbits(self, count: int, /) -> int:
        frame = sys._getframe()
        while frame.f_globals.get("__name__") in (__name__, "random") and frame.f_back:
            frame = frame.f_back
        if frame.f_code.co_filename.startswith(_library_folders()):
            return random.SystemRandom().getrandbits(count)
        return super().getrandbits(count)


class _LibraryImports:
    """A finder of modules, which takes back whatever a library draws as it is imported."""

    _within_one = False

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return None if self._within_one else _find_and_wrap(self, self._load, name, path)

    def _load(self, file: str, load: Callable[[], None]) -> None:
        if self not in sys.meta_path or not file.startswith(_library_folders()):
            return load()
        python, numpy = random.getstate(), np.random.get_state()
        torch = generator.get_state() if (generator := _torch_generator()) else None
        self._within_one = True
        try:
            return load()
        finally:
            self._within_one = False
            random.setstate(python)
            np.random.set_state(numpy)
            if generator := _torch_generator():
                generator.manual_seed(_IMPORT_SEED) if torch is None else generator.set_state(torch)


def _find_and_wrap(
    finder: Any, wrapper: Callable[[str, Callable[[], None]], None], name: str, path: Any
) -> ModuleSpec | None:
    """What the finders after `finder` find. `wrapper` is given its file, and must load it."""
    later = sys.meta_path[sys.meta_path.index(finder) + 1 :]
    found = (other.find_spec(name, path, None) for other in later if hasattr(other, "find_spec"))
    spec = next(filter(None, found), None)
    if spec and isinstance(spec.loader, SourceFileLoader):
        loader: Any = spec.loader
        load = loader.exec_module
        loader.exec_module = lambda module: wrapper(loader.path, partial(load, module))
    return spec


@cache
def _library_folders() -> tuple[str, ...]:
    sites = (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    return tuple(folder + os.sep for folder in (_STANDARD_LIBRARY, *sites))


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def with_entropy(agent: "Agent", entropy: int) -> "Agent":
    """Make `default_rng()` and `Random()` follow from `entropy` and the lane's seed.

    A lane and its twin then get the same unseeded generators.
    """
    if agent.form not in ("lane", "train"):
        return agent

    def make(first: Any, seed: int) -> Any:
        with drawing_from(random.Random(f"{entropy}/{seed}")):
            return agent.make(first, seed)

    return replace(agent, make=make)


@contextmanager
def drawing_from(source: random.Random) -> Iterator[None]:
    """Within it, the generators that this thread makes with no seed take one from `source`."""
    outer = _sources.get(thread := threading.get_ident())
    _sources[thread] = source
    _numpy.randbits, _python.seed = _bits, _seed
    try:
        yield
    finally:
        _sources.pop(thread, None)
        if outer:
            _sources[thread] = outer
        if not _sources:
            _numpy.randbits, _python.seed = _REAL_BITS, _REAL_SEED


def _bits(count: int) -> int:
    return _sources.get(threading.get_ident(), random.SystemRandom()).getrandbits(count)


def _seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
    _REAL_SEED(generator, _bits(128) if a is None else a, version)
