"""The `blindtrial` command.

Commands import what they need when they run, so that `--help` stays quick.
"""

from blindtrial._cli.compete import evaluate, fetch, film, receipt, submit, tune
from blindtrial._cli.compete import run as compete
from blindtrial._cli.organize import check, domains, export, faults, jobs, organizers, teams
from blindtrial._cli.organize import competitions as organize
from blindtrial._cli.organize import runs as oversee
from blindtrial._cli.research import compare, power, verify
from blindtrial_eval.terminal.commands import new_app, run_app, with_version

app = new_app("Compete in, organize and analyse reinforcement-learning competitions.")
app.callback()(with_version)

for_competitors = app.command(rich_help_panel="For competitors")
for_competitors(fetch.fetch)
for_competitors(evaluate.evaluate)
for_competitors(tune.tune)
for_competitors(film.film)
for_competitors(compete.run)
for_competitors(compete.abandon)
for_competitors(submit.submit)
for_competitors(submit.submissions)
for_competitors(submit.nominate)
for_competitors(submit.output)
for_competitors(oversee.runs)
for_competitors(receipt.receipt)
for_competitors(compete.board)

for_organizers = app.command(rich_help_panel="For organizers")
for_organizers(domains.domains)
for_organizers(check.check)
for_organizers(organize.create)
for_organizers(organize.amend)
for_organizers(faults.faults)
for_organizers(oversee.refund)
for_organizers(organize.close)
for_organizers(export.export)
for_organizers(organize.reveal)
for_organizers(oversee.audit)
app.add_typer(teams.app, name="teams", rich_help_panel="For organizers")
app.add_typer(organizers.app, name="organizers", rich_help_panel="For organizers")
app.add_typer(jobs.app, name="jobs", rich_help_panel="For organizers")

for_researchers = app.command(rich_help_panel="For researchers")
for_researchers(compare.compare)
for_researchers(power.power)
for_researchers(verify.verify)


def main() -> None:
    run_app(app)
