"""`blindtrial teams`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from blindtrial._cli.options import Reason, Slug, Token, Url, connect, time_or_none
from blindtrial._cli.organize import enrolment
from blindtrial._cli.printing import print_rows
from blindtrial_eval.terminal.commands import Json, new_app, print_json, show_time

app = new_app("Manage a competition's teams.")

Team = Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")]


@app.command()
def add(
    slug: Slug,
    name: Annotated[str, typer.Argument(help="The team's name, as boards will show it.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Add a team and print its token, which cannot be shown again."""

    with connect(url, token) as client:
        team = client.create_team(slug, name)
    if as_json:
        print_json(team)
    else:
        print(f"Added {team['name']}. Its token, which cannot be shown again:\n{team['token']}")


app.command("import")(enrolment.import_roster)
app.command()(enrolment.invite)
app.command()(enrolment.invites)
app.command()(enrolment.revoke)
app.command()(enrolment.join)


@app.command("list")
def list_teams(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the teams, with their students and the runs that they have left."""

    with connect(url, token) as client:
        teams = client.teams(slug)
    if as_json:
        return print_json(teams)
    rows = (
        (
            team["name"],
            *(f"{quota['left']} of {quota['limit']}" for quota in team["quotas"].values()),
            ", ".join(team["students"]),
            "; ".join(["disqualified"] * team["disqualified"] + _extensions(team)),
        )
        for team in teams
    )
    header = ["Team", "Validation left", "Test left", "Students", "Notes"]
    print_rows(header, rows, empty="No teams yet.")


@app.command()
def reset(
    slug: Slug, name: Team, url: Url = None, token: Token = None, as_json: Json = False
) -> None:
    """Give a team a new token. The old one stops working at once."""
    with connect(url, token) as client:
        team = client.reset_token(slug, name)
    if as_json:
        return print_json(team)
    print(f"The new token of {team['name']}, which cannot be shown again:\n{team['token']}")


@app.command()
def extend(
    slug: Slug,
    name: Team,
    closes: Annotated[
        str,
        typer.Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none withdraws it."),
    ],
    stage: Annotated[str, typer.Option(help="practice, validation or test.")] = "test",
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Give one team a later close of a stage."""
    with connect(url, token) as client:
        team = client.extend(slug, name, time_or_none(closes), stage=stage.lower())
    if as_json:
        return print_json(team)
    print(f"{team['name']}: {'; '.join(_extensions(team)) or 'no extension'}.")


@app.command()
def disqualify(
    slug: Slug,
    name: Team,
    reason: Reason = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Take a team off the boards, end its open runs and admit no more."""
    with connect(url, token) as client:
        team = client.disqualify(slug, name, reason=reason)
    if as_json:
        return print_json(team)
    print(f"Disqualified {team['name']}. `blindtrial teams restore` brings it back.")


@app.command()
def restore(
    slug: Slug, name: Team, url: Url = None, token: Token = None, as_json: Json = False
) -> None:
    """Undo a disqualification."""
    with connect(url, token) as client:
        team = client.restore(slug, name)
    if as_json:
        return print_json(team)
    print(f"Restored {team['name']}. A run that was cut short stays charged until you refund it.")


def _extensions(team: Mapping[str, Any]) -> list[str]:
    return [f"{stage} until {show_time(closes)}" for stage, closes in team["extensions"].items()]
