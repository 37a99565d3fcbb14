"""One description for all of a task's thetas, whose bounds and time limits may differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.edges import (
    MAX_THETAS,
    distinct,
    draw,
    edges,
    ends_of,
    values_of,
    variants,
)
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Space, action_layout, enclosing_space, observation_layout
from blindtrial_envs.thetas.generalized import Generalized

# Of a table whose first rows all leave the spaces and the time limit alone, no more are built.
_FIRST_ROWS = 32


def cover(domain: GymDomain, generalized: Generalized, *, hide: bool) -> tuple[Description, int]:
    """With `hide`, a bound or a time limit that follows a theta is left open.

    The number is a power of ten that no known time limit is above.
    """
    usual, thetas = domain.description, edges(generalized)
    if thetas == [{}]:
        return usual, 1
    varied = {name for theta in thetas for name in theta}
    is_table = len(thetas) <= len(generalized.gs)
    first = max(_FIRST_ROWS, 2 * len(varied) + 1) if is_table else MAX_THETAS
    found = _describe(domain, thetas[:first])
    movers: set[str] = set()
    if any(_limits(own) != _limits(usual) for own in found):
        known = dict(zip(map(_key, thetas), found, strict=False))
        movers = set(_movers(domain, generalized, known, thetas))
        found += _describe(domain, [*thetas[first:], *_corners(generalized, movers, thetas)])

    sure = {n for own in found for n, x in own.settings.items() if x.effect == "sure"} | movers
    every = [*found, usual] if hide else found
    time_limits = {own.time_limit for own in every}
    is_known = None not in time_limits and not (hide and len(time_limits) > 1)
    covering = replace(
        usual,
        observation_space=enclosing_space([x.observation_space for x in every], hide=hide),
        action_space=enclosing_space([x.action_space for x in every], hide=hide),
        info_space=_widest_info(usual, found),
        time_limit=max(filter(None, time_limits)) if is_known else None,
        settings={
            name: replace(x, effect="sure" if name in sure else "unknown") if name in varied else x
            for name, x in usual.settings.items()
        },
    )
    return covering, 10 ** math.ceil(math.log10(max(x.time_limit or 1 for x in found)))


def _describe(domain: GymDomain, thetas: Sequence[Theta]) -> list[Description]:
    found = domain.host.describe(domain.recipe, thetas) if thetas else []
    for theta, own in zip(thetas, found, strict=True):
        try:
            domain.description.check_fits(own)
        except InputError as error:
            raise domain.recipe.cannot_play(theta, error) from None
    return found


def _limits(described: Description) -> Any:
    observations = observation_layout(described.observation_space).to_json()
    return observations, action_layout(described.action_space).to_json(), described.time_limit


def _movers(
    domain: GymDomain, generalized: Generalized, known: dict[str, Description], thetas: list[Theta]
) -> Iterator[str]:
    """The parameters that move a bound or the time limit, each by itself."""
    for name, values in values_of(generalized, thetas).items():
        group = variants(thetas[0], name, values)
        new = [theta for theta in group if _key(theta) not in known]
        try:
            known |= zip(map(_key, new), _describe(domain, new), strict=True)
        except InputError:  # the task has no such theta, so it need not be playable
            continue
        if any(_limits(known[_key(x)]) != _limits(known[_key(group[0])]) for x in group):
            yield name


def _key(theta: Theta) -> str:
    return repr(sorted(theta.items()))


def _corners(generalized: Generalized, movers: set[str], known: Sequence[Theta]) -> list[Theta]:
    """A bound may be greatest where several parameters are at an end together."""
    corners = []
    for row, g in enumerate(generalized.gs[:MAX_THETAS] if len(movers) > 1 else ()):
        ends = {name: x for name, x in ends_of(generalized, g).items() if name in movers}
        drawn = draw(generalized, row)
        for values in islice(product(*ends.values()), MAX_THETAS):
            corners.append(drawn | dict(zip(ends, values, strict=True)))
    return distinct([*known, *corners])[len(known) :][:MAX_THETAS]


def _widest_info(usual: Description, found: Sequence[Description]) -> Space | None:
    """A key that holds a whole number at one theta may hold a real one at another."""
    spaces = [own.info_space for own in (usual, *found) if own.info_space is not None]
    layouts = map(observation_layout, spaces)
    return max(layouts, key=lambda x: (len(x.leaves), x.reals)).space if spaces else None
