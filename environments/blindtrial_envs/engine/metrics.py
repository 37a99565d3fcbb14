"""What a task measures besides its rewards, and how a score may be weighed from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError, suggest

Reduction = Literal["last", "sum", "mean", "max", "min", "any"]
# What the episode itself gives. The third built-in, `score`, is the engine's own sum of rewards.
OF_THE_EPISODE = ("steps", "terminated")
# What a task with levels and probes shows: the mean return of the last probe when it is played
# again on the training levels, and how far that lies above its return on new ones.
OF_THE_LEVELS = ("seen_levels", "gap")
NUMBER_TYPES = tuple(map(np.dtype, ("f8", "f4", "i8", "i4", "u1", "?")))


@dataclass(frozen=True)
class Metric:
    """`info` is a dotted path, or None for a built-in. A step that lacks it counts as `default`."""

    name: str
    info: str | None = None
    episode: Reduction = "last"
    default: float | None = None


class Weight(NamedTuple):
    """A term of a weighted score: the metric is mapped from `low`..`high` to 0..1, unclipped."""

    metric: str
    weight: float
    low: float = 0.0
    high: float = 1.0


def weigh(weights: Sequence[Weight], values: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
    """Summed in the order of the names, so that the order of a table's keys changes no digit.

    >>> terms = Weight("goals", 0.5), Weight("fuel", -0.25, 100, 300)
    >>> weigh(terms, {"goals": np.array([1.0]), "fuel": np.array([200.0])}).tolist()
    [0.375]
    """
    terms = (w * (values[name] - low) / (high - low) for name, w, low, high in sorted(weights))
    return np.asarray(sum(terms))


def locate(state: np.dtype[Any], path: str) -> tuple[int, np.dtype[Any]]:
    """Where a number lies in a compiled domain's state, whose fields serve as its info.

    >>> locate(np.dtype([("x", "f8"), ("motion", "f4", 3)]), "motion.2")
    (16, dtype('float32'))
    """
    offset, kind, steps = 0, state, path.split(".")
    for depth, step in enumerate(steps):
        place = ".".join(steps[:depth]) or "the domain's state"
        if kind.subdtype:
            item, (length, *inner) = kind.subdtype
            if step not in map(str, range(length)):
                raise InputError(f"{place} has the items 0 to {length - 1}, and no {step!r}")
            kind = np.dtype((item, tuple(inner)))
            offset += int(step) * kind.itemsize
        elif kind.fields and step in kind.fields:
            kind, start = kind.fields[step][:2]
            offset += start
        else:
            hint = f"; {suggest(step, kind.fields)}" if kind.fields else ""
            raise InputError(f"{place} has no {step!r}{hint}")
    if kind not in NUMBER_TYPES:
        part = "0" if kind.subdtype else kind.names[0] if kind.names else None
        hint = f'; name a part of it, such as "{path}.{part}"' if part else ""
        raise InputError(f"{path} is not one real number{hint}")
    return offset, kind
