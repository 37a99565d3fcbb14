"""Tells the kinds of space apart: an environment's own, ours, and those written as JSON."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces.arrays import (
    BoxLayout,
    DiscreteLayout,
    MultiBinaryLayout,
    MultiDiscreteLayout,
    extremes_of,
)
from blindtrial_envs.spaces.flat import MAX_WIDTH, FlatLabels, FlatReals, space_fault
from blindtrial_envs.spaces.groups import DictLayout, TupleLayout
from blindtrial_envs.spaces.layout import Layout, Path, Space, spell
from blindtrial_envs.spaces.text import TextLayout, open_text

MAX_DEPTH = 8
MAX_PARTS = 512
# A colour image of 2560 × 1440 fits.
MAX_MEMBER_BYTES = 16 * 2**20

_WHOLE_TYPES = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
_BOX_TYPES = ("bool", *_WHOLE_TYPES, "float16", "float32", "float64")


def observation_layout(space: Space) -> Layout:
    return _whole_layout(space, observed=True)


def action_layout(space: Space) -> Layout:
    return _whole_layout(space, observed=False)


def _whole_layout(space: Any, observed: bool) -> Layout:
    if space_fault(space) or math.prod(space.shape) > MAX_WIDTH:
        return part_layout(space, ())
    return FlatLabels(space, observed) if isinstance(space, Discrete) else FlatReals(space)


def part_layout(space: Space, path: Path) -> Layout:
    if isinstance(space, Box):
        return BoxLayout(space, path)
    if isinstance(space, Discrete):
        return DiscreteLayout(space, path)
    if isinstance(space, MultiDiscrete):
        return MultiDiscreteLayout(space, path)
    if isinstance(space, MultiBinary):
        return MultiBinaryLayout(space, path)
    if isinstance(space, Text):
        return TextLayout(space, path)
    if isinstance(space, Dict):
        parts = [part_layout(part, (*path, key)) for key, part in space.spaces.items()]
        return DictLayout(space, path, parts)
    if isinstance(space, Tuple):
        parts = [part_layout(part, (*path, key)) for key, part in enumerate(space.spaces)]
        return TupleLayout(space, path, parts)
    if _holds_strings(space):
        return TextLayout(open_text(), path)
    raise _refusal(
        path,
        f"is a {type(space).__name__}, which cannot be played. Wrap the environment to give it a "
        "Box, Discrete, MultiDiscrete, MultiBinary or Text, or a Dict or Tuple of those",
    )


def _holds_strings(space: Space) -> bool:
    try:
        return isinstance(copy.deepcopy(space).sample(), str)
    except Exception:  # the space is the environment's, and need not be able to sample
        return getattr(getattr(space, "dtype", None), "kind", None) == "U"


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(f"the space{' at ' * bool(path)}{spell(path)} {cause}")


def plain_space(space: Space) -> Space:
    """An environment's own space as one of Gymnasium's, within the limits, or `InputError`.

    A custom space of strings becomes Text.
    """
    try:
        return space_from_json(part_layout(space, ()).to_json())
    except InputError:
        raise
    except (ValueError, IndexError, TypeError, RecursionError) as error:
        raise InputError(f"the space {space!r:.100} cannot be played: {error}") from error


def same_structure(one: Space, other: Space) -> bool:
    """Whether they differ at most in the bounds of a Box, or the lengths and letters of Text."""
    return str(part_layout(one, ())) == str(part_layout(other, ()))


def enclosing_space(spaces: Sequence[Space], hide: bool = False) -> Space:
    """The narrowest space that holds all of these, which have the same structure.

    With `hide`, a bound on which they differ is left open, so that it tells nothing of them.
    """
    first, *others = (part_layout(space, ()) for space in spaces)
    return first.enclose(others, hide)


def space_from_json(written: Mapping[str, Any]) -> Space:
    """Read what `Layout.to_json` wrote. It may be anybody's, so a fault raises `InputError`."""
    room = _Room()
    try:
        with np.errstate(over="ignore"):
            space = _read(written, (), room)
    except InputError:
        raise
    # Gymnasium checks its arguments with `assert`.
    except (LookupError, TypeError, ValueError, OverflowError, AssertionError) as error:
        raise InputError(f"a space is not described rightly: {error!r:.200}") from error
    if not room.bytes:
        raise _refusal((), "is empty")
    return space


@dataclass
class _Room:
    """Counts what a space takes, before any of it is allocated."""

    parts: int = 0
    bytes: int = 0

    def take_part(self, path: Path) -> None:
        self.parts += 1
        if len(path) > MAX_DEPTH:
            raise _refusal(path, f"is nested more than {MAX_DEPTH} deep")
        if self.parts > MAX_PARTS:
            raise _refusal((), f"has more than {MAX_PARTS} parts")

    def take_array(self, path: Path, shape: Sequence[int], item_bytes: int) -> tuple[int, ...]:
        if len(shape) > 16 or not all(type(size) is int and size > 0 for size in shape):
            raise _refusal(path, f"has the shape {shape!r:.60}, which holds nothing that is played")
        self.bytes += math.prod(shape) * item_bytes
        if self.bytes > MAX_MEMBER_BYTES:
            raise _refusal((), f"is too large: a member may take {MAX_MEMBER_BYTES:,} bytes")
        return tuple(shape)


def _read(written: Mapping[str, Any], path: Path, room: _Room) -> Space:
    room.take_part(path)
    match written["type"]:
        case "Box":
            return _read_box(written, path, room)
        case "Discrete":
            dtype = _read_dtype(written, path, "int64", _WHOLE_TYPES)
            room.take_array(path, (), dtype.itemsize)
            count, start = _read_choices(written["n"], written.get("start", 0), (), dtype, path)
            # Gymnasium has had the keyword only since 1.2.
            typed: dict[str, Any] = {} if dtype == np.int64 else {"dtype": dtype}
            return Discrete(int(count), start=int(start), **typed)
        case "MultiDiscrete":
            dtype = _read_dtype(written, path, "int64", _WHOLE_TYPES)
            shape = room.take_array(path, written["shape"], dtype.itemsize)
            counts, starts = _read_choices(written["nvec"], written["start"], shape, dtype, path)
            return MultiDiscrete(counts, dtype.type, start=starts)
        case "MultiBinary":
            n = written["n"]
            room.take_array(path, n if isinstance(n, list) else [n], 1)
            return MultiBinary(n)
        case "Text":
            letters = "".join(sorted(set(written["charset"]) - {"\0"}))
            room.take_array(path, [written["max_length"]], len(letters[-1].encode()))
            letters.encode()  # half of a surrogate pair is no character
            text = Text(written["max_length"], min_length=written["min_length"], charset=letters)
            if isinstance(example := written.get("example"), str):
                text.example = example  # type: ignore[attr-defined]
            return text
        case "Dict":
            keys = written["keys"]
            if not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
                raise _refusal(path, f"has the keys {keys!r:.60}, which are not distinct strings")
            "".join(keys).encode()
            pairs = zip(keys, written["spaces"], strict=True)
            return Dict([(key, _read(part, (*path, key), room)) for key, part in pairs])
        case "Tuple":
            parts = enumerate(written["spaces"])
            return Tuple([_read(part, (*path, key), room) for key, part in parts])
    raise _refusal(path, f"is a {written['type']!r:.40}, which this version does not know")


def _read_dtype(
    written: Mapping[str, Any], path: Path, default: str, known: Sequence[str]
) -> np.dtype[Any]:
    if (name := written.get("dtype", default)) not in known:
        raise _refusal(path, f"has the dtype {name!r:.40}, which is none of {', '.join(known)}")
    dtype: np.dtype[Any] = np.dtype(name)
    return dtype


def _read_choices(
    counts: Any, starts: Any, shape: tuple[int, ...], dtype: np.dtype[Any], path: Path
) -> tuple[Any, Any]:
    counts, starts = (np.broadcast_to(np.array(own, np.int64), shape) for own in (counts, starts))
    # An action may come as a float64, which has every whole number up to here.
    least, most = max(np.iinfo(dtype).min, -(2**52)), min(np.iinfo(dtype).max, 2**52)
    fits = (counts > 0) & (counts <= most) & (starts >= least) & (starts <= most - counts + 1)
    if not fits.all():
        raise _refusal(path, f"must choose among whole numbers from {least:,} to {most:,}")
    return counts.astype(dtype), starts.astype(dtype)


def _read_box(written: Mapping[str, Any], path: Path, room: _Room) -> Box:
    dtype = _read_dtype(written, path, "float32", _BOX_TYPES)
    shape = room.take_array(path, written["shape"], dtype.itemsize)
    bounds, bounded = [], []
    for name, extreme in zip(("low", "high"), extremes_of(dtype), strict=True):
        given = np.array(written[name], object)
        known = np.not_equal(given, np.array(None))
        ends = np.where(known, given, np.array(extreme, object)).astype(dtype)
        bounds.append(np.broadcast_to(ends, shape).copy())
        bounded.append(np.broadcast_to(known & np.isfinite(ends), shape).copy())
    if not (bounds[0] <= bounds[1]).all():
        raise _refusal(path, "has a lower bound that is not below its upper bound")
    space = Box(bounds[0], bounds[1], shape, dtype.type)
    space.bounded_below, space.bounded_above = bounded
    return space
