"""From `gym:Id` or `gym:module:Id` to Gymnasium's spec, importing only what is allowed."""

import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec

from blindtrial_envs.errors import InputError, suggest

PREFIX = "gym:"
_GYMNASIUMS_OWN = ("gymnasium.envs", "gymnasium.wrappers")

# The modules, with their submodules, that may be imported. None allows any.
Allowed = Collection[str] | None


def find_spec(name: str, allowed: Allowed) -> EnvSpec:
    """`Id` is a registered id or, after a module, the name of an environment class in it."""
    module_name, _, env_id = name.removeprefix(PREFIX).rpartition(":")
    module = _import(module_name, allowed) if module_name else None
    if not module and env_id not in gymnasium.registry:
        for other in allowed or ():  # importing a module is what registers its ids
            _import(other, allowed)
    found: Any = vars(module).get(env_id) if module else None
    if env_id in gymnasium.registry:
        spec = gymnasium.registry[env_id]
    elif isinstance(found, type) and issubclass(found, gymnasium.Env):
        spec = EnvSpec(env_id, entry_point=cast(Any, found))
    else:
        raise InputError(f"Gymnasium has no environment {env_id!r}; {_hint(env_id)}")
    if spec.entry_point is None:
        raise InputError(f"{env_id} is registered only as a vector; each lane needs its own copy")
    for entry_point in (spec.entry_point, *(w.entry_point for w in spec.additional_wrappers)):
        _check_allowed(_module_of(entry_point), allowed)
    return spec


def _hint(env_id: str) -> str:
    nearest = suggest(env_id, gymnasium.registry)
    if nearest.startswith("did you mean"):
        return nearest
    return "if a module registers it, write gym:module:Id"


def _module_of(entry_point: Any) -> str:
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return str(getattr(entry_point, "func", entry_point).__module__)  # a partial has a func


def forbidden_module(module: str, allowed: Collection[str]) -> str | None:
    """Say why a server may not import the module, if it may not."""
    if any(f"{module}.".startswith(f"{parent}.") for parent in allowed):
        return None
    return (
        f"this server may not import the module {module!r}; "
        f"its operator can start it with --allow-module {module}"
    )


def _check_allowed(module: str, allowed: Allowed) -> None:
    if allowed is not None and (why := forbidden_module(module, (*_GYMNASIUMS_OWN, *allowed))):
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
