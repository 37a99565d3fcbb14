"""The layouts of Dict and Tuple: a packed record, with a field for each part."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Tuple

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces.layout import Buffer, Faults, Floats, Layout, Path, Space


class Group(Layout):
    """`parts` has each part's layout by the name of its field, in the order of the space."""

    def __init__(
        self, space: Space, path: Path, parts: Sequence[Layout], before: Sequence[Any] = ()
    ) -> None:
        self.parts = {f"f{place}": part for place, part in enumerate(parts)}
        self.keys: list[Any] = [part.path[-1] for part in parts]
        fields = [(name, part.dtype, part.shape) for name, part in self.parts.items()]
        super().__init__(space, path, [*before, *fields])
        self.leaves = tuple(leaf for part in parts for leaf in part.leaves)
        self.size = sum(part.size for part in parts)
        self.reals = self.width = sum(part.reals for part in parts)
        self.low = np.concatenate([self.low, *(part.low for part in parts)])
        self.high = np.concatenate([self.high, *(part.high for part in parts)])

    @abstractmethod
    def _join(self, values: Iterable[Any]) -> Any:
        """The member that has these parts."""

    @abstractmethod
    def _split(self, member: Any) -> Sequence[Any] | None:
        """A member's parts, or None if it has others."""

    @abstractmethod
    def _space_of(self, spaces: Iterable[Space]) -> Space: ...

    @abstractmethod
    def _mismatch(self, member: Any) -> str:
        """Why `_split` refused it."""

    def blank(self, lanes: int) -> Buffer:
        buffer = super().blank(lanes)
        for name, part in self.parts.items():
            buffer[name] = part.blank(1)
        return buffer

    def columns(self, buffer: Buffer) -> list[Buffer]:
        return [own for name, part in self.parts.items() for own in part.columns(buffer[name])]

    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        if (values := self._split(member)) is None:
            raise self._misfit(self._mismatch(member))
        for (name, part), value in zip(self.parts.items(), values, strict=True):
            part.write(buffer[name], row, value)

    def read(self, buffer: Buffer, row: int) -> Any:
        return self._join(part.read(buffer[name], row) for name, part in self.parts.items())

    # Fields are copied out, because PyTorch and Numba want arrays that are contiguous and aligned.

    def for_batch(self, buffer: Buffer) -> Any:
        return self._join(part.for_batch(_own(buffer[name])) for name, part in self.parts.items())

    def for_lanes(self, buffer: Buffer) -> Any:
        columns = [part.for_lanes(_own(buffer[name])) for name, part in self.parts.items()]
        return [self._join(own[lane] for own in columns) for lane in range(len(buffer))]

    def for_json(self, buffer: Buffer) -> list[Any]:
        columns = [part.for_json(buffer[name]) for name, part in self.parts.items()]
        return [self._join(own[lane] for own in columns) for lane in range(len(buffer))]

    def as_batch(self, action: Any) -> Any:
        pairs = zip(self.parts.values(), self._split_action(action), strict=True)
        return self._join(part.as_batch(value) for part, value in pairs)

    def fit(self, actions: Any, lanes: int, faults: Faults) -> Buffer:
        if isinstance(actions, np.ndarray) and actions.dtype == self.dtype:
            actions = self._join(actions[name] for name in self.parts)
        buffer = np.zeros(lanes, self.dtype)
        pairs = zip(self.parts.items(), self._split_action(actions), strict=True)
        for (name, part), values in pairs:
            buffer[name] = part.fit(values, lanes, faults)
        return buffer

    def check_listed(self, actions: list[Any], lanes: int) -> Buffer:
        if len(actions) != lanes:
            raise ActionError(f"Expected an action for each of {lanes} lanes, not {len(actions)}.")
        buffer = np.zeros(lanes, self.dtype)
        for lane, action in enumerate(actions):
            try:
                buffer[lane : lane + 1] = self.check_action(action)
            except ActionError as error:
                raise ActionError(f"Lane {lane}: {str(error).rstrip('.')}.") from None
        return buffer

    def _split_action(self, action: Any) -> Sequence[Any]:
        if (values := self._split(action)) is None:
            raise ActionError(self._about(f"the action {self._mismatch(action)}"))
        return values

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        buffer, start = np.zeros(len(shares), self.dtype), 0
        if isinstance(mask, tuple):
            mask = dict(enumerate(mask))
        for key, (name, part) in zip(self.keys, self.parts.items(), strict=True):
            own = mask.get(key) if isinstance(mask, Mapping) else None
            buffer[name] = part.spread(shares[:, start : start + part.size], own)
            start += part.size
        return buffer

    def with_bounds(self, low: Any, high: Any) -> Space:
        ends = np.cumsum([0, *(part.reals for part in self.parts.values())])
        return self._space_of(
            part.with_bounds(low[start:end], high[start:end])
            for part, start, end in zip(self.parts.values(), ends, ends[1:], strict=False)
        )

    def enclose(self, others: Sequence[Any], hide: bool) -> Space:
        return self._space_of(
            part.enclose([other.parts[name] for other in others], hide)
            for name, part in self.parts.items()
        )


def _own(column: Buffer) -> Buffer:
    return column if column.dtype.names is not None else column.copy()


class DictLayout(Group):
    space: Dict

    def __str__(self) -> str:
        pairs = zip(self.keys, self.parts.values(), strict=True)
        return f"Dict({', '.join(f'{key!r}: {part}' for key, part in pairs)})"

    def _join(self, values: Iterable[Any]) -> Any:
        return dict(zip(self.keys, values, strict=True))

    def _split(self, member: Any) -> Sequence[Any] | None:
        if isinstance(member, Mapping) and member.keys() == self.space.spaces.keys():
            return [member[key] for key in self.keys]
        return None

    def _mismatch(self, member: Any) -> str:
        found = list(member) if isinstance(member, Mapping) else member
        return f"must be a dict with the keys {self.keys}, not {found!r:.100}"

    def _space_of(self, spaces: Iterable[Space]) -> Space:
        return Dict(list(zip(self.keys, spaces, strict=True)))

    def to_json(self) -> dict[str, Any]:
        """The keys are a list, since their order lays out the buffer and JSON objects have none."""
        spaces = [part.to_json() for part in self.parts.values()]
        return {"type": "Dict", "keys": list(self.keys), "spaces": spaces}

    def describe(self) -> str:
        pairs = zip(self.keys, self.parts.values(), strict=True)
        return f"{{{', '.join(f'{key}: {part.describe()}' for key, part in pairs)}}}"


class TupleLayout(Group):
    def __str__(self) -> str:
        return f"Tuple({', '.join(map(str, self.parts.values()))})"

    def _join(self, values: Iterable[Any]) -> Any:
        return tuple(values)

    def _split(self, member: Any) -> Sequence[Any] | None:
        listed = isinstance(member, tuple | list) or getattr(member, "ndim", 0) > 0
        return member if listed and len(member) == len(self.parts) else None

    def _mismatch(self, member: Any) -> str:
        return f"must be a tuple of {len(self.parts)}, not {member!r:.100}"

    def _space_of(self, spaces: Iterable[Space]) -> Space:
        return Tuple(list(spaces))

    def to_json(self) -> dict[str, Any]:
        return {"type": "Tuple", "spaces": [part.to_json() for part in self.parts.values()]}

    def describe(self) -> str:
        return f"({', '.join(part.describe() for part in self.parts.values())})"
