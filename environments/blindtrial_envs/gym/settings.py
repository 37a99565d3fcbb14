"""What a theta may set in a Gymnasium environment: constructor keywords, and plain attributes."""

import inspect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from blindtrial_envs.parameters import Parameter, Value

# What `gymnasium.make` keeps for itself, what only affects drawing, and the notation's own words.
_NOT_SETTINGS = re.compile(
    r"^(_|(id|self|max_episode_steps|disable_env_checker|choice|weights|isopen)$)"
    r"|render|screen|camera|np_random"
)
# Environments seldom check these, and play on with nonsense.
_POSITIVE = re.compile(r"mass|length|^[ml]$", re.IGNORECASE)
_NAMES_A_FILE = re.compile(r"(file|filename|path|dir|directory|folder|url|uri)s?$", re.IGNORECASE)
_LOOKS_LIKE_A_PATH = re.compile(r"[/\\]|^~|^\.\.?$")


@dataclass(frozen=True)
class Setting(Parameter):
    """`default` only gives the kind: a setting that a task leaves out is not passed at all.

    A `loose` one has a default that says little. If that is a whole number it takes any number,
    and otherwise, as for None, any value or list. With `paths` off, as on a server, no text may
    name a file.
    """

    keyword: bool = False
    loose: bool = False
    paths: bool = True
    optional: ClassVar[bool] = True

    @property
    def takes_lists(self) -> bool:
        return self.loose and type(self.default) is not int

    @property
    def continuous(self) -> bool:
        return self.loose or super().continuous

    @property
    def allowed(self) -> str:
        return "any value" if self.takes_lists else super().allowed

    def objection(self, value: Value) -> str | None:
        if not self.paths and any(
            _NAMES_A_FILE.search(self.name) or _LOOKS_LIKE_A_PATH.search(text)
            for text in _texts(value)
        ):
            return (
                "a competition cannot name a file on the server; register an environment that "
                "has this value, in a module that the operator allows"
            )
        return None if self.takes_lists else super().objection(value)

    def cast(self, value: Value) -> Value:
        return value if self.loose else super().cast(value)


def find_settings(spec: EnvSpec, env: gymnasium.Env[Any, Any], paths: bool) -> dict[str, Setting]:
    """A name that is both a keyword and an attribute is passed as the keyword."""
    settings = {}
    for name in dir(env.unwrapped):
        value = inspect.getattr_static(env.unwrapped, name, None)  # runs no property
        if isinstance(value, bool | int | float | str | np.number | np.bool_):
            settings[name] = _setting(name, value, None, paths)
    for name, declared in _keywords(spec).items():
        settings[name] = _setting(name, spec.kwargs.get(name, declared.default), declared, paths)
    return {name: x for name, x in settings.items() if not _NOT_SETTINGS.search(name)}


def _keywords(spec: EnvSpec) -> dict[str, inspect.Parameter]:
    creator: Any = spec.entry_point
    if isinstance(creator, str):
        creator = load_env_creator(creator)
    found = {name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in spec.kwargs}
    declared: dict[str, inspect.Parameter] = {}
    # A constructor that takes **keywords passes them on to its parent's.
    for maker in creator.__mro__[:-1] if isinstance(creator, type) else [creator]:
        taken = inspect.signature(maker).parameters.values()
        named = (p for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        declared = {p.name: p for p in named} | declared
        if not any(p.kind is p.VAR_KEYWORD for p in taken):
            break
    return found | declared


def _setting(name: str, default: Any, declared: inspect.Parameter | None, paths: bool) -> Setting:
    if isinstance(default, np.generic):
        default = default.item()
    annotation = declared.annotation if declared else None
    if type(default) is int and annotation in (float, "float"):
        default = float(default)
    # People write `speed = 1` for a speed that may well be 0.5.
    unsure = type(default) is int and annotation not in (int, "int")
    loose = unsure or type(default) not in (bool, int, float, str)
    if loose and not unsure:  # only to be shown, so keep what JSON can hold
        shown = json.dumps(default, default=lambda x: type(x).__name__, skipkeys=True)
        default = json.loads(shown, parse_constant=str)
    positive = type(default) is float and default > 0 and bool(_POSITIVE.search(name))
    return Setting(
        name,
        default,
        "A constructor keyword." if declared else "An attribute, set after construction.",
        low=0 if positive else -np.inf,
        exclusive=positive,
        keyword=declared is not None,
        loose=loose,
        paths=paths,
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
