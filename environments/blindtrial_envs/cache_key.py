"""A digest of everything that Numba would compile into a loop.

It follows the loop's closure and globals to each function and constant, as they are in memory.
So it does not matter which file defines one, or whether a constant was read from a data file.
"""

import hashlib
import sys
from collections import deque
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import builtin_registry

# These are known by name alone. Numba's own key has its version and Python's.
_LIBRARIES = sys.stdlib_module_names | {"numba", "llvmlite", "numpy", "scipy"}
_SCALARS = (str, int, float, complex, bytes, range, slice, np.dtype, type(None))


def cache_key(loop: Callable[..., Any], layout: str) -> str:
    walk = _Walk()
    waiting: deque[Any] = deque([np.__version__, layout, loop])
    while waiting:
        waiting += walk.visit(waiting.popleft())
        if not waiting:
            waiting += walk.found_by_name()
    return hashlib.sha256("\n".join(walk.lines).encode(errors="replace")).hexdigest()[:16]


class _Walk:
    """Writes a line for each thing that it visits, the same in every process."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # keeps each alive, so no id is used twice
        self._names: set[str] = set()
        self._modules: list[ModuleType] = []
        self._followed: set[tuple[int, str]] = set()
        self._overloads = _own_overloads()

    def visit(self, thing: Any) -> list[Any]:
        """Describe the thing, and return those that it leads to."""
        parts: list[Any] = []
        if isinstance(thing, _SCALARS):
            line = repr(thing)
        elif isinstance(thing, tuple):
            line, parts = f"tuple {len(thing)} {getattr(thing, '_fields', '')}", list(thing)
        elif isinstance(thing, (np.ndarray, np.generic)):
            line = f"{thing.dtype!r} {thing.shape} {hashlib.sha256(thing.tobytes()).hexdigest()}"
        elif id(thing) in self._seen:
            line = f"as line {self._seen[id(thing)][0]}"
        else:
            self._seen[id(thing)] = len(self.lines), thing
            line, parts = self._describe(thing)
        self.lines.append(line)
        return parts

    def found_by_name(self) -> Iterator[Any]:
        """The attributes of modules, and the `@overload`s, that the code so far may use."""
        for module in self._modules:
            for name in sorted(self._names & vars(module).keys()):
                if self._is_new(module, name):
                    yield name, vars(module)[name]
        found = []
        for template in self._overloads:
            key, code = template.key, template._overload_func
            name = getattr(template, "_attr", None) or getattr(key, "__name__", "")
            if isinstance(key, FunctionType) and not _in_library(key):
                place = self._seen.get(id(key), (None,))[0]
            else:  # it teaches Numba a method, or a library's function
                place = -1 if name in self._names else None
            if place is not None and self._is_new(template, name):
                found.append((place, name, code, getattr(template, "_jit_options", None)))
        yield from sorted(found, key=lambda overload: overload[:2])  # not in the order of imports

    def _is_new(self, owner: Any, name: str) -> bool:
        new = (id(owner), name) not in self._followed
        self._followed.add((id(owner), name))
        return new

    def _describe(self, thing: Any) -> tuple[str, list[Any]]:
        if isinstance(thing, CodeType):  # without its file and lines, which change no result
            arguments = thing.co_argcount, thing.co_kwonlyargcount, thing.co_flags
            names = thing.co_names, thing.co_varnames, thing.co_freevars
            line = f"{thing.co_code.hex()} {thing.co_exceptiontable.hex()} {arguments} {names}"
            inner = [own for own in thing.co_consts if isinstance(own, CodeType | frozenset)]
            return f"{line} {[... if own in inner else own for own in thing.co_consts]}", inner
        if isinstance(thing, list | dict):
            return "items", [tuple(thing.items() if isinstance(thing, dict) else thing)]
        if isinstance(thing, set | frozenset):
            return repr(sorted(map(repr, thing))), []
        if isinstance(thing, types.Type):
            return f"{thing!r} {getattr(thing, 'sig', '')}", []
        if isinstance(thing, ModuleType):
            self._modules += [] if _in_library(thing) else [thing]
            return thing.__name__, []
        named = thing if hasattr(thing, "__name__") else type(thing)
        line = f"{getattr(named, '__module__', '')}.{named.__name__}"
        if wrapped := getattr(thing, "__wrapped__", None):  # by `njit` or `intrinsic`, say
            own = self._parts_of(thing) if isinstance(thing, FunctionType) else []
            return line, [wrapped, getattr(thing, "targetoptions", None), *own]
        if _in_library(named):
            return line, []
        if isinstance(thing, FunctionType):
            return line, self._parts_of(thing)
        if jitted := getattr(thing, "class_type", None):  # a `jitclass`
            return line, [jitted.jit_methods, jitted.jit_static_methods, jitted.jit_props]
        # A class or an instance, such as a named tuple's class or an enum.
        members = [pair for pair in getattr(thing, "__dict__", {}).items() if pair[0][:1] != "_"]
        private = [getattr(thing, name, None) for name in ("_fields", "_field_defaults", "_value_")]
        return line, [members, private, getattr(thing, "__bases__", type(thing))]

    def _parts_of(self, function: FunctionType) -> list[Any]:
        names = list(dict.fromkeys(_names_in(function.__code__)))
        self._names.update(names)
        known = function.__globals__
        return [
            function.__code__,
            (function.__defaults__, function.__kwdefaults__),
            tuple(map(_contents, function.__closure__ or ())),
            tuple((name, known[name]) for name in names if name in known),
        ]


def _own_overloads() -> list[Any]:
    """Numba's templates for the overloads that no library made. Every kernel has one."""
    return [
        template
        for template in (*builtin_registry.functions, *builtin_registry.attributes)
        if hasattr(template, "_overload_func")
        and not (_in_library(template._overload_func) and _in_library(template.key))
    ]


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # its variable has no value yet
        return None


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _in_library(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return (module or "builtins").partition(".")[0] in _LIBRARIES
