"""The thetas that stand for a whole G, where an environment has to be built for each."""

from collections.abc import Iterable, Sequence
from typing import Any

from blindtrial_envs.gym.recipe import own_part
from blindtrial_envs.parameters import Theta
from blindtrial_envs.thetas.generalized import G, Generalized

MAX_THETAS = 1000
_VALUES = 6


def ends_of(generalized: Generalized, g: G) -> dict[str, list[Any]]:
    """For each of the environment's parameters in `g`, its ends and its options."""
    known = generalized.domain.all_parameters
    return {
        name: distinct(known[name].cast(value) for value in given[0].support.values)
        for name, given in own_part(g).items()
    }


def edges(generalized: Generalized) -> list[Theta]:
    """For each G a draw, and that draw with each parameter at each of its ends and options.

    Of a table, the rows with a column's least or greatest number come first.
    """
    thetas: list[Theta] = []
    for row in leading_rows(generalized)[:MAX_THETAS]:
        drawn = draw(generalized, row)
        ends = ends_of(generalized, generalized.gs[row])
        thetas += [drawn, *(drawn | {name: x} for name in ends for x in ends[name])]
    return distinct(thetas)[:MAX_THETAS]


def draw(generalized: Generalized, row: int) -> dict[str, Any]:
    """Always the same one, without the engine's part."""
    return own_part(generalized.draw(b"tryout", 1, row)[0])


def leading_rows(generalized: Generalized) -> list[int]:
    """The first G, those with the ends of each parameter, and then the rest."""
    columns: dict[str, list[tuple[float, int]]] = {}
    for row, g in enumerate(generalized.gs):
        for name, given in own_part(g).items():
            numbers = (x for x in given[0].support.values if isinstance(x, int | float))
            columns.setdefault(name, []).extend((x, row) for x in numbers)
    extreme = [end(column)[1] for column in columns.values() if column for end in (min, max)]
    return list(dict.fromkeys([0, *extreme, *range(len(generalized.gs))]))


def values_of(generalized: Generalized, thetas: Sequence[Theta]) -> dict[str, list[Any]]:
    """A few of each parameter's values, its least and greatest among them."""
    found: dict[str, list[Any]] = {name: [value] for name, value in thetas[0].items()}
    for row in leading_rows(generalized)[:MAX_THETAS]:
        for name, ends in ends_of(generalized, generalized.gs[row]).items():
            found.setdefault(name, []).extend(ends)
    for name, values in found.items():
        is_numbers = all(isinstance(value, int | float) for value in values)
        found[name] = distinct([min(values), max(values), *values] if is_numbers else values)
    return {name: values[:_VALUES] for name, values in found.items()}


def variants(base: Theta, name: str, values: Sequence[Any]) -> list[Theta]:
    """Thetas that differ in one parameter alone. A constant is set beside leaving it out."""
    without = {other: value for other, value in base.items() if other != name}
    return [*(without | {name: value} for value in values), *[without] * (len(values) == 1)]


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())
