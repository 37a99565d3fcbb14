"""How kernels are declared, and how the loops around them are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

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


def compile_loop(loop: F, *kernels: Callable[..., Any], nogil: bool = False, layout: str = "") -> F:
    """Compile, on first use, a loop that closes over `kernels`, and cache it on disk."""
    name_after_sources(loop, *kernels, layout=layout)
    return cast(F, njit(cache=True, error_model="numpy", nogil=nogil)(loop))


def name_after_sources(
    loop: Callable[..., Any], *kernels: Callable[..., Any], layout: str = ""
) -> None:
    """Make the loop safe to cache.

    The disk cache notices a change in the loop's own file only, so the loop is renamed after
    every source that it may reach. Loops that differ only in the `layout` of their records get
    names of their own too, because two processes that add to one cache entry can corrupt it.
    """
    here = Path(__file__).parent
    sources = {*here.glob("*.py"), *here.glob("engine/*.py")}
    digest = hashlib.sha256(layout.encode())
    for function in kernels:
        digest.update(f"{function.__module__}.{function.__qualname__}".encode())
        module = sys.modules[function.__module__]
        file = Path(module.__file__ or "")
        sources |= set(file.parent.glob("*.py")) if module.__package__ else {file}
    for source in sorted(sources):
        digest.update(source.read_bytes())
    loop.__qualname__ = f"{loop.__name__}_{digest.hexdigest()[:16]}"
