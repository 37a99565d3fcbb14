"""How to build a task's environment, in a form that can be sent to another process."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_envs.parameters import COMMON_NAMES, FOR_PROBES, Theta

PREFIX, GAME_PREFIX = "gym:", "zoo:"
VERSIONS = (1, 2)


@dataclass(frozen=True)
class Recipe:
    """All that is the same for every theta.

    wrappers     each `{"class": "module:Name", "kwargs": {...}}`, innermost first
    info         the keys that agents see, besides `action_mask`
    time_limit   as `max_episode_steps` of `gymnasium.make`; None keeps the registered one
    runtime      what a host needs to find the Python that builds it
    factory      a pickled class or function, in base64, which `name` then only labels
    measured     each path of `info` that a metric reads, with what a tryout asks of it
    """

    name: str
    version: int = VERSIONS[-1]
    kwargs: dict[str, Any] = field(default_factory=dict)
    wrappers: list[dict[str, Any]] = field(default_factory=list)
    info: list[str] = field(default_factory=list)
    time_limit: int | None = None
    runtime: dict[str, Any] | None = None
    factory: str | None = None
    measured: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.version not in VERSIONS:
            raise InputError(f"{self.name} has no version {self.version} here, only 1, 2")
        if self.is_game and self.version == 1:
            raise InputError(f"{self.name} has no version 1, only 2")

    @property
    def is_game(self) -> bool:
        return self.name.startswith(GAME_PREFIX)

    @property
    def module_and_id(self) -> tuple[str, str]:
        """The module is blank unless the name has one."""
        module, _, own = self.name.partition(":")[2].rpartition(":")
        return module, own

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, written: Mapping[str, Any]) -> "Recipe":
        return cls(**written)

    def cannot_play(self, theta: Theta, cause: object) -> InputError:
        """The error for an organizer. It spells out the theta, so competitors must not see it."""
        chosen = ", ".join(f"{name} = {_spell(value)}" for name, value in own_part(theta).items())
        return InputError(f"{self.name} cannot be played with {chosen or 'its defaults'}: {cause}")


def _spell(value: Any) -> str:
    """As in a competition file."""
    return f"{json.dumps(value, default=repr, ensure_ascii=False):.60}"


def own_part(theta: Theta) -> dict[str, Any]:
    """What a theta sets in the environment. The rest is for the engine."""
    return {
        name: value
        for name, value in theta.items()
        if name not in COMMON_NAMES and not name.startswith(FOR_PROBES)
    }
