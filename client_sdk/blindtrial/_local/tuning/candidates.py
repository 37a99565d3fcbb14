"""From what is to be searched to the list of parameters to try."""

import math
import random
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.stats.scores import MAX_ENTRIES

DEFAULT_SAMPLES = 20
_RANGES = ("uniform", "log_uniform")

# Draws a number from a range.
_Sampler = Callable[[random.Random], float]


def list_candidates(
    search: Mapping[str, Any], samples: int | None, seed: int
) -> list[dict[str, Any]]:
    """The whole grid, or `samples` different draws. More samples begin with the same ones.

    >>> list_candidates({"a": [1, 2], "b": ["x"]}, None, 0)
    [{'a': 1, 'b': 'x'}, {'a': 2, 'b': 'x'}]
    """
    axes = {name: _read_axis(name, written) for name, written in search.items()}
    grids = [axis for axis in axes.values() if isinstance(axis, list)]
    size = math.prod(map(len, grids)) if len(grids) == len(axes) else math.inf
    if samples is not None:
        samples = whole_number("samples", samples, 1, MAX_ENTRIES)
    elif size == math.inf:
        samples = DEFAULT_SAMPLES
    elif size > MAX_ENTRIES:
        raise InputError(
            f"The grid has {size:,} candidates and the limit is {MAX_ENTRIES:,}. "
            "Shrink it, or try a random part of it with samples (--samples)."
        )
    if samples is None or samples >= size:
        return [dict(zip(axes, values, strict=True)) for values in product(*grids)]

    # Each parameter has its own generator, so the order in which they are named changes nothing.
    generators = [random.Random(f"{seed}/{name}") for name in axes]
    drawn: dict[str, dict[str, Any]] = {}
    for _ in range(100 * samples):
        candidate = {
            name: generator.choice(axis) if isinstance(axis, list) else axis(generator)
            for (name, axis), generator in zip(axes.items(), generators, strict=True)
        }
        drawn[repr(candidate)] = candidate
        if len(drawn) == samples:
            break
    return list(drawn.values())


def plain(value: Any) -> Any:
    """NumPy's numbers as Python's, which can be saved."""
    return value.tolist() if isinstance(value, np.generic) else value


def _read_axis(name: str, written: Any) -> list[Any] | _Sampler:
    if isinstance(written, Mapping) and len(written) == 1:
        [(kind, ends)] = written.items()
        return _read_range(name, kind, ends)
    if isinstance(written, str | Mapping) or not isinstance(written, Iterable):
        raise InputError(
            f"To search {name}, give a list of values, {{'uniform': [low, high]}} or "
            f"{{'log_uniform': [low, high]}}, not {written!r:.60}. A fixed value belongs in params."
        )
    # A candidate that is listed twice would vote twice.
    values = list({repr(value): value for value in map(plain, written)}.values())
    if not values:
        raise InputError(f"The grid has no values for {name}.")
    return values


def _read_range(name: str, kind: str, ends: Any) -> _Sampler:
    if kind not in _RANGES:
        raise InputError(f"{name} cannot be drawn from {kind!r}; {suggest(kind, _RANGES)}")
    logarithmic = kind == "log_uniform"
    if isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(x, Real) for x in ends):
        low, high = map(float, ends)
        if 0 < high - low < math.inf and (low > 0 or not logarithmic):
            if logarithmic:
                return lambda generator: math.exp(generator.uniform(math.log(low), math.log(high)))
            return lambda generator: generator.uniform(low, high)
    rule = "0 < low < high" if logarithmic else "low < high"
    raise InputError(f"The {kind} range of {name} needs two numbers, {rule}, not {ends!r:.60}.")
