"""Vectors and quaternions as tuples, which kernels keep in registers. The scalar comes last."""

import math

from blindtrial_envs.compiling import kernel

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


@kernel
def add_scaled(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def squared_length(v: Vector) -> float:
    return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]


@kernel
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[3] * b[0] + b[3] * a[0] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] + b[3] * a[1] + a[2] * b[0] - a[0] * b[2],
        a[3] * b[2] + b[3] * a[2] + a[0] * b[1] - a[1] * b[0],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@kernel
def conjugate(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


@kernel
def rotate(q: Quaternion, v: Vector) -> Vector:
    return product(product(q, (v[0], v[1], v[2], 0.0)), conjugate(q))[:3]


@kernel
def turn(rates: Vector, time: float) -> Quaternion:
    """The rotation that these angular rates make in this time."""
    x, y, z = time * rates[0], time * rates[1], time * rates[2]
    angle = math.sqrt(squared_length((x, y, z)))
    if angle < 1e-4:
        return x / 2, y / 2, z / 2, math.sqrt(1 - angle * angle / 4)
    factor = math.sin(angle / 2) / angle
    return factor * x, factor * y, factor * z, math.cos(angle / 2)
