"""What a theta may set in a Gymnasium environment: keywords, attributes and a MuJoCo model."""

import inspect
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from blindtrial_envs.gym import libraries, paths, physics
from blindtrial_envs.gym.finding import Allowed, forbidden_value
from blindtrial_envs.gym.keywords import Keywords, keywords_of
from blindtrial_envs.parameters import COMMON_NAMES, FOR_PROBES, Parameter, Value

MAX_SETTINGS = 2000
MAX_NAME = 200

Kind = Literal["keyword", "attribute", "model"]
Effect = Literal["unknown", "sure", "none"]

# What `gymnasium.make` keeps for itself, what only affects drawing, and the notation's own words.
_HIDDEN = re.compile(r"^_|render|screen|camera|np_random")
_NOT_SETTINGS = re.compile(
    rf"^(id|self|max_episode_steps|disable_env_checker|choice|weights|isopen)$|{_HIDDEN.pattern}"
)
# Environments seldom check these, and play on with nonsense.
_POSITIVE = re.compile(r"mass|length|^[ml]$", re.IGNORECASE)
# An environment may take its config by one of these names, and keep it by another.
_CONFIGS = ("config", "cfg", "conf", "env_config", "params", "parameters", "settings", "options")
_DOCS = {"keyword": "A constructor keyword.", "attribute": "An attribute, set after construction."}


@dataclass(frozen=True)
class Setting(Parameter):
    """`default` only gives the kind: a setting that a task leaves out is not passed at all.

    A `loose` one has a default that says little. If that is a whole number it takes any number,
    and otherwise, as for None, any value or list. `effect` is what is known without playing.
    Unless `guard` is None, as it is not on a server, no text may name a file or another module.
    """

    kind: Kind = "keyword"
    loose: bool = False
    effect: Effect = "unknown"
    guard: Allowed = None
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

    @property
    def listed(self) -> bool:
        return self.effect != "none"

    def objection(self, value: Value) -> str | None:
        if self.effect == "none":
            return f"{self.name} has no effect: the environment does not read it when it plays"
        why = forbidden_value(self.name, value, self.guard)
        return why or (None if self.takes_lists else super().objection(value))

    def cast(self, value: Value) -> Value:
        return value if self.loose else super().cast(value)

    def to_json(self) -> dict[str, Any]:
        """A float is written as text, since JSON has no infinity and may write 1.0 as 1."""
        known = {"name": self.name, "kind": self.kind, "loose": self.loose, "effect": self.effect}
        if type(self.default) is float:
            return {**known, "real": repr(self.default)}
        return {**known, "default": self.default}

    @classmethod
    def from_json(cls, written: Mapping[str, Any]) -> "Setting":
        name, kind, loose, effect = (written[key] for key in ("name", "kind", "loose", "effect"))
        default = float(written["real"]) if "real" in written else written["default"]
        json.dumps(written, allow_nan=False, ensure_ascii=False).encode()
        if not (
            _is_name(name)
            and kind in get_args(Kind)
            and effect in get_args(Effect)
            and (loose is True or (loose is False and type(default) in (bool, int, float, str)))
        ):
            raise ValueError(f"the parameter {name!r:.60} is not one that a theta can set")
        return replace(_declare(name, default, kind, loose), effect=effect)


def _is_name(name: Any) -> bool:
    fits = isinstance(name, str) and len(name) <= MAX_NAME and name.isprintable()
    return fits and name not in COMMON_NAMES and not name.startswith(FOR_PROBES)


def may_be_set(name: str) -> bool:
    first, *rest = name.split(".")
    hidden = _NOT_SETTINGS.search(first) or any(map(_HIDDEN.search, rest))
    return _is_name(name) and not hidden


def _declare(name: str, default: Any, kind: Kind, loose: bool) -> Setting:
    first, last = name.partition(".")[0], name.rpartition(".")[2]
    if kind == "model":
        low, high = (-math.inf, 0.0) if name == "gravity" else (0.0, math.inf)
        positive = first == "mass_scale"
        return Setting(name, default, physics.DOCS[first], low, high, positive, kind=kind)
    positive = type(default) is float and default > 0 and bool(_POSITIVE.search(last))
    low = 0 if positive else -math.inf
    return Setting(name, default, _DOCS[kind], low, exclusive=positive, kind=kind, loose=loose)


def _setting(name: str, default: Any, kind: Kind, annotation: Any = None) -> Setting:
    if isinstance(default, np.generic | np.ndarray):
        default = default.tolist()
    if type(default) is int and annotation in (float, "float"):
        default = float(default)
    # People write `speed = 1` for a speed that may well be 0.5.
    unsure = type(default) is int and annotation not in (int, "int")
    loose = unsure or type(default) not in (bool, int, float, str)
    if loose and not unsure:  # only to be shown, so keep what JSON can hold
        default = None if default is inspect.Parameter.empty else default
        shown = json.dumps(default, default=_shown, skipkeys=True)
        default = json.loads(shown, parse_constant=str) if len(shown) < 2000 else None
    return _declare(name, default, kind, loose)


def _shown(value: Any) -> Any:
    return value.item() if isinstance(value, np.number) else type(value).__name__


def flat_settings(env: Any, keywords: Keywords) -> dict[str, Setting]:
    """Those of version 1. A name that is both a keyword and an attribute is the keyword."""
    found = {name: inspect.getattr_static(env, name, None) for name in dir(env)}
    settings = {n: _setting(n, x, "attribute") for n, x in found.items() if paths.is_scalar(x)}
    for name, declared in keywords.items():
        settings[name] = _setting(name, declared.default, "keyword", declared.annotation)
    return {name: x for name, x in settings.items() if may_be_set(name)}


def find_settings(env: Any, keywords: Keywords) -> dict[str, Setting]:
    """A keyword hides a model's parameter of the same name, and both hide an attribute."""
    settings: dict[str, Setting] = {}
    for setting in islice(_every_setting(env, keywords), MAX_SETTINGS):
        if libraries.is_idle(env, setting.name):
            setting = replace(setting, effect="none")
        elif libraries.has_rare_effect(env, setting.name):
            setting = replace(setting, effect="sure")
        if may_be_set(setting.name):
            settings.setdefault(setting.name, setting)
    return settings


def _every_setting(env: Any, keywords: Keywords) -> Iterator[Setting]:
    for name, declared in keywords.items():
        if (holder := nested_default(env, name, declared)) is None:
            yield _setting(name, declared.default, "keyword", declared.annotation)
        for path, default in paths.leaves(name, holder):
            yield _setting(path, default, "keyword")
    for path, constructor in libraries.nested_constructors(env).items():
        for name, declared in keywords_of(constructor).items():
            if name != "env":
                yield _setting(f"{path}.{name}", declared.default, "keyword", declared.annotation)
    for name, default in physics.model_defaults(env).items():
        yield _setting(name, default, "model")
    # Shallow ones come first, in case a deep object holds more than the limit.
    found = {n: x for n, x in paths.attributes(env).items() if n not in keywords and may_be_set(n)}
    found.pop("metadata", None)
    for name in sorted(found, key=lambda name: bool(paths.members(found[name]))):
        for path, default in paths.leaves(name, found[name]):
            yield _setting(path, default, "attribute")


def nested_default(env: Any, name: str, declared: inspect.Parameter | None) -> Any:
    """The whole dict or object that a keyword stands for, or None if it is a plain value.

    An environment that fills in what was left out keeps the result as an attribute.
    """
    given, annotation = (declared.default, str(declared.annotation)) if declared else (None, "")
    if given is not None and not isinstance(given, Mapping):
        return given if paths.members(given) else None
    names = (name, *_CONFIGS) if name in _CONFIGS else (name,)
    kept = [inspect.getattr_static(env, f"{x}{own}", None) for own in names for x in ("", "_")]
    whole = next((own for own in (*kept, given) if paths.members(own)), None)
    takes_dict = given is not None or re.search("dict|mapping", annotation, re.IGNORECASE)
    if takes_dict and whole is not None and not isinstance(whole, Mapping):
        return {key: x for key, x in paths.members(whole).items() if key in paths.fields(whole)}
    return whole
