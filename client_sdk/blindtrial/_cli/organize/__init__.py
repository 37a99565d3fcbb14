"""The commands for organizers, in the order of `--help`."""

from collections.abc import Callable

from blindtrial._cli.organize import check, competitions, domains, jobs, organizers, rulings, teams

COMMANDS: list[Callable[..., None]] = [
    domains.domains,
    check.check,
    competitions.create,
    competitions.amend,
    rulings.faults,
    rulings.refund,
    competitions.close,
    competitions.export,
    competitions.reveal,
    organizers.audit,
]
GROUPS = {"teams": teams.app, "organizers": organizers.app, "jobs": jobs.app}
