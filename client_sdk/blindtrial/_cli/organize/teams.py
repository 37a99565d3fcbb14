"""`blindtrial teams`."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from blindtrial._cli.options import Reason, Slug, time_or_none
from blindtrial._cli.organize import enrolment
from blindtrial._cli.printing import print_rows
from blindtrial._cli.server import Server
from blindtrial_eval.terminal.commands import new_app, show_time

app = new_app("Manage the teams of a competition, and of its series.")

Team = Annotated[str, Argument(metavar="TEAM", help="The team's name.")]


@app.command()
def add(
    server: Server,
    slug: Slug,
    name: Annotated[str, Argument(help="The team's name, as boards will show it.")],
) -> None:
    """Add a team and print its token, which cannot be shown again."""
    team = server.client.create_team(slug, name)
    server.exit_if_json(team)
    print(f"Added {team['name']}. Its token, which cannot be shown again:\n{team['token']}")


app.command("import")(enrolment.import_roster)
app.command()(enrolment.invite)
app.command()(enrolment.invites)
app.command()(enrolment.revoke)
app.command()(enrolment.join)


@app.command("list")
def list_teams(server: Server, slug: Slug) -> None:
    """List the teams, with their students and the runs that they have left."""
    teams = server.client.teams(slug)
    server.exit_if_json(teams)
    rows = (
        (
            team["name"],
            *(f"{quota['left']} of {quota['limit']}" for quota in team["quotas"].values()),
            ", ".join(team["students"]),
            "; ".join(_notes(team)),
        )
        for team in teams
    )
    header = ["Team", "Validation left", "Test left", "Students", "Notes"]
    print_rows(header, rows, empty="No teams yet.")


@app.command()
def reset(server: Server, slug: Slug, name: Team) -> None:
    """Give a team and each of its people a new token. The old ones stop working at once."""
    team = server.client.reset_token(slug, name)
    server.exit_if_json(team)
    print(f"The new token of {team['name']}, which cannot be shown again:\n{team['token']}")
    for person in team["people"]:
        print(f"Of {person['student_id']}: {person['token']}")


@app.command()
def rename(server: Server, slug: Slug, name: Team, new_name: str) -> None:
    """Rename a team in its whole series."""
    team = server.client.rename_team(slug, name, new_name)
    server.exit_if_json(team)
    print(f"The team is now {team['name']}.")
    if team["kept_in"]:
        print(f"It keeps its old name in {', '.join(team['kept_in'])}, whose records hold that.")


@app.command()
def remove(server: Server, slug: Slug, name: Team) -> None:
    """Remove a team from its whole series. Its tokens stop working, and its entries stay."""
    team = server.client.remove_team(slug, name)
    server.exit_if_json(team)
    print(f"Removed {team['name']}.")
    if team["kept_in"]:
        print(f"Its runs stay in {', '.join(team['kept_in'])}. Disqualify it to take them off.")


@app.command()
def extend(
    server: Server,
    slug: Slug,
    name: Team,
    closes: Annotated[
        str, Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none withdraws it.")
    ],
    stage: Annotated[str, Option(help="practice, validation or test.")] = "test",
) -> None:
    """Give one team a later close of a stage."""
    team = server.client.extend(slug, name, time_or_none(closes), stage=stage.lower())
    server.exit_if_json(team)
    print(f"{team['name']}: {'; '.join(_extensions(team)) or 'no extension'}.")


@app.command()
def disqualify(server: Server, slug: Slug, name: Team, reason: Reason = None) -> None:
    """Take a team off the boards, end its open runs and admit no more."""
    team = server.client.disqualify(slug, name, reason=reason)
    server.exit_if_json(team)
    print(f"Disqualified {team['name']}. `blindtrial teams restore` brings it back.")


@app.command()
def restore(server: Server, slug: Slug, name: Team) -> None:
    """Undo a disqualification."""
    team = server.client.restore(slug, name)
    server.exit_if_json(team)
    print(f"Restored {team['name']}. A run that was cut short stays charged until you refund it.")


def _notes(team: Mapping[str, Any]) -> list[str]:
    shown = [f"shown as {team['pseudonym']}"] if team["pseudonym"] else []
    return shown + [word for word in ("removed", "disqualified") if team[word]] + _extensions(team)


def _extensions(team: Mapping[str, Any]) -> list[str]:
    return [f"{stage} until {show_time(closes)}" for stage, closes in team["extensions"].items()]
