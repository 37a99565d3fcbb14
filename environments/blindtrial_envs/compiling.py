"""How kernels are declared, and how the loops around them are compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from blindtrial_envs.cache_key import cache_key

F = TypeVar("F", bound=Callable[..., Any])

# An element of a structured array, whose fields a kernel reads and writes as attributes.
Record = Any


def kernel(function: F) -> F:
    """Mark scalar code that a compiled loop may call. Python can call it too, unless it draws.

    Dividing by zero gives infinity, which fails one lane; an exception would stop them all.
    """
    return cast(F, register_jitable(error_model="numpy")(function))


def inlined(function: F) -> F:
    """Mark a kernel that serves several record layouts.

    Numba names machine code by counters that differ between processes, so two cached loops could
    mistake each other's copies. Inlined code has no name.
    """
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


def compile_loop(loop: F, *, nogil: bool = False, layout: str = "") -> F:
    """Compile a loop on first use, and cache it on disk."""
    name_for_cache(loop, layout)
    return cast(F, njit(cache=can_cache(loop), error_model="numpy", nogil=nogil)(loop))


def can_cache(loop: Callable[..., Any]) -> bool:
    """Numba refuses to compile for a cache if it can write neither beside the code nor at home."""
    try:
        FunctionCache(loop)
    except RuntimeError:
        return False
    return True


def name_for_cache(loop: Callable[..., Any], layout: str = "") -> None:
    """Rename the loop after all that it reaches, since Numba watches only the loop's own file.

    Loops that differ only in the `layout` of their records get names of their own too, because
    two processes that add to one cache entry can corrupt it.
    """
    loop.__qualname__ = f"{loop.__name__}_{cache_key(loop, layout)}"
