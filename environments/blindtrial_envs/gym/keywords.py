"""The keywords that a constructor takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec, load_env_creator

from blindtrial_envs.gym.paths import like

Keywords = dict[str, inspect.Parameter]


def creator_of(spec: EnvSpec) -> Callable[..., Any]:
    creator: Any = spec.entry_point
    return load_env_creator(creator) if isinstance(creator, str) else creator


def keywords_of(creator: Callable[..., Any], given: Mapping[str, Any] | None = None) -> Keywords:
    """Those that it declares, and those that it is `given`, with these values as their defaults."""
    declared: Keywords = {}
    # A constructor that takes **keywords passes them on to its parent's.
    for maker in creator.__mro__[:-1] if isinstance(creator, type) else [creator]:
        taken = inspect.signature(maker).parameters.values()
        named = (p for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        declared = {p.name: p for p in named} | declared
        if not any(p.kind is p.VAR_KEYWORD for p in taken):
            break
    for name, value in (given or {}).items():
        own = declared.get(name) or inspect.Parameter("given", inspect.Parameter.KEYWORD_ONLY)
        declared[name] = own.replace(default=value)
    return declared


def as_declared(given: Mapping[str, Any], keywords: Keywords) -> dict[str, Any]:
    """Make a tuple of each list whose keyword asks for one."""
    fitted = dict(given)
    for name in given.keys() & keywords.keys():
        annotation = str(keywords[name].annotation).lower()
        only_tuples = "tuple" in annotation and "list" not in annotation
        fitted[name] = like(() if only_tuples else keywords[name].default, given[name])
    return fitted
