"""Blindtrial for competitors, organizers and researchers. `__all__` is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blindtrial_envs.errors import (
    AgentError,
    BlindtrialError,
    InputError,
    RefusedError,
    UnreachableError,
)

if TYPE_CHECKING:
    pass

__all__ = [
    "AgentError",
    "BlindtrialError",
    "InputError",
    "RefusedError",
    "UnreachableError",
]

# Imported on first use, so that the command starts fast and remote play never loads Numba.
_HOMES: dict[str, str] = {}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blindtrial' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
