"""A digest of an agent's code, the same in every process until that code is edited."""

import ast
import hashlib
import inspect
import io
import json
import re
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

# cloudpickle and Numba tag what they copy with a random UUID.
_TAG = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")
_OUR_PACKAGES = ("blindtrial", "blindtrial_eval", "blindtrial_envs")


@dataclass(frozen=True)
class Fingerprint:
    """`files` pairs each source file's path with its digest."""

    digest: str
    files: tuple[tuple[Path, str], ...]

    def edited(self) -> list[Path]:
        """A worker on another machine may not have the files, and cannot tell."""
        return [path for path, known in self.files if path.is_file() and _digest(path) != known]


def fingerprint(agent: Any) -> Fingerprint:
    """Covers what a script or notebook defined, and the source of the user's modules it reaches.

    An agent that is given by name must have been imported. Installed libraries and data files are
    left out.
    """
    if isinstance(agent, str):
        place, _, name = agent.rpartition(":")
        defined: Any = name
        modules = _modules_at(place)
    else:
        walk = _CodeWalker()
        walk.dump(agent)
        defined = walk.texts, hashlib.sha256(walk.other_bytes.getvalue()).hexdigest()
        modules = walk.modules
    files = _sources(modules)
    digest = hashlib.sha256(repr((defined, sorted(files.values()))).encode()).hexdigest()
    return Fingerprint(digest, tuple(files.items()))


def digest_of(value: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def _modules_at(place: str) -> list[ModuleType]:
    if not place.endswith(".py"):
        return [sys.modules[place]] if place else []
    file, loaded = str(Path(place).resolve()), list(sys.modules.values())
    return [module for module in loaded if getattr(module, "__dict__", {}).get("__file__") == file]


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


class _CodeWalker(cloudpickle.Pickler):  # type: ignore[misc]
    """Visits what a worker would be sent, leaving out what differs between equal agents."""

    def __init__(self) -> None:
        self.other_bytes = io.BytesIO()
        super().__init__(self.other_bytes)
        self.texts: list[str] = []
        self.modules: list[ModuleType] = []

    def persistent_id(self, thing: Any) -> int | None:
        if module := _module_of(thing):
            self.modules.append(module)
        if type(thing) not in (str, CodeType, set, frozenset):
            return None
        self.texts.append(_stable_repr(thing))
        return 0


def _stable_repr(thing: Any) -> str:
    if isinstance(thing, CodeType):  # without its file and lines, which a notebook makes up
        constants = [_stable_repr(constant) for constant in thing.co_consts]
        return repr((thing.co_code, thing.co_names, thing.co_varnames, constants))
    if isinstance(thing, set | frozenset):
        return repr(sorted(map(repr, thing)))
    return "" if isinstance(thing, str) and _TAG.fullmatch(thing) else repr(thing)


def _module_of(thing: Any) -> ModuleType | None:
    if isinstance(thing, ModuleType):
        return thing
    if inspect.isclass(thing) or inspect.isfunction(thing):
        return sys.modules.get(thing.__module__)
    return None


def _sources(modules: list[ModuleType]) -> dict[Path, str]:
    libraries = [sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")]
    digests, visited = {}, {"__main__"}
    while modules:
        module = modules.pop()
        names = vars(module)
        if module.__name__ in visited or module.__name__.partition(".")[0] in _OUR_PACKAGES:
            continue
        visited.add(module.__name__)
        file = Path(names.get("__file__") or "")
        if "site-packages" in file.parts or any(map(file.is_relative_to, libraries)):
            continue
        if file.is_file():
            digests[file] = _digest(file)
        for value in list(names.values()):
            if found := _module_of(value) or _module_of(type(value)):
                modules.append(found)
        modules += _imported_from(file, names.get("__package__"))
    return digests


def _imported_from(file: Path, package: str | None) -> list[ModuleType]:
    """`from settings import RATE` leaves no trace of its module, except in the source."""
    if file.suffix != ".py" or not file.is_file():
        return []
    try:
        nodes: list[ast.AST] = [ast.parse(file.read_bytes())]
    except (SyntaxError, ValueError):
        return []  # It is being edited, and its digest shows that.
    named = []
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                named.append(resolve_name("." * node.level + (node.module or ""), package))
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes += ast.iter_child_nodes(node)
    return [sys.modules[name] for name in named if name in sys.modules]
