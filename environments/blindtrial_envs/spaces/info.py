"""The keys of an environment's `info` that agents are shown. Any may be absent at any step."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.spaces.groups import DictLayout
from blindtrial_envs.spaces.kinds import MAX_DEPTH, part_layout, space_from_json
from blindtrial_envs.spaces.layout import ACTION_MASK, Buffer, Floats, Layout, Path, Space, spell
from blindtrial_envs.spaces.text import TextLayout, open_text

# The `env` of `train` puts these in its `info`.
_TAKEN = ("new_trial", "frozen")
# What a key's byte says, if the lane has the key.
_PRESENT, _WHOLE = 1, 2


def info_space(examples: Iterable[Mapping[str, Any]], keys: Sequence[str] = ()) -> Space | None:
    """A Dict for `action_mask` and `keys`, from some of an environment's infos; None if empty.

    A key takes the dtype that holds all its examples, so give those of steps as well as resets.

    >>> info_space([{"speed": 0}, {"speed": 0.5, "secret": 1}], ["speed"])
    Dict('speed': Box(-inf, inf, (), float64))
    """
    found = _by_key(examples)
    for key in keys:
        if key in _TAKEN:
            raise InputError(f"info[{key!r}] cannot be shown, since agents get a flag of that name")
        if key not in found and key != ACTION_MASK:
            raise InputError(f"the environment's info had no {key!r}; {suggest(key, found)}")
    shown = {key: found[key] for key in (ACTION_MASK, *keys) if key in found}
    return space_from_json(_describe_dict(shown, ())) if shown else None


def _by_key(examples: Iterable[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for example in examples:
        for key, value in example.items():
            if isinstance(key, str) and value is not None:
                found.setdefault(key, []).append(value)
    return found


def _describe_dict(found: Mapping[str, list[Any]], path: Path) -> dict[str, Any]:
    spaces = [_describe(found[key], (*path, key)) for key in sorted(found)]
    return {"type": "Dict", "keys": sorted(found), "spaces": spaces}


def _describe(values: Sequence[Any], path: Path) -> dict[str, Any]:
    """The space of these values, as JSON."""
    if len(path) > MAX_DEPTH:
        raise InputError(f"info{spell(path)} is nested more than {MAX_DEPTH} deep")
    if all(isinstance(value, str) for value in values):
        return TextLayout(open_text(), path).to_json()
    if all(isinstance(value, Mapping) for value in values):
        return _describe_dict(_by_key(values), path)
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        parts = enumerate(zip(*values, strict=True))
        return {"type": "Tuple", "spaces": [_describe(own, (*path, i)) for i, own in parts]}
    try:
        stacked = np.array([np.asarray(value) for value in values])
    except (ValueError, TypeError, RuntimeError):
        stacked = np.array(None)
    if stacked.dtype.kind not in "biuf":
        raise InputError(
            f"info{spell(path)} cannot be shown: it must always be a number, an array of one "
            "shape, text, or a dict or tuple of those"
        )
    # A whole number may be a sum, such as a cost, to which no fraction has been added yet.
    if stacked.ndim == 1 and stacked.dtype.kind in "iu":
        is_key = isinstance(path[-1], str) and np.abs(stacked.astype(float)).max() < 2**53
        stacked = stacked.astype(float) if is_key or not stacked.any() else stacked
    shape, low = list(stacked.shape[1:]), 0 if stacked.dtype.kind in "bu" else None
    high = 1 if stacked.dtype.kind == "b" else None
    return {"type": "Box", "dtype": stacked.dtype.name, "shape": shape, "low": low, "high": high}


def info_layout(space: Space | None) -> Layout | None:
    return None if space is None else _layout(space, ())


def _layout(space: Space, path: Path) -> Layout:
    if not isinstance(space, Dict):
        return part_layout(space, path)
    return _Info(space, path, [_layout(part, (*path, key)) for key, part in space.spaces.items()])


def find_mask(observations: Any, info: Mapping[str, Any]) -> Any:
    """The action mask in what a batch agent is given, or None."""
    in_observations = observations.get(ACTION_MASK) if isinstance(observations, dict) else None
    return info.get(ACTION_MASK, in_observations)


class _Info(DictLayout):
    """Each record begins with a byte for each key, which is 0 unless the lane has it.

    It is 2 where a float64 holds an integer, which a lane's agent then gets as it was given.
    """

    def __init__(self, space: Space, path: Path, parts: Sequence[Layout]) -> None:
        super().__init__(space, path, parts, [("has", "u1", (len(parts),))])
        self._places = list(enumerate(zip(self.keys, self.parts, parts, strict=True)))
        self._numbers = [
            place for place, part in enumerate(parts) if part.dtype == np.float64 and not part.shape
        ]

    def blank(self, lanes: int) -> Buffer:
        return np.zeros(lanes, self.dtype)

    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        """Keys that are not shown are left behind here. A value of None counts as absent."""
        if not isinstance(member, Mapping):
            raise self._misfit(f"is {member!r:.60}, not a dict")
        buffer[row : row + 1] = self.blank(1)
        for place, (key, name, part) in self._places:
            if (value := member.get(key)) is not None:
                part.write(buffer[name], row, value)
                is_whole = isinstance(value, int | np.integer) and place in self._numbers
                buffer["has"][row, place] = _WHOLE if is_whole else _PRESENT

    def read(self, buffer: Buffer, row: int) -> Any:
        return self.for_lanes(buffer[row : row + 1])[0]

    def for_lanes(self, buffer: Buffer) -> Any:
        columns = []
        for name, part in self.parts.items():
            number = part.dtype.kind in "biuf" and not part.shape
            columns.append(buffer[name].tolist() if number else part.for_lanes(buffer[name].copy()))
        return self._present(buffer, columns)

    def for_json(self, buffer: Buffer) -> list[Any]:
        return self._present(buffer, [own.for_json(buffer[x]) for x, own in self.parts.items()])

    def _present(self, buffer: Buffer, columns: Sequence[Any]) -> list[dict[str, Any]]:
        return [
            {
                key: _as_given(columns[place][lane], has[place])
                for place, key in enumerate(self.keys)
                if has[place]
            }
            for lane, has in enumerate(buffer["has"].tolist())
        ]

    def for_batch(self, buffer: Buffer) -> Any:
        """As in Gymnasium, `_KEY` says which lanes have `KEY`, and one that none has is absent."""
        info = {}
        for place, (key, name, part) in self._places:
            if (has := buffer["has"][:, place] != 0).any():
                values = part.for_batch(buffer[name].copy())
                if isinstance(part, TextLayout):
                    values = np.where(has, np.array(values, object), np.array(None))
                info[key], info[f"_{key}"] = values, has
        return info

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        """A number may be an index or a divisor, and 1 serves as either."""
        buffer = super().spread(shares)
        buffer["has"] = _PRESENT
        for place, (_, name, _) in self._places:
            if place in self._numbers:
                buffer[name], buffer["has"][:, place] = 1, _WHOLE
        return buffer


def _as_given(value: Any, has: int) -> Any:
    return int(value) if has == _WHOLE and type(value) is float and value.is_integer() else value
