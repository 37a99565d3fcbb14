"""Points and vectors on the field, as complex numbers: x + iy, in metres.

A direction is a vector of length 1, so multiplying by it rotates. Angles are in degrees.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Mark a kernel that makes no arrays, and so need not count references to them."""
    return cast(F, register_jitable(error_model="numpy", _nrt=False)(function))


@kernel
def squared_length(v: complex) -> float:
    return v.real * v.real + v.imag * v.imag


@kernel
def length(v: complex) -> float:
    return math.sqrt(squared_length(v))  # abs() is several times slower


@kernel
def direction(v: complex) -> complex:
    """That of the x axis, if `v` has none."""
    size = length(v)
    return v * (1.0 / size) if size > 0.0 else 1.0 + 0.0j


@kernel
def heading(degrees: float) -> complex:
    return complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))


@kernel
def bearing(v: complex, axis: complex) -> float:
    """The angle from `axis` to `v`, within ±180."""
    turned = v * axis.conjugate()
    return math.degrees(math.atan2(turned.imag, turned.real))


@kernel
def capped(v: complex, most: float) -> complex:
    return v * (most / length(v)) if squared_length(v) > most * most else v


@kernel
def clipped(x: float, most: float) -> float:
    return min(max(x, -most), most)
