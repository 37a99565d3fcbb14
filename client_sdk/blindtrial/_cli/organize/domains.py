"""`blindtrial domains`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from blindtrial._cli.printing import print_wrapped
from blindtrial._local.catalogue import describe_domain, describe_spaces, spell
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial_envs.domain import Domain


def domains(
    name: Annotated[
        str | None, Argument(help="One domain to describe in full; gym:Id works too.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the domains and their parameters."""
    from blindtrial_envs.registry import domain_names, find_domain

    found = [find_domain(name)] if name else []
    for each in () if name else domain_names():
        try:
            found.append(find_domain(each))
        except InputError as error:  # one broken package must not hide the rest
            warn(str(error))
    if as_json:
        print_json({"domains": [describe_domain(domain) for domain in found]})
    elif name:
        _print_domain(found[0])
    else:
        _print_domains(found)


def _print_domains(found: list["Domain"]) -> None:
    from blindtrial_envs.domain import COMMON_NAMES

    for domain in found:
        print(f"{domain.name}, version {domain.version}")
        print_wrapped(f"{describe_domain(domain)['summary']} {describe_spaces(domain)}", "  ")
        own = ", ".join(f"{p.name}={spell(p.default)}" for p in domain.parameters)
        print_wrapped(f"Parameters: {own or 'none of its own'}", "  ")
        print()
    print_wrapped(f"Every domain also takes {', '.join(COMMON_NAMES)}.")
    print_wrapped(
        "gym:Id or gym:module:Id is any Gymnasium environment. "
        "`blindtrial domains NAME` explains a domain and each of its parameters."
    )


def _print_domain(domain: "Domain") -> None:
    described = describe_domain(domain)
    print(f"{domain.name}, version {domain.version}\n")
    for paragraph in described["doc"].split("\n\n"):
        print_wrapped(paragraph)
        print()
    limit = f"max_episode_steps is {domain.max_episode_steps:,} by default."
    print_wrapped(f"{describe_spaces(domain)} {limit}")
    print("\nParameters and their defaults:")
    for parameter in described["parameters"]:
        each = f"; one, or a list of {parameter['dimensions']}" if parameter["dimensions"] else ""
        print(f"  {parameter['name']} = {spell(parameter['default'])}")
        print_wrapped(f"{parameter['doc']} Takes {parameter['allowed']}{each}.", "      ")
