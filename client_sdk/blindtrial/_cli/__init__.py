"""The `blindtrial` command.

A command that talks to a server parses its options, calls `Client` and prints. Commands import
what they need when they run, so that `--help` stays quick.
"""

from blindtrial._cli import compete, organize, research
from blindtrial_eval.terminal.commands import new_app, run_app, with_version

app = new_app("Compete in, organize and analyse reinforcement-learning competitions.")
app.callback()(with_version)

for command in compete.COMMANDS:
    app.command(rich_help_panel="For competitors")(command)
for command in organize.COMMANDS:
    app.command(rich_help_panel="For organizers")(command)
for name, group in organize.GROUPS.items():
    app.add_typer(group, name=name, rich_help_panel="For organizers")
for command in research.COMMANDS:
    app.command(rich_help_panel="For researchers")(command)


def main() -> None:
    run_app(app)
