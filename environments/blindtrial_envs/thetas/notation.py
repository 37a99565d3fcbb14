"""Reads the notation of `distributions`, refusing whatever could go wrong in a later draw."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from blindtrial_envs.errors import SpecError, suggest
from blindtrial_envs.thetas.distributions import (
    Bernoulli,
    Choice,
    Constant,
    Distribution,
    Integer,
    Normal,
    Uniform,
)

MAX_DEPTH = 8
MAX_OPTIONS = 1000
_LARGEST = 1e100
# A roll has 52 bits, so it reaches every whole number in a range up to twice this.
_LARGEST_WHOLE = 10**15

# Each kind of distribution, and the one other key that it may have.
_KINDS = {
    "uniform": None,
    "log_uniform": None,
    "integer": None,
    "normal": "truncate",
    "bernoulli": None,
    "choice": "weights",
    "mixture": "weights",
}


def is_distribution(written: Any) -> bool:
    return isinstance(written, Mapping) and not _KINDS.keys().isdisjoint(written)


def printable(key: object) -> str:
    """A key of the user's, fit for a message."""
    text = str(key)[:80]
    return text if text.isprintable() else repr(text)


@dataclass(frozen=True)
class Reader:
    """Reads at one place in the file. Only `meta` lets an argument be a distribution.

    With `lists`, a list is a value like any other.
    """

    place: str
    meta: bool
    depth: int = 0
    lists: bool = False

    def refuse(self, fault: str) -> NoReturn:
        raise SpecError({self.place: fault})

    def at(self, key: str | int) -> "Reader":
        step = f"[{key}]" if isinstance(key, int) else f".{printable(key)}"
        return Reader(self.place + step, self.meta, self.depth, self.lists)

    def distribution(self, written: Any) -> Distribution:
        if isinstance(written, Mapping):
            return self._table(written)
        self._check_value(written)
        return Constant(written)

    def _check_value(self, written: Any) -> None:
        if isinstance(written, list) and self.lists and self.depth < MAX_DEPTH:
            for i, item in enumerate(written):
                replace(self, depth=self.depth + 1).at(i)._check_value(item)
        elif isinstance(written, Mapping):
            self.refuse("this list is one value; to draw among lists, write { choice = [...] }")
        elif not isinstance(written, bool | int | float | str):
            self.refuse(f"expected a value or a distribution, not {written!r:.60}")
        elif not isinstance(written, str) and not abs(written) < _LARGEST:
            self.refuse(f"expected a finite number smaller than {_LARGEST:g}")

    def options(self, written: Any) -> list[Any]:
        if not isinstance(written, list) or not 0 < len(written) <= MAX_OPTIONS:
            self.refuse(f"expected a list of 1 to {MAX_OPTIONS} options")
        return written

    def weights(self, written: Any, count: int) -> tuple[Distribution, ...]:
        if written is None:
            return (Constant(1),) * count
        weights = self._numbers(written, count, f"{count} numbers, one for each option")
        lows = [weight.support.low for weight in weights]
        if min(lows) < 0 or sum(lows) == 0:
            self.refuse("weights cannot be negative, or all 0")
        return weights

    def _table(self, table: Mapping[str, Any]) -> Distribution:
        if self.depth >= MAX_DEPTH:
            self.refuse(f"distributions nest more than {MAX_DEPTH} deep")
        kind = next((key for key in table if key in _KINDS), None)
        if kind is None:
            key = next(iter(table), "")
            self.refuse(f"unknown distribution {key!r:.80}; {suggest(key, _KINDS)}")
        extra = _KINDS[kind]
        for key in (key for key in table if key not in (kind, extra)):
            hint = suggest(key, [extra]) if extra else "it takes no other key"
            self.at(key).refuse(f"unknown key beside {kind!r}; {hint}")

        deeper = replace(self, depth=self.depth + 1)
        inside, written = deeper.at(kind), table[kind]
        if kind == "bernoulli":
            chance = inside._number(written)
            if chance.support.low < 0 or chance.support.high > 1:
                inside.refuse("the chance must be between 0 and 1")
            return Bernoulli(chance)
        if kind == "normal":
            mean, deviation = inside._numbers(written, 2, "[mean, standard deviation]")
            if deviation.support.low < 0:
                inside.refuse("the standard deviation cannot be negative")
            if "truncate" not in table:
                return Normal(mean, deviation, Constant(-math.inf), Constant(math.inf))
            return Normal(mean, deviation, *deeper.at("truncate")._bounds(table["truncate"]))
        if kind in ("choice", "mixture"):
            read = Reader.distribution if kind == "mixture" else Reader._argument
            options = tuple(read(inside.at(i), x) for i, x in enumerate(inside.options(written)))
            weights = deeper.at("weights").weights(table.get("weights"), len(options))
            return Choice(options, weights, mixture=kind == "mixture")
        low, high = inside._bounds(written)
        if kind == "integer":
            for support in (low.support, high.support):
                whole = all(x == int(x) and abs(float(x)) <= _LARGEST_WHOLE for x in support.values)
                if support.continuous or not whole:
                    inside.refuse(f"the bounds must be whole numbers, up to {_LARGEST_WHOLE:.0e}")
            return Integer(low, high)
        if kind == "log_uniform" and low.support.low <= 0:
            inside.refuse("the bounds must be above 0")
        return Uniform(low, high, logarithmic=kind == "log_uniform")

    def _argument(self, written: Any) -> Distribution:
        if isinstance(written, Mapping) and not self.meta:
            self.refuse(
                'a distribution inside another needs methodology = "meta"; '
                "to mix distributions, write { mixture = [...] }"
            )
        return self.distribution(written)

    def _number(self, written: Any) -> Distribution:
        number = self._argument(written)
        if type(written) is bool or any(isinstance(x, str | list) for x in number.support.values):
            self.refuse(f"expected a number, not {written!r:.60}")
        return number

    def _numbers(self, written: Any, count: int, form: str) -> tuple[Distribution, ...]:
        if not isinstance(written, list) or len(written) != count:
            self.refuse(f"expected {form}, not {written!r:.60}")
        return tuple(self.at(i)._number(item) for i, item in enumerate(written))

    def _bounds(self, written: Any) -> tuple[Distribution, Distribution]:
        low, high = self._numbers(written, 2, "[low, high]")
        if low.support.high > high.support.low:
            self.refuse(
                f"the bounds are reversed: the low one can be {low.support.high:g}, "
                f"above the high one, {high.support.low:g}"
            )
        return low, high
