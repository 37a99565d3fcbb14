"""Counter-based random streams for kernels: Philox 4×64 with ten rounds.

Source: Salmon, Moraes, Dror and Shaw (2011), "Parallel random numbers: as easy as 1, 2, 3".
A draw depends on the lane's 128-bit key and on where the stream was placed, never on what was
drawn before. Domains call `uniform`, `normal` and `integer`; the engine places the stream.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from blindtrial_envs.compiling import Record, kernel

STREAM = np.dtype(
    [
        ("key", "u8", 2),
        ("counter", "u8", 4),
        ("block", "u8", 4),
        ("unused", "i8"),  # words of the block that are still to be drawn
        ("spare", "f8"),  # the second normal of a pair, or NaN
    ]
)

_MULTIPLIERS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_KEY_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)


@intrinsic
def _high_product(typing_context: Any, a: Any, b: Any) -> Any:
    """The upper half of a 128-bit product, for which Numba has no operator."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@kernel
def _refill(stream: Record) -> None:
    counter, block = stream.counter, stream.block
    a, b, c, d = counter[0], counter[1], counter[2], counter[3]
    key0, key1 = stream.key[0], stream.key[1]
    for _ in range(10):
        a, b, c, d = (
            _high_product(_MULTIPLIERS[1], c) ^ b ^ key0,
            _MULTIPLIERS[1] * c,
            _high_product(_MULTIPLIERS[0], a) ^ d ^ key1,
            _MULTIPLIERS[0] * a,
        )
        key0 += _KEY_STEPS[0]
        key1 += _KEY_STEPS[1]
    block[0], block[1], block[2], block[3] = a, b, c, d
    counter[0] += np.uint64(1)
    stream.unused = 4


@kernel
def seek(stream: Record, trial: int, episode: int, step: int, purpose: int) -> None:
    """Place the stream. Each place has 2³² blocks to itself; none is computed until drawn."""
    counter = stream.counter
    counter[1], counter[2], counter[3] = step, episode, trial
    change_purpose(stream, purpose)


@kernel
def change_purpose(stream: Record, purpose: int) -> None:
    """As `seek`, to another purpose of the same step."""
    stream.counter[0] = purpose << 32
    stream.unused = 0
    stream.spare = math.nan


@kernel
def uniform(stream: Record, low: float, high: float) -> float:
    """Draw from [low, high)."""
    if stream.unused == 0:
        _refill(stream)
    word = stream.block[4 - stream.unused]
    stream.unused -= 1
    return low + (high - low) * (float(word >> np.uint64(11)) * 2.0**-53)


@kernel
def integer(stream: Record, count: int) -> int:
    """Draw one of 0, 1, …, count − 1."""
    return int(uniform(stream, 0.0, 1.0) * count)


@kernel
def normal(stream: Record) -> float:
    """Draw a standard normal, by Marsaglia's polar method."""
    spare: float = stream.spare
    if not math.isnan(spare):
        stream.spare = math.nan
        return spare
    while True:
        x, y = uniform(stream, -1.0, 1.0), uniform(stream, -1.0, 1.0)
        square = x * x + y * y
        if 0.0 < square < 1.0:
            factor = math.sqrt(-2.0 * math.log(square) / square)
            stream.spare = y * factor
            return x * factor
