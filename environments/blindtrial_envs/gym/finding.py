"""From a recipe's names to Gymnasium's spec and to wrappers, importing only what is allowed."""

import base64
import pickle
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec as find_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.gym.games import Game, seat_spec
from blindtrial_envs.gym.recipe import Recipe

GYMNASIUMS_OWN = ("gymnasium.envs", "gymnasium.wrappers")
NOT_FOR_A_SERVER = (
    "a class or a function plays only in the Python that has it; put the class in a file, list "
    'that under [tasks.runtime] files, and write domain = "gym:module:Class"'
)
_NAMES_A_FILE = re.compile(r"(file|filename|path|dir|directory|folder|url|uri)s?$", re.IGNORECASE)
_LOOKS_LIKE_A_PATH = re.compile(r"[/\\]|^~|^\.\.?$")
_LOOKS_LIKE_AN_IMPORT = re.compile(r"(([A-Za-z_]\w*)(\.\w+)*)[.:][A-Za-z_][\w-]*")

# The modules, with their submodules, that may be imported. None allows any.
Allowed = Collection[str] | None

# The caller's own classes and functions stand for their pickles, so a debugger stops in them.
_factories: dict[str, Callable[..., Any]] = {}


def pickle_factory(factory: Callable[..., Any]) -> str:
    import cloudpickle  # a runtime does not have it

    try:
        pickled = base64.b64encode(cloudpickle.dumps(factory)).decode()
    except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"it cannot be sent to another process: {error}; "
            "put the class in a file, and name it as gym:module:Class"
        ) from error
    _factories[pickled] = factory
    return pickled


def find_spec(recipe: Recipe, allowed: Allowed) -> EnvSpec:
    """`Id` is a registered id or, after a module, the name of an environment class in it."""
    check_recipe(recipe, allowed)
    if recipe.factory:
        if recipe.factory not in _factories:
            _factories[recipe.factory] = pickle.loads(base64.b64decode(recipe.factory))
        return EnvSpec("Factory", entry_point=_factories[recipe.factory])
    module_name, env_id = recipe.module_and_id
    module = _import(module_name, allowed) if module_name else None
    if recipe.is_game:
        return seat_spec(recipe, _find_game(env_id, module, allowed))
    if not module and env_id not in gymnasium.registry:
        for other in allowed or ():  # importing a module is what registers its ids
            _import(other, allowed)
    found: Any = vars(module).get(env_id) if module else None
    if env_id in gymnasium.registry:
        spec = gymnasium.registry[env_id]
    elif isinstance(found, type) and issubclass(found, gymnasium.Env):
        spec = EnvSpec(env_id, entry_point=cast(Any, found))
    else:
        raise InputError(f"Gymnasium has no environment {env_id!r}; {_hint(env_id, module)}")
    if spec.entry_point is None:
        raise InputError(f"{env_id} is registered only as a vector; each lane needs its own copy")
    for entry_point in (spec.entry_point, *(w.entry_point for w in spec.additional_wrappers)):
        _check_allowed(_module_of(entry_point), allowed)
    return spec


def _find_game(game_id: str, module: ModuleType | None, allowed: Allowed) -> Game:
    """An id that is registered in both ways is played in parallel. PettingZoo's own are allowed."""
    try:
        zoo = import_module("pettingzoo")
    except ImportError as error:
        raise InputError(
            'PettingZoo is not installed; add "pettingzoo" and what the game needs, such as '
            '"pygame-ce", to [tasks.runtime] requirements'
        ) from error
    registry = getattr(zoo, "aec_registry", {}) | getattr(zoo, "parallel_registry", {})
    if spec := registry.get(game_id):
        home = _module_of(spec.entry_point)
        _check_allowed(home, None if allowed is None else (*allowed, "pettingzoo"))
        creator = spec.entry_point
        if isinstance(creator, str):
            creator = getattr(_import(home, None), creator.partition(":")[2])
        cycles = {"max_cycles": spec.max_cycles} if spec.max_cycles not in (None, -1) else {}
        return Game(creator, cycles | spec.kwargs)
    found: Any = vars(module).get(game_id) if module else None
    if isinstance(found, type) and issubclass(found, zoo.AECEnv | zoo.ParallelEnv):
        _check_allowed(found.__module__, allowed)
        return Game(found, {})
    if callable(found) and allowed is None:  # such as the customary `env` and `parallel_env`
        return Game(found, {})
    nearest = suggest(game_id, [*registry, *_subclasses(module, zoo.AECEnv | zoo.ParallelEnv)])
    raise InputError(
        f"PettingZoo has no game {game_id!r}; {nearest} (for a module's own, write zoo:module:Id)"
    )


def find_wrapper(name: str, allowed: Allowed) -> Callable[..., Any]:
    module_name, class_name = _split_wrapper(name)
    module = _import(module_name, allowed)
    try:
        found = getattr(module, class_name)
    except Exception as error:  # Gymnasium explains in an error of its own that one was renamed
        known = _subclasses(module, gymnasium.Wrapper)
        raise InputError(f"{error}; {suggest(class_name, known)}") from error
    if not (isinstance(found, type) and issubclass(found, gymnasium.Wrapper)):
        raise InputError(f"{name} is not a subclass of gymnasium.Wrapper")
    _check_allowed(found.__module__, allowed)
    return found


def _split_wrapper(name: str) -> tuple[str, str]:
    module, _, class_name = name.rpartition(":" if ":" in name else ".")
    if not module:
        raise InputError(f"write a wrapper as module:Class, such as gymnasium.wrappers:{name}")
    return module, class_name


def _subclasses(module: ModuleType | None, parent: Any) -> list[str]:
    named = vars(module).items() if module else ()
    return [name for name, x in named if isinstance(x, type) and issubclass(x, parent)]


def _hint(env_id: str, module: ModuleType | None) -> str:
    nearest = suggest(env_id, [*gymnasium.registry, *_subclasses(module, gymnasium.Env)])
    if nearest.startswith("did you mean"):
        return nearest
    return "if a module registers it, write gym:module:Id"


def _module_of(entry_point: Any) -> str:
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return str(getattr(entry_point, "func", entry_point).__module__)  # a partial has a func


def check_recipe(recipe: Recipe, allowed: Allowed) -> None:
    """Refuse what a server may not import or open, as far as can be told with no import."""
    if recipe.factory and (allowed is not None or recipe.runtime):
        raise InputError(NOT_FOR_A_SERVER)
    if allowed is None:
        return
    if module := recipe.module_and_id[0]:
        _check_allowed(module, allowed)
    for wrapper in recipe.wrappers:
        _check_allowed(_split_wrapper(wrapper["class"])[0], allowed)
    for kwargs in (recipe.kwargs, *(wrapper.get("kwargs", {}) for wrapper in recipe.wrappers)):
        for name, value in kwargs.items():
            if why := forbidden_value(name, value, allowed):
                raise InputError(f"{name!r:.80} in kwargs: {why}")


def forbidden_module(module: str, allowed: Collection[str]) -> str | None:
    """Say why a server may not import the module, if it may not."""
    if any(f"{module}.".startswith(f"{parent}.") for parent in allowed):
        return None
    return (
        f"this server may not import the module {module!r}; "
        f"its operator can start it with --allow-module {module}"
    )


def forbidden_value(name: str, value: Any, allowed: Allowed) -> str | None:
    """Say why a server may not hand this to an environment, which could open or import it."""
    if allowed is None:
        return None
    for key, text in _texts(name, value):
        if _NAMES_A_FILE.search(key) or _LOOKS_LIKE_A_PATH.search(text):
            return (
                "a competition cannot name a file on the server; send it under [tasks.runtime] "
                "files, or register an environment that has this value in an allowed module"
            )
        named = _LOOKS_LIKE_AN_IMPORT.fullmatch(text)
        installed = named and (named[2] in sys.modules or find_module(named[2]))
        if named and installed and (why := forbidden_module(named[1], (*GYMNASIUMS_OWN, *allowed))):
            return why
    return None


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _texts(key if _NAMES_A_FILE.search(key) else inner, item)


def _check_allowed(module: str, allowed: Allowed) -> None:
    if allowed is not None and (why := forbidden_module(module, (*GYMNASIUMS_OWN, *allowed))):
        raise InputError(why)


def _import(name: str, allowed: Allowed) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{name!r} is not a module's name; write gym:Id or gym:module:Id")
    _check_allowed(name, allowed)
    # As with `python -m`; an installed command does not search the working folder by itself.
    if allowed is None and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return import_module(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"importing {name} failed: {error!r}") from error
