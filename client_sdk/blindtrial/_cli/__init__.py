"""The `blindtrial` command.

Commands import what they need when they run, so that `--help` stays quick.
"""

from blindtrial._cli import (
    compare,
    compete,
    domains,
    evaluate,
    export,
    fetch,
    film,
    jobs,
    organize,
    oversee,
    submit,
    teams,
    tune,
    verify,
)
from blindtrial._cli.common import new_app, run_app

app = new_app("Compete in, organize and analyse reinforcement-learning competitions.")
app.command()(fetch.fetch)
app.command()(compete.run)
app.command()(submit.submit)
app.command()(submit.submissions)
app.command()(submit.nominate)
app.command()(submit.output)
app.command()(compete.abandon)
app.command()(compete.board)
app.command()(organize.create)
app.command()(organize.amend)
app.command()(organize.close)
app.command()(organize.reveal)
app.command()(oversee.runs)
app.command()(oversee.refund)
app.command()(oversee.audit)
app.command()(export.export)
app.command()(verify.verify)
app.add_typer(teams.app, name="teams")
app.add_typer(oversee.organizers, name="organizers")
app.add_typer(jobs.app, name="jobs")
app.command()(domains.domains)
app.command()(domains.check)
app.command()(evaluate.evaluate)
app.command()(film.film)
app.command()(tune.tune)
app.command()(compare.compare)
app.command()(compare.power)


def main() -> None:
    run_app(app)
