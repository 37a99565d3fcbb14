"""The `blindtrial` command.

A command that talks to a server parses its options, calls `Client` and prints. Commands import
what is heavy when they run, so that `--help` stays quick.
"""

from collections.abc import Callable

from blindtrial._cli.compete import evaluate, film, grades, runs, submit, tune
from blindtrial._cli.compete.competitions import board, fetch, series
from blindtrial._cli.organize import (
    authoring,
    competitions,
    jobs,
    organizers,
    people,
    rulings,
    teams,
)
from blindtrial._cli.research import compare, power, verify
from blindtrial._cli.server import with_server_options
from blindtrial_eval.terminal.commands import new_app, run_app, with_version

# In the order of `--help`.
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "For competitors": [
        fetch,
        evaluate.evaluate,
        tune.tune,
        film.film,
        runs.run,
        runs.abandon,
        submit.submit,
        submit.submissions,
        submit.nominate,
        submit.output,
        runs.runs,
        runs.receipt,
        board,
        series,
        grades.grades,
    ],
    "For organizers": [
        authoring.domains,
        authoring.check,
        competitions.create,
        competitions.amend,
        rulings.faults,
        rulings.refund,
        competitions.close,
        competitions.export,
        competitions.reveal,
        organizers.audit,
    ],
    "For researchers": [compare.compare, power.power, verify.verify],
}

app = new_app("Compete in, organize and analyse reinforcement-learning competitions.")
app.callback()(with_version)
for heading, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=heading)(with_server_options(command))
_GROUPS = {"teams": teams.app, "people": people.app, "organizers": organizers.app, "jobs": jobs.app}
for name, group in _GROUPS.items():
    for entry in group.registered_commands:
        entry.callback = entry.callback and with_server_options(entry.callback)
    app.add_typer(group, name=name, rich_help_panel="For organizers")


def main() -> None:
    run_app(app)
