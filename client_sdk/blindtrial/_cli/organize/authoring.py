"""Writing a competition file, with no server: `blindtrial domains` and `check`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from blindtrial._cli.options import CompetitionFile
from blindtrial._cli.printing import print_rows, print_wrapped
from blindtrial._local.catalogue import describe_domain, describe_spaces, spell
from blindtrial_envs.errors import InputError
from blindtrial_envs.parameters import COMMON_NAMES
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial_envs.domain import Domain


def domains(
    name: Annotated[
        str | None,
        Argument(help="Describe in full a domain, a gym:Id, or the domains of a competition file."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the domains and their parameters."""
    from blindtrial_envs.registry import domain_names, find_domain

    if name and name.lower().endswith(".toml"):
        from blindtrial_eval.spec.reading import read_domains
        from blindtrial_eval.workers.hosts import local_host

        found = read_domains(name, local_host())
    else:
        found = [find_domain(name)] if name else []
    for each in () if name else domain_names():
        try:
            found.append(find_domain(each))
        except InputError as error:  # one broken package must not hide the rest
            warn(str(error))
    if as_json:
        print_json({"domains": [describe_domain(domain) for domain in found]})
    elif name:
        for i, domain in enumerate(found):
            print(end="\n" * bool(i))
            _print_domain(domain)
    else:
        _print_domains(found)


def _print_domains(found: list["Domain"]) -> None:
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
        key = parameter["name"] if parameter["name"].isidentifier() else spell(parameter["name"])
        print(f"  {key} = {spell(parameter['default'])}")
        print_wrapped(f"{parameter['doc']} Takes {parameter['allowed']}{each}.", "      ")


def check(
    file: CompetitionFile,
    samples: Annotated[int, Option(min=0, max=100, help="Lanes to show thetas of.")] = 3,
    round_trip: Annotated[
        float, Option(metavar="MS", help="Milliseconds to the server and back.")
    ] = 30,
    teams: Annotated[
        int, Option(min=1, max=1000, help="Teams in the class, for the chance of each mark.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Validate a competition file with no server; show sample thetas and a run's length."""
    from blindtrial._local.check import check_competition
    from blindtrial._local.reading import read_competition

    if not 0 < round_trip <= 60_000:
        raise InputError(f"--round-trip must be above 0 and at most 60000, not {round_trip:g}.")
    competition = read_competition(file)
    report = check_competition(competition, samples, round_trip / 1000, teams)
    if as_json:
        return print_json(report)
    lanes = report["lanes"]
    purpose = (
        "a tuning set, for local play only"
        if report["tuning_set"]
        else f"{report['methodology']}, with {lanes['validation']:,} validation and "
        f"{lanes['test']:,} test lanes for each task"
    )
    print(f"{report['title']} is valid: {purpose}.")
    for task, spec in zip(report["tasks"], competition.tasks, strict=True):
        _print_task(task, spec.dynamics)
    print(f"\nA remote run takes {report['duration']}, plus the agent's own time.")
    if report["grading"]:
        _print_grading(report["grading"])
    for warning in report["warnings"]:
        warn(warning)


def _print_grading(grading: dict[str, Any]) -> None:
    print("\nGrading:")
    for rule in grading["rules"]:
        print_wrapped(rule, "  ", "    ")
    print()
    print_wrapped(
        f"The chance of each mark in a class of {grading['teams']:,} (--teams), for an agent that "
        "truly does better than the baseline or the target in this share of lanes:"
    )
    header = ["Mark", *(f"{share:.0%}" for share in grading["win_chances"])]
    rows = ([own["goal"], *(f"{x:.0%}" for x in own["chances"])] for own in grading["marks"])
    print_rows(header, rows, empty="")


def _print_task(task: dict[str, Any], domain: "Domain") -> None:
    [budget] = (f"{task[unit]:,} {unit}" for unit in ("episodes", "steps", "seconds") if task[unit])
    trials = f"{task['trials']:,} trials of " if task["trials"] > 1 else ""
    print(f"\nTask {task['name']}: {task['domain']}, version {task['version']}")
    print_wrapped(
        f"{describe_spaces(domain)} A lane plays {trials}{budget}, with at most "
        f"{task['max_episode_steps']:,} steps in an episode. Its score is {task['score']}.",
        "  ",
    )
    if task["sample_thetas"]:
        print("  Sample thetas, without what keeps its default:")
    defaults = domain.defaults
    for lane, thetas in enumerate(task["sample_thetas"]):
        for trial, theta in enumerate(thetas):
            changed = ", ".join(
                f"{name}={spell(value).replace(', ', ',')}"
                for name, value in theta.items()
                if name not in defaults or not _is_default(value, defaults[name])
            )
            label = f"lane {lane}, trial {trial}" if trials else f"lane {lane}"
            print_wrapped(f"{label}: {changed or 'the defaults'}", "    ", "      ")


def _is_default(value: Any, default: Any) -> bool:
    return all(item == default for item in (value if isinstance(value, list) else [value]))
