"""Finds a domain by its name and version."""

from importlib import import_module

from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import InputError, suggest

# For each domain, the module of each of its versions, oldest first.
_BUILT_IN = {
    "acrobot": ["acrobot"],
    "helicopter": ["helicopter"],
    "puddle-world": ["puddle_world"],
    "mountain-car": ["mountain_car"],
}


def domain_names() -> list[str]:
    return sorted(_BUILT_IN)


def find_domain(name: str, version: int | None = None) -> Domain:
    """Return the domain at that version, or at its newest."""
    if name not in _BUILT_IN:
        raise InputError(f"unknown domain {name!r}; {suggest(name, domain_names())}")
    versions: list[Domain] = [
        import_module(f"blindtrial_envs.domains.{module}").DOMAIN for module in _BUILT_IN[name]
    ]
    for domain in reversed(versions):
        if version in (None, domain.version):
            return domain
    known = ", ".join(str(domain.version) for domain in versions)
    raise InputError(f"{name} has no version {version} here, only {known}")
