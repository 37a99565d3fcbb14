"""Reads the parameters of reference agents, and refuses tasks that they cannot play."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, fields, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import InputError
from blindtrial_envs.parameters import Parameter, Value
from blindtrial_envs.spaces import Layout, action_layout, observation_layout
from blindtrial_eval.protocol.task import Task

T = TypeVar("T", bound=Value)
Floats = NDArray[np.float64]
# One number, one for each dimension, or either of those for each task's name.
Bound = float | Sequence[float] | Mapping[str, float | Sequence[float]] | None

MAX_BYTES = 2 * 2**30
# Gymnasium environments often write "unbounded" as the largest float32.
_UNBOUNDED = 1e30


def setting(default: T, low: float = 0, high: float = 1, words: tuple[str, ...] = ()) -> T:
    """A keyword of an agent's dataclass. Its default's type is its kind."""
    parameter = Parameter("", default, "", low=low, high=high, words=words)
    return field(default=default, kw_only=True, metadata={"parameter": parameter})


def check_settings(agent: Any) -> None:
    """Refuse a setting that is out of range, and give the rest their default's type."""
    for declared in fields(agent):
        if "parameter" not in declared.metadata:
            continue
        parameter = replace(declared.metadata["parameter"], name=declared.name)
        value = getattr(agent, declared.name)
        if isinstance(value, np.generic):
            value = value.item()
        if parameter.words and isinstance(value, str):
            value = value.strip().lower()
            if fault := parameter.objection(value):
                raise InputError(f"{declared.name}: {fault}")
        elif (
            not isinstance(value, Real)
            or (isinstance(value, bool) and not isinstance(parameter.default, bool))
            or parameter.objection(value)
        ):
            raise InputError(f"{declared.name} must be {parameter.allowed}, not {value!r:.60}.")
        setattr(agent, declared.name, parameter.cast(value))


def check_memory(lanes: int, lane_bytes: int, remedy: str) -> None:
    if lanes * lane_bytes > MAX_BYTES:
        raise InputError(
            f"{lanes:,} lanes would need {lanes * lane_bytes / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. Play fewer lanes, or {remedy}."
        )


def real_observations(task: Task) -> Layout:
    if not (layout := observation_layout(task.observation_space)).is_real:
        advice = "Labels are better learned with a table." if layout.labels else "Try random."
        raise InputError(f"It needs Box observations of floats, but these are {layout}. {advice}")
    return layout


def action_count(task: Task) -> int:
    if (layout := action_layout(task.action_space)).is_real:
        raise InputError("Sarsa needs Discrete actions, but these are continuous. Try neat.")
    if not layout.labels:
        raise InputError(
            f"Sarsa needs Discrete actions from 0, but these are {layout}. Try random."
        )
    return layout.labels


def bounds(layout: Layout) -> tuple[Floats, Floats]:
    """The flat bounds of a space, infinite where it has none."""
    low, high = layout.low, layout.high
    return np.where(low > -_UNBOUNDED, low, -math.inf), np.where(high < _UNBOUNDED, high, math.inf)


def observed_range(task: Task, low: Bound, high: Bound) -> tuple[Floats, Floats]:
    """`low` and `high` where they are given, and the published bounds where not."""
    lows, highs = bounds(real_observations(task))
    lows, highs = _read_bound("low", low, task, lows), _read_bound("high", high, task, highs)
    if (wrong := np.flatnonzero(lows > highs)).size:
        i = wrong[0]
        raise InputError(f"In dimension {i}, low ({lows[i]:g}) is above high ({highs[i]:g}).")
    return lows, highs


def require_finite(low: Floats, high: Floats, otherwise: str, *, settable: bool = True) -> None:
    if (unbounded := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))).size:
        listed = ", ".join(map(str, unbounded[:8])) + ", …" * (len(unbounded) > 8)
        remedy = f"give low and high, each a list of {len(low)} numbers, or " * settable
        raise InputError(f"Observations are unbounded in dimension {listed}: {remedy}{otherwise}.")


def _read_bound(name: str, written: Any, task: Task, published: Floats) -> Floats:
    if isinstance(written, Mapping):
        if task.name not in written:
            raise InputError(f"{name} is given by task, but not for {task.name!r}.")
        written = written[task.name]
    if written is None:
        return published
    try:
        numbers = np.asarray(written).ravel()
    except ValueError:
        numbers = np.array([])
    if numbers.dtype.kind not in "iuf" or (np.isscalar(written), numbers.size) not in (
        (True, 1),
        (False, published.size),
    ):
        raise InputError(
            f"{name} must be one number or a list of {published.size}, one for each dimension, "
            f"not {written!r:.60}."
        )
    numbers = numbers.astype(float)
    if not (np.abs(numbers) < _UNBOUNDED).all():
        raise InputError(f"{name} must be finite, not {written!r:.60}.")
    return np.broadcast_to(numbers, published.shape).copy()
