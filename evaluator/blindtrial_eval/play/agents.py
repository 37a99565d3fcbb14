"""Finds an agent by its name, and tells which form it has."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from blindtrial_envs.errors import AgentError, InputError, suggest
from blindtrial_eval.play.generators import seeded_import
from blindtrial_eval.play.models import is_model, network_of

Form = Literal["function", "lane", "batch", "train", "model"]

# The agents that were found by name, which another process can therefore find too.
IMPORTED: dict[str, Any] = {}


@dataclass(frozen=True)
class Agent:
    """`make` is the function or class, with its parameters bound; or a trained model."""

    name: str
    form: Form
    make: Callable[..., Any]

    @property
    def code(self) -> Any:
        """The function or class itself."""
        return _unbound(self.make)

    @property
    def is_reference(self) -> bool:
        """Whether it is one of our own classes, whose tests hold their lanes apart."""
        code = self.code
        home = str(getattr(code, "__module__", ""))
        defined = getattr(sys.modules.get(home), str(getattr(code, "__name__", "")), None)
        return home.startswith("blindtrial_eval.baselines.") and defined is code


def _unbound(code: Any) -> Any:
    while isinstance(code, partial):
        code = code.func
    return code


def lane_seeds(seed: int, lanes: Iterable[int]) -> list[int]:
    """An agent's seeds, from its team's seed and the lanes' indexes alone. They fit 31 bits."""
    digests = (hashlib.sha256(f"{seed}/{lane}".encode()).digest() for lane in lanes)
    return [int.from_bytes(digest[:4], "little") >> 1 for digest in digests]


def as_agent(code: Any, params: Mapping[str, Any] | None = None, name: str | None = None) -> Agent:
    inner = _unbound(code)
    name = name or str(getattr(inner, "__name__", type(inner).__name__))
    form = _form_of(inner, name)
    if form == "model":
        if params:
            raise InputError(f"{name} is a trained model, so it takes no parameters.")
        # Another process finds a model by its name, if it has one; else it is sent the network.
        named = any(inner is own for own in IMPORTED.values())
        return Agent(name, form, inner if named else network_of(inner))
    if params:
        _check_params(code, params, name)
    return Agent(name, form, partial(code, **params) if params else code)


def _form_of(code: Any, name: str) -> Form:
    if inspect.isclass(code):
        if hasattr(code, "start") and hasattr(code, "step"):
            return "lane"
        if hasattr(code, "act"):
            return "batch"
        raise AgentError(f"The class {name} needs the methods start and step, or the method act.")
    if is_model(code):
        return "model"
    if callable(code):
        return "train" if _owns_its_loop(code) else "function"
    if hasattr(code, "act") or hasattr(code, "step"):
        raise AgentError(f"Pass the class {name}, not an instance: every lane needs a fresh agent.")
    raise AgentError(f"An agent is a function, a class or a trained model, not {code!r:.60}.")


def _owns_its_loop(code: Any) -> bool:
    """Whether a function is called `train`, or calls its first argument `env`."""
    try:
        first = next(iter(inspect.signature(code).parameters), None)
    except ValueError:  # a built-in function may have no signature
        return False
    return first == "env" or getattr(code, "__name__", None) == "train"


def _check_params(code: Any, params: Mapping[str, Any], name: str) -> None:
    declared = list(inspect.signature(code).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared):
        return
    known = [p.name for p in declared[1:] if p.name not in ("seed", "seeds")]
    for key in params:
        if key not in known:
            raise InputError(f"{name} has no parameter {key!r}; {suggest(key, known)}")


def import_agent(reference: str) -> Any:
    """Return what `file.py:Name` or `module:Name` names."""
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise InputError(f"Name the agent as file.py:Name or module:Name, not {reference!r}.")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"There is no file {place}.")
    try:
        with seeded_import():
            module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except (Exception, SystemExit) as error:
        raise AgentError(f"Importing {place} failed: {error!r}") from error
    if not hasattr(module, name):
        defined = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__
        ]
        raise InputError(f"{place} defines no {name!r}; {suggest(name, defined)}")
    home = Path(place).resolve() if place.endswith(".py") else place
    code = IMPORTED[f"{home}:{name}"] = getattr(module, name)
    return code


def _import_module(name: str) -> ModuleType:
    # As with `python -m`; an installed command does not search the working folder by itself.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return import_module(name)


def _import_file(path: Path) -> ModuleType:
    path = path.resolve()
    # Two teams' agent.py, or a random.py, must not take each other's or a library's place.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module
