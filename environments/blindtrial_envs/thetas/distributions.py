"""Distributions over one parameter, as a competition file writes them.

    { uniform = [low, high] }                   { bernoulli = chance }
    { log_uniform = [low, high] }               { choice = [a, b], weights = [3, 1] }
    { normal = [mean, sd], truncate = [a, b] }  { mixture = [{ … }, { … }], weights = [3, 1] }
    { integer = [low, high] }

An argument may itself be a distribution, which is drawn once for each lane and not for each trial.
Every draw inverts a distribution function at a hash of the lane's key and the draw's place, so it
does not depend on other parameters or on any library's generator.
"""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol

from blindtrial_envs.parameters import Value

_STANDARD = NormalDist()
# A roll is never nearer than 2⁻⁵³ to 0 or 1, so a normal stays within this many deviations.
_NORMAL_REACH = 8.3


@dataclass(frozen=True)
class Dice:
    """The random numbers of one trial or, with no trial, those that a lane's trials share."""

    key: bytes
    trial: int | None

    def roll(self, place: str) -> float:
        """A number strictly between 0 and 1."""
        digest = hashlib.blake2b(f"{self.trial}/{place}".encode(), key=self.key, digest_size=8)
        return ((int.from_bytes(digest.digest(), "little") >> 12) + 0.5) / 2**52

    def pick(self, place: str, weights: Sequence[float]) -> int:
        edges = list(accumulate(weights))
        return min(bisect_right(edges, self.roll(place) * edges[-1]), len(edges) - 1)

    @property
    def of_lane(self) -> "Dice":
        return Dice(self.key, None)


class Support(NamedTuple):
    """Single values that can be drawn, or if `continuous` the ends of intervals among them."""

    values: tuple[Value, ...]
    continuous: bool = False

    @property
    def low(self) -> float:
        return min(map(float, self.values))

    @property
    def high(self) -> float:
        return max(map(float, self.values))


class Distribution(Protocol):
    @property
    def support(self) -> Support: ...

    def draw(self, dice: Dice, place: str) -> Any: ...


@dataclass(frozen=True)
class Constant:
    value: Value

    @property
    def support(self) -> Support:
        return Support((self.value,))

    def draw(self, dice: Dice, place: str) -> Value:
        return self.value


def _draw_arguments(dice: Dice, place: str, *arguments: Distribution) -> list[Any]:
    shared = dice.of_lane
    return [argument.draw(shared, f"{place}/{i}") for i, argument in enumerate(arguments)]


@dataclass(frozen=True)
class Uniform:
    low: Distribution
    high: Distribution
    logarithmic: bool

    @property
    def support(self) -> Support:
        return Support((self.low.support.low, self.high.support.high), continuous=True)

    def draw(self, dice: Dice, place: str) -> float:
        low, high = _draw_arguments(dice, place, self.low, self.high)
        u = dice.roll(place)
        if self.logarithmic:
            value = math.exp((1 - u) * math.log(low) + u * math.log(high))
        else:
            value = (1 - u) * low + u * high
        return float(min(max(value, low), high))


@dataclass(frozen=True)
class Integer:
    """Both ends are included. Its support names only them, and stands for all between."""

    low: Distribution
    high: Distribution

    @property
    def support(self) -> Support:
        return Support((int(self.low.support.low), int(self.high.support.high)))

    def draw(self, dice: Dice, place: str) -> int:
        low, high = map(int, _draw_arguments(dice, place, self.low, self.high))
        return min(low + int(dice.roll(place) * (high - low + 1)), high)


@dataclass(frozen=True)
class Normal:
    mean: Distribution
    deviation: Distribution
    low: Distribution
    high: Distribution

    @property
    def support(self) -> Support:
        low, high = self.low.support.low, self.high.support.high
        if math.isinf(low):
            mean, reach = self.mean.support, _NORMAL_REACH * self.deviation.support.high
            low, high = mean.low - reach, mean.high + reach
        return Support((low, high), continuous=True)

    def draw(self, dice: Dice, place: str) -> float:
        arguments = self.mean, self.deviation, self.low, self.high
        mean, deviation, low, high = _draw_arguments(dice, place, *arguments)
        value = mean
        if deviation > 0:
            # Probabilities are precise near 0 and not near 1, so work in the lower tail.
            side = -1 if low > mean else 1
            a, b = (math.erfc(side * (mean - x) / deviation / 2**0.5) / 2 for x in (low, high))
            if 0 < (p := a + (b - a) * dice.roll(place)) < 1:
                value += side * deviation * _STANDARD.inv_cdf(p)
        return float(min(max(value, low), high))


@dataclass(frozen=True)
class Bernoulli:
    chance: Distribution

    @property
    def support(self) -> Support:
        chance = self.chance.support
        return Support((False,) * (chance.low < 1) + (True,) * (chance.high > 0))

    def draw(self, dice: Dice, place: str) -> bool:
        return bool(dice.roll(place) < _draw_arguments(dice, place, self.chance)[0])


@dataclass(frozen=True)
class Choice:
    """A choice's options are arguments, fixed for the lane; a mixture's are drawn anew."""

    options: tuple[Distribution, ...]
    weights: tuple[Distribution, ...]
    mixture: bool

    @property
    def support(self) -> Support:
        parts = [option.support for option in self.options]
        values = tuple(value for part in parts for value in part.values)
        return Support(values, any(part.continuous for part in parts))

    def draw(self, dice: Dice, place: str) -> Any:
        index = dice.pick(place, _draw_arguments(dice, f"{place}/weights", *self.weights))
        return self.options[index].draw(dice if self.mixture else dice.of_lane, f"{place}/{index}")
