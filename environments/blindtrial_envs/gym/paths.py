"""Dotted paths, such as `config.vehicles_count`, into dicts and plain objects."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

MAX_DEPTH = 4
_LONGEST_LIST = 64
_SCALARS = (bool, int, float, str, np.number, np.bool_)
# Their objects are machinery, such as spaces, viewers and loggers, and hold no parameters.
_MACHINERY = ("gymnasium", "numpy", "logging", "pathlib", "pygame", "mujoco", "Box2D", "torch")


def is_scalar(value: Any) -> bool:
    return isinstance(value, _SCALARS)


def _is_short_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf" and 0 < value.size <= _LONGEST_LIST
    listed = type(value) in (list, tuple) and 0 < len(value) <= _LONGEST_LIST
    return listed and all(map(is_scalar, value))


def members(holder: Any) -> dict[str, Any]:
    """What a path may step to from here. No property is run."""
    if isinstance(holder, Mapping):
        named = dict(holder)
    elif _is_plain_object(holder):
        named = attributes(holder)
    else:
        return {}
    return {
        name: value
        for name, value in named.items()
        if isinstance(name, str) and name[:1] not in ("", "_") and "." not in name
    }


def attributes(holder: Any) -> dict[str, Any]:
    found = {name: inspect.getattr_static(holder, name, None) for name in dir(holder)}
    # A slot is a descriptor too, but reading it runs nothing.
    slots = (name for name, x in found.items() if inspect.ismemberdescriptor(x))
    return found | {name: getattr(holder, name, None) for name in slots}


def fields(holder: Any) -> Collection[str]:
    """The names of an object's own data, as against its methods and its class's constants."""
    if dataclasses.is_dataclass(holder):
        return [field.name for field in dataclasses.fields(holder) if field.init]
    return list(vars(holder))


def _is_plain_object(value: Any) -> bool:
    if callable(value) or is_scalar(value) or isinstance(value, ModuleType | enum.Enum):
        return False
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    stores = hasattr(value, "__dict__") or dataclasses.is_dataclass(value)
    return stores and packages.isdisjoint(_MACHINERY)


def leaves(name: str, value: Any, depth: int = MAX_DEPTH) -> Iterator[tuple[str, Any]]:
    """The numbers, switches, text and short lists at or below `name`; in a dict, None too."""
    if is_scalar(value) or _is_short_list(value):
        yield name, value
    elif depth > 1:
        for key, inner in members(value).items():
            if inner is None and isinstance(value, Mapping):
                yield f"{name}.{key}", None
            yield from leaves(f"{name}.{key}", inner, depth - 1)


def replaced(holder: Any, steps: Sequence[str], value: Any, twin: Any = None) -> Any:
    """Set the value below `holder`, and return the holder.

    `twin` is what another instance has in the same place. What the two share is copied first, or
    one lane's theta would reach the others.
    """
    if not steps:
        return like(holder, value)
    step, *rest = steps
    found = members(holder)
    if step not in found and not (isinstance(holder, Mapping) and not rest):
        raise AttributeError(f"a {type(holder).__name__} has no {step!r}")
    inner = replaced(found.get(step), rest, value, members(twin).get(step))
    holder = copy.copy(holder) if holder is twin else holder
    if isinstance(holder, dict):
        holder[step] = inner
    elif isinstance(holder, Mapping):
        return {**holder, step: inner}
    else:
        object.__setattr__(holder, step, inner)  # a frozen dataclass too
    return holder


def like(usual: Any, value: Any) -> Any:
    """TOML has only lists, where Python code may expect a tuple or an array."""
    if isinstance(value, list) and isinstance(usual, np.ndarray):
        return np.array(value, usual.dtype if usual.dtype.kind == "f" else None)
    return tuple(value) if isinstance(value, list) and isinstance(usual, tuple) else value
