"""Finds a domain by its name and version: ours, an installed package's, or Gymnasium's."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import InputError, suggest
from blindtrial_envs.gym.domain import gym_domain
from blindtrial_envs.gym.host import IN_PROCESS
from blindtrial_envs.gym.recipe import GAME_PREFIX, PREFIX, VERSIONS, Recipe

# An entry point is named after its domain, and is a Domain or a list of that domain's versions.
ENTRY_POINTS = "blindtrial.domains"

# For each domain, the module of each of its versions, oldest first.
_BUILT_IN = {
    "acrobot": ["acrobot"],
    "helicopter": ["helicopter"],
    "keepaway": ["keepaway"],
    "keepaway-4v3": ["keepaway.four_v_three"],
    "keepaway-5v4": ["keepaway.five_v_four"],
    "puddle-world": ["puddle_world"],
    "mountain-car": ["mountain_car"],
}


def domain_names() -> list[str]:
    """The compiled domains: ours, then those of other packages."""
    return [*sorted(_BUILT_IN), *sorted(entry_points(group=ENTRY_POINTS).names - set(_BUILT_IN))]


def find_domain(name: str, version: int | None = None) -> Domain:
    """Return the domain at that version, or at its newest.

    A `gym:` environment is built in this process; a task has it built by a host instead. A package
    with an entry point needs no permission: whoever installed it chose it.
    """
    if name.startswith((PREFIX, GAME_PREFIX)):
        return gym_domain(Recipe(name, version or VERSIONS[-1]), IN_PROCESS)
    versions = _versions(name)
    for domain in reversed(versions):
        if version in (None, domain.version):
            return domain
    known = ", ".join(str(domain.version) for domain in versions)
    raise InputError(f"{name} has no version {version} here, only {known}")


@cache
def _versions(name: str) -> list[Domain]:
    if name in _BUILT_IN:
        return [import_module(f"blindtrial_envs.domains.{x}").DOMAIN for x in _BUILT_IN[name]]
    offers = {point.value: point for point in entry_points(group=ENTRY_POINTS, name=name)}
    if not offers:
        raise InputError(
            f"unknown domain {name!r}; {suggest(name, domain_names())} "
            "(a Gymnasium environment is written gym:Id, and a PettingZoo game zoo:Id)"
        )
    if len(offers) > 1:
        raise InputError(f"{' and '.join(offers)} are both installed as {name}; uninstall one")
    [(place, point)] = offers.items()
    try:
        loaded = point.load()
    except Exception as error:
        raise InputError(f"{name} cannot be loaded from {place}: {error!r}") from error
    versions = list(loaded) if isinstance(loaded, list | tuple) else [loaded]
    if not versions or not all(isinstance(x, Domain) and x.name == name for x in versions):
        raise InputError(f"{place} must be a Domain named {name!r}, or a list of its versions")
    return sorted(versions, key=lambda domain: domain.version)
