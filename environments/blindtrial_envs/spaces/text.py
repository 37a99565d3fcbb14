"""The layout of Text: UTF-8, padded with zeros to the most that a member of the space can take."""

import copy
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Text, Tuple

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces.layout import Buffer, Faults, Floats, Layout, Path, Space, spell

# The room for text whose space does not say how long it gets.
OPEN_LENGTH = 1024


def open_text() -> Text:
    return Text(OPEN_LENGTH, min_length=0, charset="".join(sorted(string.printable)))


def with_examples(space: Any, examples: Mapping[str, str], path: Path) -> Any:
    """A copy in which each Text has the `example` that is listed under its path."""
    if isinstance(space, Dict):
        return Dict([(k, with_examples(x, examples, (*path, k))) for k, x in space.spaces.items()])
    if isinstance(space, Tuple):
        return Tuple([with_examples(x, examples, (*path, i)) for i, x in enumerate(space.spaces)])
    if isinstance(space, Text) and spell(path) in examples:
        space = copy.copy(space)
        space.example = examples[spell(path)]
    return space


class TextLayout(Layout):
    """An observation may be any text that fits. An action must be in the space.

    Agents parse text, so where the space has an `example`, that is its only made-up member.
    """

    space: Text

    def __init__(self, space: Text, path: Path) -> None:
        # The order of a set differs between processes. A zero would read as padding.
        self._letters = "".join(sorted(space.character_set - {"\0"}))
        widest = len(self._letters[-1].encode())
        super().__init__(space, path, f"S{space.max_length * widest}")
        self.size = 1 + space.max_length  # its length counts too
        self._example: str | None = getattr(space, "example", None)

    def __str__(self) -> str:
        return "Text"

    def blank(self, lanes: int) -> Buffer:
        return np.full(lanes, (self._letters[0] * self.space.min_length).encode(), self.dtype)

    def write(self, buffer: Buffer, row: int, member: Any) -> None:
        if not isinstance(member, str):
            raise self._misfit(f"is {member!r:.60}, not text")
        data = member.encode()
        if len(data) > self.nbytes:
            raise self._misfit(
                f"is text of {len(data):,} bytes, and its space has room for {self.nbytes:,}"
            )
        if 0 in data:
            raise self._misfit("holds the character NUL, which text cannot carry")
        buffer[row] = data

    def read(self, buffer: Buffer, row: int) -> Any:
        return buffer.item(row).decode(errors="replace")

    def for_lanes(self, buffer: Buffer) -> Any:
        return [data.decode(errors="replace") for data in buffer.tolist()]

    def for_batch(self, buffer: Buffer) -> Any:
        return tuple(self.for_lanes(buffer))

    def as_batch(self, action: Any) -> Any:
        return (action,)

    def fit(self, actions: Any, lanes: int, faults: Faults) -> Buffer:
        if isinstance(actions, np.ndarray) and actions.ndim == 1:
            if actions.dtype == self.dtype:  # bytes that are not UTF-8 become no space's letters
                actions = [data.decode(errors="surrogateescape") for data in actions.tolist()]
            actions = list(actions)
        if not isinstance(actions, list | tuple) or len(actions) != lanes:
            cause = f"expected a text for each of {lanes} lanes, not {actions!r:.60}"
            raise ActionError(self._about(cause))
        buffer = self.blank(lanes)
        for lane, text in enumerate(actions):
            if objection := self._objection(text):
                faults.setdefault(lane, self._about(objection))
            else:
                buffer[lane] = text.encode()
        return buffer

    def _objection(self, text: Any) -> str | None:
        least, most = self.space.min_length, self.space.max_length
        if not isinstance(text, str):
            return f"the action must be text, not {text!r:.60}"
        if not least <= len(text) <= most:
            return f"the text has {len(text):,} characters; it must have {least:,} to {most:,}"
        if foreign := set(text).difference(self._letters):
            return f"the text holds {min(foreign)!r}, which is not among the space's characters"
        return None

    def spread(self, shares: Floats, mask: Any = None) -> Buffer:
        if self._example is not None:
            return np.full(len(shares), self._example.encode(errors="replace"), self.dtype)
        least, most = self.space.min_length, self.space.max_length
        lengths = least + (shares[:, 0] * (most - least + 1)).astype(int)
        letters = np.array(list(self._letters))[(shares[:, 1:] * len(self._letters)).astype(int)]
        texts = ("".join(own[:length]) for own, length in zip(letters, lengths, strict=True))
        return np.array([text.encode() for text in texts], self.dtype)

    def enclose(self, others: Sequence[Any], hide: bool) -> Space:
        spaces = [self.space, *(other.space for other in others)]
        if hide and any(own != self.space for own in spaces):
            longest = 2 ** (max(own.max_length for own in spaces) - 1).bit_length()
            spaces += open_text(), Text(longest)
        return Text(
            max(own.max_length for own in spaces),
            min_length=min(own.min_length for own in spaces),
            charset="".join(sorted(set().union(*(own.character_set for own in spaces)))),
        )

    def to_json(self) -> dict[str, Any]:
        example = {} if self._example is None else {"example": self._example}
        return {
            "type": "Text",
            "min_length": int(self.space.min_length),
            "max_length": int(self.space.max_length),
            "charset": self._letters,
            "bytes": self.nbytes,
            **example,
        }

    def describe(self) -> str:
        return f"text of up to {self.space.max_length:,} characters"
