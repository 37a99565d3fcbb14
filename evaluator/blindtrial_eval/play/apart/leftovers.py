"""Remembers what runs changed in an agent's globals, class attributes and closures.

A hosted lane never meets what an earlier run learnt, so the template takes those changes back. The
caller's process keeps them, since they may be a log. What the user has changed since then stays.
"""

import itertools
import logging
import operator
import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from blindtrial_eval.play.agents import Agent

# Limits on looking and copying, which big read-only weights would otherwise make slow.
_MOST_OBJECTS = 20_000
_MOST_BYTES = 2**26
# A change keeps its objects alive. So unless a module still defines the agent that made it, it is
# forgotten after this many runs of agents that cannot reach it.
_RUNS_REMEMBERED = 64

_MISSING = object()
_PLAIN = frozenset({int, float, bool, str, bytes, complex, type(None), np.float64, np.float32})
_OUR_PACKAGES = ("blindtrial", "blindtrial_eval", "blindtrial_envs", "blindtrial_server")
_LRU_CACHE = type(cache(len))


class _Kind(NamedTuple):
    """How to copy an object's own contents, put them back, and compare two such copies."""

    read: Callable[[Any], Any]
    write: Callable[[Any, Any], Any]
    same: Callable[[Any, Any], bool] = operator.eq


def _same_items(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    (container.update if isinstance(container, set) else container.extend)(items)


def _write_array(array: Any, data: bytes) -> None:
    array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def _read_cell(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _write_state(generator: Any, state: Any) -> None:
    generator.state = state


def _same_text(one: Any, other: Any) -> bool:
    with np.printoptions(threshold=sys.maxsize):
        return repr(one) == repr(other)


_ITEMS = _Kind(list, _refill, _same_items)
_ARRAY = _Kind(np.ndarray.tobytes, _write_array)
_CELL = _Kind(_read_cell, lambda cell, value: setattr(cell, "cell_contents", value), operator.is_)
_PYTHON_RANDOM = _Kind(random.Random.getstate, random.Random.setstate)
_NUMPY_RANDOM = _Kind(operator.attrgetter("state"), _write_state, _same_text)
_CACHE = _Kind(lambda cached: cached.cache_info().currsize, lambda cached, _: cached.cache_clear())
_TENSOR = _Kind(
    lambda tensor: tensor.detach().clone(),
    lambda tensor, values: tensor.detach().copy_(values),
    lambda one, other: bool(one.equal(other)),
)


def _entry(key: Any) -> _Kind:
    """One key of a dict, or one attribute of a class or of an object with slots."""

    def read(holder: Any) -> Any:
        return _entries(holder).get(key, _MISSING)

    def write(holder: Any, value: Any) -> None:
        if not isinstance(holder, dict):
            delattr(holder, key) if value is _MISSING else setattr(holder, key, value)
        elif value is _MISSING:
            del holder[key]
        else:
            holder[key] = value

    return _Kind(read, write, operator.is_)


def _entries(holder: Any) -> Any:
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, type):
        return vars(holder)
    slots = (
        name
        for base in type(holder).__mro__
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    )
    return {name: getattr(holder, name, _MISSING) for name in slots}


@dataclass
class _Change:
    holder: Any
    kind: _Kind
    before: Any
    after: Any
    run: int = 0  # the one that began at `before`
    idle_runs: int = 0
    code: Any = None  # of the agent that made it

    def stands(self) -> bool:
        try:
            return self.kind.same(self.kind.read(self.holder), self.after)
        except Exception:  # the object is the user's, and may have become anything
            return False


_changes: dict[tuple[int, Any], _Change] = {}
_changing = threading.Lock()
_run_numbers = itertools.count()
# Several threads may be playing one agent, as in a Dask worker.
_under_way: dict[int, "Leftovers"] = {}


class Leftovers:
    """Make one before a run and `record` after it. `found` says whether the agent has any."""

    def __init__(self, agent: Agent) -> None:
        self._code = agent.code
        with _changing:
            self._state = _State(agent)
            others = [run for run in _under_way.values() if id(agent.code) in run._state.reached]
            self._others = [run._state for run in others]
            self.found = self._overlapped = bool(others)
            for run in others:
                run._overlapped = True
            codes = {id(change.code): change.code for change in _changes.values()}
            defined = {key: _is_defined(code) for key, code in codes.items()}
            for place, change in list(_changes.items()):
                reached = id(change.holder) in self._state.reached
                change.idle_runs = (
                    0 if reached or defined[id(change.code)] else change.idle_runs + 1
                )
                if change.idle_runs > _RUNS_REMEMBERED or (
                    reached and not self._others and not change.stands()
                ):
                    del _changes[place]
                elif reached:
                    self.found = True
            self._earlier = dict(_changes) if self.found else {}
            self._number = next(_run_numbers)
            _under_way[self._number] = self

    def undo(self) -> None:
        """In the template, take back what every other run has changed."""
        for state in (self._state, *reversed(self._others)) if self._overlapped else ():
            _take_back(change for _, change in state.changes())
        _take_back(c for c in self._earlier.values() if self._overlapped or c.stands())

    def discard_run(self) -> None:
        """Take back what this run has changed, since it starts again elsewhere."""
        with _changing:
            # What it began with may be another run's doing, and would then pass for the user's.
            if not self._overlapped:
                _take_back(self._outside_libraries(change for _, change in self._state.changes()))

    @contextmanager
    def undone(self) -> Iterator[None]:
        changes = self._outside_libraries(
            change for change in self._earlier.values() if change.stands()
        )
        _take_back(changes)
        try:
            yield
        finally:
            for change in changes:
                with suppress(Exception):
                    change.kind.write(change.holder, change.after)

    def record(self) -> None:
        with _changing:
            del _under_way[self._number]
            for key, change in self._state.changes():
                place, change.run = (id(change.holder), key), self._number
                earlier = _changes.get(place)
                change.code = earlier.code if earlier and _is_defined(earlier.code) else self._code
                if earlier and earlier.run < change.run:
                    change.before, change.run = earlier.before, earlier.run
                _changes[place] = change

    def _outside_libraries(self, changes: Iterable[_Change]) -> list[_Change]:
        """In the caller's process a library's objects are left alone: they may be in use."""
        return [change for change in changes if id(change.holder) not in self._state.in_libraries]


def _is_defined(code: Any) -> bool:
    module = sys.modules.get(str(getattr(code, "__module__", "")))
    return any(value is code for value in list(getattr(module, "__dict__", {}).values()))


def _take_back(changes: Iterable[_Change]) -> None:
    for change in list(changes):
        with suppress(Exception):
            change.kind.write(change.holder, change.before)


class _State:
    """A shallow copy of each changeable object that the agent reaches, the nearest first."""

    def __init__(self, agent: Agent) -> None:
        defined = isinstance(agent.code, FunctionType | type)
        self._home = str(agent.code.__module__).partition(".")[0] if defined else None
        self.reached: dict[int, Any] = {}
        self.in_libraries: set[int] = set()
        self._wholes: list[tuple[Any, _Kind, Any]] = []
        self._mappings: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._bytes_left = _MOST_BYTES
        waiting = deque([agent.make])
        visited: set[int] = set()
        while waiting and len(visited) < _MOST_OBJECTS:
            thing = waiting.popleft()
            if id(thing) not in visited:
                visited.add(id(thing))
                self.reached[id(thing)] = thing
                with suppress(Exception):  # the user's objects can raise anything
                    parts = self._visit(thing)[:_MOST_OBJECTS]
                    parts = [part for part in parts if _may_hold_state(type(part))]
                    waiting += parts
                    if id(thing) in self.in_libraries or self._is_library_object(thing):
                        self.in_libraries.update(map(id, parts))

    def changes(self) -> Iterator[tuple[Any, _Change]]:
        for holder, kind, before in self._wholes:
            with suppress(Exception):
                if not kind.same(before, after := kind.read(holder)):
                    yield _MISSING, _Change(holder, kind, before, after)
        for holder, old in self._mappings.values():
            new = dict(_entries(holder))
            if _same_items(list(old.values()), list(new.values())) and old.keys() == new.keys():
                continue
            for key in old.keys() | new.keys():
                before, after = old.get(key, _MISSING), new.get(key, _MISSING)
                # Python keeps notes of its own in modules and classes.
                if before is not after and not (isinstance(key, str) and key.startswith("__")):
                    yield key, _Change(holder, _entry(key), before, after)

    def _visit(self, thing: Any) -> list[Any]:
        """Copy what the thing holds itself, and return what it leads to."""
        if isinstance(thing, FunctionType):
            return self._visit_function(thing)
        if isinstance(thing, ModuleType):
            return [vars(thing)] if self._is_users(thing.__name__) else []
        if isinstance(thing, type):
            return (
                [*self._copy_entries(thing), *thing.__bases__]
                if self._is_users(thing.__module__)
                else []
            )
        if isinstance(thing, CellType):
            return [self._copy(thing, _CELL)]
        if isinstance(thing, logging.Logger | logging.Handler | threading.Thread):
            return []
        parts = [type(thing), getattr(thing, "__dict__", None), *self._contents(thing)]
        if hasattr(type(thing), "__slots__") and self._is_users(type(thing).__module__):
            parts += self._copy_entries(thing)
        return parts

    def _visit_function(self, function: FunctionType) -> list[Any]:
        parts = [*(function.__closure__ or ()), vars(function)]
        if not self._is_users(function.__globals__.get("__name__")):
            return parts
        # A notebook's globals hold much that is not the agent's, so only those it names count.
        names = function.__globals__
        self._copy_entries(names)
        for name in _names(function.__code__):
            parts += [names.get(name), sys.modules.get(name)]  # it may import inside a function
        return [*parts, function.__defaults__, function.__kwdefaults__]

    def _contents(self, thing: Any) -> list[Any]:
        if isinstance(thing, dict):
            return self._copy_entries(thing)
        if isinstance(thing, list | deque | set):
            return list(self._copy(thing, _ITEMS))
        if isinstance(thing, tuple | frozenset):
            return list(thing)
        if isinstance(thing, partial):
            return [thing.func, thing.args, thing.keywords]
        if isinstance(thing, MethodType | staticmethod | classmethod):
            return [thing.__func__, getattr(thing, "__self__", None)]
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, np.random.Generator):
            return [thing.bit_generator]
        if isinstance(thing, np.random.RandomState):
            return [thing._bit_generator]
        if kind := self._leaf_kind(thing):
            self._copy(thing, kind)
        return []

    def _leaf_kind(self, thing: Any) -> _Kind | None:
        if isinstance(thing, np.random.BitGenerator):
            return _NUMPY_RANDOM
        if isinstance(thing, random.Random):
            return _PYTHON_RANDOM
        if isinstance(thing, _LRU_CACHE):
            return _CACHE
        if isinstance(thing, np.ndarray) and thing.flags.writeable and not thing.dtype.hasobject:
            kind = _ARRAY
        elif isinstance(thing, getattr(sys.modules.get("torch"), "Tensor", ())):
            kind = _TENSOR
        else:
            return None
        if isinstance(thing, np.memmap) or thing.nbytes > self._bytes_left:
            return None
        self._bytes_left -= thing.nbytes
        return kind

    def _is_library_object(self, thing: Any) -> bool:
        if isinstance(thing, FunctionType | type | ModuleType | partial | MethodType):
            return False
        return hasattr(thing, "__dict__") and not self._is_users(type(thing).__module__)

    def _is_users(self, module: str | None) -> bool:
        """The agent's own package counts even if it is installed."""
        package = (module or "").partition(".")[0]
        if package in _OUR_PACKAGES:
            return False
        return package == self._home or not _is_library(package)

    def _copy(self, thing: Any, kind: _Kind) -> Any:
        self._wholes.append((thing, kind, contents := kind.read(thing)))
        return contents

    def _copy_entries(self, holder: Any) -> list[Any]:
        if id(holder) not in self._mappings:
            self.reached[id(holder)] = holder
            self._mappings[id(holder)] = holder, dict(_entries(holder))
        return list(self._mappings[id(holder)][1].values())


def _may_hold_state(kind: type) -> bool:
    """A proxy is passed over, since merely looking at it runs its code."""
    return kind not in _PLAIN and not isinstance(kind.__getattribute__, FunctionType)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _is_library(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    module = sys.modules.get(package)
    names = vars(module) if module else {}
    # A namespace package has folders, but no file.
    file = Path(names.get("__file__") or next(iter(names.get("__path__", ())), ""))
    if {"site-packages", "dist-packages"} & set(file.parts):
        return True
    return file.stem == "__init__" and any(file.parent.parent.glob(f"{package}-*.dist-info"))
