"""Compiles a large kernel once, for all the loops that call it.

Numba copies whatever a loop calls into that loop and optimizes it again, which for a whole game
takes many times as long as the loop itself. A call by symbol, as into a C library, copies nothing.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding
from numba import cfunc, types
from numba.core.compiler_lock import global_compiler_lock

from blindtrial_envs.compiling import name_for_cache


class Linked:
    """Kernels use `call`. No loop that does may be compiled or read from disk before `load`."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self._function, self._signature = function, types.void(*arguments)
        self._symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self._compiled = None
        self.call = types.ExternalFunction(self._symbol, self._signature)

    def load(self) -> None:
        with global_compiler_lock:
            if self._compiled is None:
                name_for_cache(self._function)
                compiled = cfunc(self._signature, cache=True, error_model="numpy")(self._function)
                llvmlite.binding.add_symbol(self._symbol, compiled.address)
                self._compiled = compiled
