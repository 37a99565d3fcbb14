"""Copies a function together with the state that it keeps outside itself."""

import copy
import random
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np
from gymnasium import Space

# Other objects are shared: copying a model, a file or a connection can do more harm than good.
_STATE = (
    *(dict, list, set, deque, np.ndarray, Space),
    *(random.Random, np.random.Generator, np.random.RandomState),
)


def throwaway(code: Any) -> Any:
    """A copy whose calls leave the original's counters, tables and generators as they were.

    >>> seen = []
    >>> throwaway(lambda x: seen.append(x) or len(seen))("a"), seen
    (1, [])
    """
    return _Copier().copy(code)


class _Copier:
    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}
        self._home: dict[str, Any] | None = None
        self._globals: dict[str, Any] = {}

    def copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, partial):
            keywords = {key: self.copy(item) for key, item in value.keywords.items()}
            return partial(self.copy(value.func), *map(self.copy, value.args), **keywords)
        if isinstance(value, FunctionType):
            if self._home is None:
                self._home, self._globals = value.__globals__, dict(value.__globals__)
            return self._function(value) if value.__globals__ is self._home else value
        if isinstance(value, _STATE):
            with suppress(Exception):  # it may hold anything
                return copy.deepcopy(value, self._copies)
        return value

    def _function(self, original: FunctionType) -> FunctionType:
        cells = original.__closure__ or ()
        closure = tuple(self._copies.setdefault(id(cell), CellType()) for cell in cells)
        function = FunctionType(original.__code__, self._globals, closure=closure)
        self._copies[id(original)] = function
        function.__defaults__ = tuple(map(self.copy, original.__defaults__ or ()))
        function.__kwdefaults__ = original.__kwdefaults__
        vars(function).update({key: self.copy(item) for key, item in vars(original).items()})
        for cell, fresh in zip(cells, closure, strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                fresh.cell_contents = self.copy(cell.cell_contents)
        for name in original.__globals__.keys() & set(_names(original.__code__)):
            self._globals[name] = self.copy(original.__globals__[name])
        return function


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
