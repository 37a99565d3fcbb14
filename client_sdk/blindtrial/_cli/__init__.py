"""The `blindtrial` command.

Commands import what they need when they run, so that `--help` stays quick.
"""

import typer

from blindtrial._cli import compare, evaluate, tune
from blindtrial._cli.common import run_app

app = typer.Typer(
    help="Compete in, organize and analyse reinforcement-learning competitions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(evaluate.evaluate)
app.command()(tune.tune)
app.command()(compare.compare)
app.command()(compare.power)


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    run_app(app)
