"""A named parameter of a domain, and the values that it may take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from blindtrial_envs.errors import suggest

Value = bool | int | float | str
# One value for each parameter; a list where the parameter has one for each dimension.
Theta = Mapping[str, Any]
# The parameters that the engine gives to domains.
COMMON_NAMES = (
    "start",
    "action_noise",
    "sensor_noise",
    "observation_warp",
    "observation_invert",
    "observation_scale",
    "observation_shift",
)
# A theta's values for its probes stand beside the others, under names that begin with this.
FOR_PROBES = "probes."


def in_probes(theta: Theta) -> dict[str, Any]:
    """The theta, or the G, that probes are played in.

    >>> in_probes({"force": 1, "mass": 2, "probes.mass": 3})
    {'force': 1, 'mass': 3}
    """
    probes_last = sorted(theta, key=lambda name: name.startswith(FOR_PROBES))
    return {name.removeprefix(FOR_PROBES): theta[name] for name in probes_last}


@dataclass(frozen=True)
class Parameter:
    """The type of `default` is the parameter's kind: a number, a whole number, a switch or a word.

    A number lies in [low, high], and is not `low` itself if `exclusive`. A word is one of `words`,
    and reaches kernels as its index there. `dimensions` gives it that many values.
    """

    name: str
    default: Value
    doc: str
    low: float = -math.inf
    high: float = math.inf
    exclusive: bool = False
    words: tuple[str, ...] = ()
    dimensions: int | None = None
    # An optional parameter is in a theta only if the task names it, and never reaches a kernel.
    optional: ClassVar[bool] = False

    @property
    def takes_lists(self) -> bool:
        """Whether a list is one value, and not a value for each dimension."""
        return False

    @property
    def listed(self) -> bool:
        """Whether to offer it to people. One that is not is known only to be refused."""
        return True

    @property
    def continuous(self) -> bool:
        return isinstance(self.default, float)

    @property
    def allowed(self) -> str:
        """Say in words what the parameter takes.

        >>> Parameter("mass", 1.0, "", low=0, exclusive=True).allowed
        'a number above 0'
        """
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, str):
            return " or ".join(f'"{word}"' for word in self.words) or "text"
        limits = []
        if self.low > -math.inf:
            limits.append(f"{'above' if self.exclusive else 'at least'} {self.low:g}")
        if self.high < math.inf:
            limits.append(f"at most {self.high:g}")
        kind = "a number" if self.continuous else "a whole number"
        return f"{kind} {' and '.join(limits)}".strip()

    def objection(self, value: Value) -> str | None:
        """Say why the parameter cannot take `value`, if it cannot."""
        if isinstance(self.default, str):
            if isinstance(value, str) and (not self.words or value in self.words):
                return None
            if self.words:
                return f"{value!r:.60} is not known; {suggest(value, self.words)}"
            fits = False
        elif isinstance(value, str):
            fits = False
        elif isinstance(self.default, bool):
            fits = value in (0, 1)
        else:
            fits = self.low <= value <= self.high and not (self.exclusive and value == self.low)
            fits = fits and (self.continuous or (abs(value) < 2**53 and value == int(value)))
        return None if fits else f"{self.name} must be {self.allowed}, not {value!r:.60}"

    def cast(self, value: Value) -> Value:
        return type(self.default)(value)
